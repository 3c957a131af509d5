"""`fit_law`: the same search and the same reviewer for a table, with no new measurements."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.calls import recorded
from workbench.core.errors import InputError, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.ledger import Ledger, LedgerLike, Run
from workbench.core.records import Evidence, Review
from workbench.envs.law_system import MAX_INPUTS, LawBriefing
from workbench.files.table import as_frame, find_column
from workbench.laws.claim import LawClaim
from workbench.laws.dossier import Dossier
from workbench.laws.readings import Readings
from workbench.laws.regression import FITTING_ROWS, Findings, regress
from workbench.laws.result import LawInquiry, fresh_column
from workbench.laws.reviewer import FEWEST_FRESH, review_law
from workbench.laws.scientist import require_effort
from workbench.laws.survey import FEWEST_READINGS

_ENOUGH_ROWS = 20


class LawFit(LawInquiry):
    """The law of a table. A fifth of the rows are kept from the search, for the reviewer."""

    def __init__(self, run: Run, briefing: LawBriefing, rows: Evidence, effort: float) -> None:
        super().__init__(run)
        self._briefing, self._rows, self._effort = briefing, rows, effort

    @property
    def briefing(self) -> LawBriefing:
        return self._briefing

    @property
    def data(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows.columns)

    @property
    def fitting_rows(self) -> Readings:
        return self._part(fresh=False)

    def cite(self, claim: LawClaim) -> tuple[str, ...]:
        return (self._rows.id,)

    def assess(self, hypothesis: Hypothesis[LawClaim], **options: Any) -> Review:
        seen, fresh = self._part(fresh=False), self._part(fresh=True)
        return review_law(Dossier(hypothesis.claim.law, self.briefing, seen, fresh, self._rivals))

    def search(self) -> Hypothesis[LawClaim]:
        """Propose the shortest law that fits the rows which are not the reviewer's."""
        findings = self._findings
        law = findings.law(findings.best, list(self.briefing.inputs))
        claim = LawClaim.of(law, self.briefing.target)
        proposal = Hypothesis(
            claim,
            self.cite(claim),
            proposer="search",
            rationale=f"It is the shortest description of {findings.problem.rows} rows found.",
            refuted_if="It misses the rows that were kept back by more than their noise.",
        )
        self.record(checked := self.screen(proposal))
        return checked

    @cached_property
    def _findings(self) -> Findings:
        rows = self.fitting_rows.usable
        return regress(rows.x, rows.y, effort=1.5 * self._effort)

    @cached_property
    def _rivals(self) -> Findings:
        rows = Readings.of(self.briefing, [self.data]).usable
        starts = [fit.form for fit in self._findings.fits]
        return regress(rows.x, rows.y, effort=0.05 * self._effort, starts=starts, patience=0)

    def _part(self, *, fresh: bool) -> Readings:
        data = self.data
        return Readings.of(self.briefing, [data[data[fresh_column(self.briefing)] == fresh]])


@recorded
def fit_law(
    frame: "pd.DataFrame | str | os.PathLike[str]",
    target: str = "y",
    inputs: Sequence[str] | None = None,
    *,
    units: Mapping[str, str] | None = None,
    effort: float = 1.0,
    seed: int = 0,
    ledger: LedgerLike = None,
    run: str | None = None,
) -> LawFit:
    """Find an equation for `target` in `inputs`, by default every other column of numbers.

    `effort` scales the work that the search may do. `seed` chooses the rows that are kept back.
    """
    table, effort = as_frame(frame), require_effort(effort)
    rng = np.random.default_rng(require_count("seed", seed))
    target = find_column(table.columns, target)
    numbers, notices = _numbers(table, target, inputs)
    if len(numbers) > FITTING_ROWS:
        notices.append(f"{FITTING_ROWS:,} of the {len(numbers):,} rows were drawn at random.")
        numbers = numbers.iloc[np.sort(rng.choice(len(numbers), FITTING_ROWS, replace=False))]
    ranges = {
        name: (numbers[name].min(), numbers[name].max()) for name in numbers if name != target
    }
    known = {
        name: unit for name, unit in (units or {}).items() if name in numbers or name not in table
    }
    briefing = LawBriefing.of(ranges, None, target, known)
    usable = np.flatnonzero(Readings.of(briefing, [numbers]).informative)
    if len(usable) < FEWEST_READINGS:
        raise InputError(
            f"A law needs {FEWEST_READINGS} rows in which {target} is finite and not zero, and "
            f"there are {len(usable)}."
        )
    if len(usable) < _ENOUGH_ROWS:
        notices.append(
            f"{len(usable)} rows are few. The search needs about 12 to find a law of three "
            f"constants, and the reviewer {_ENOUGH_ROWS} to support one."
        )
    kept = max(len(usable) // 5, min(FEWEST_FRESH, (len(usable) - 2) // 3))
    fresh = np.isin(np.arange(len(numbers)), rng.choice(usable, kept, replace=False))
    rows = Evidence(
        kind="table",
        summary=f"{len(numbers)} rows of {', '.join(numbers.columns)}",
        columns=numbers.to_dict("list") | {fresh_column(briefing): fresh},
    )
    parameters = {"rows": rows.id, "target": target, "units": known, "effort": effort}
    fit = LawFit(Ledger.open(ledger).start("laws", parameters, run), briefing, rows, effort)
    if fit.review is None:
        fit.run.write(rows)
        for notice in notices:
            fit.run.audit("notice", "table", notice)
        fit.test(fit.search())
    return fit


def _numbers(
    table: pd.DataFrame, target: str, inputs: Sequence[str] | None
) -> tuple[pd.DataFrame, list[str]]:
    """The inputs and the target as floats, and what was left out to get them."""
    numeric = list(table.select_dtypes(["number", "bool"], exclude=["complex", "timedelta"]))
    chosen = [name for name in numeric if name != target and table[name].notna().any()]
    if inputs is not None:
        named = [inputs] if isinstance(inputs, str) else inputs
        chosen = list(dict.fromkeys(find_column(table.columns, name) for name in named))
        if target in chosen:
            raise InputError(f"{target!r} cannot be both an input and the target.")
    for name in (*chosen, target):
        if name not in numeric:
            raise InputError(f"The column {name!r} does not hold numbers. Convert it, or drop it.")
    numbers = table[[*chosen, target]].astype(float).reset_index(drop=True)
    complete = np.isfinite(numbers[chosen]).all(axis=1) & numbers[target].notna()
    numbers, notices = numbers[complete], []
    if not complete.all():
        notices.append(f"{(~complete).sum():,} row(s) with a missing value were left out.")
    varying = [name for name in chosen if numbers[name].nunique() > 1]
    unused = [n for n in (table if inputs is None else chosen) if n not in (*varying, target)]
    if unused:
        notices.append(f"Columns that are not varying numbers were left out: {', '.join(unused)}.")
    if not 0 < len(varying) <= MAX_INPUTS:
        raise InputError(
            f"A law needs 1 to {MAX_INPUTS} inputs that are varying numbers, and the complete rows "
            f"have {len(varying)}. Name the columns to use with inputs=."
        )
    return numbers[[*varying, target]], notices
