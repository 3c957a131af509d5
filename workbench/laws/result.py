"""What a run and a fit to a table have in common: checking a law, and reading the answer."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd
import sympy

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import DroppedError, Inquiry
from workbench.core.records import Proposal, Review, Verdict
from workbench.envs.law_system import LawBriefing
from workbench.expressions.constants import fit_unknowns
from workbench.expressions.evaluation import Array, evaluate
from workbench.expressions.graph import equation_graph
from workbench.expressions.parsing import format_expression, parse_expression
from workbench.files.table import as_frame
from workbench.graphs.formats import save_graph
from workbench.laws.claim import LawClaim
from workbench.laws.noise import likeliest_scale, opening_scale
from workbench.laws.readings import Readings

NO_LAW = "No law was proposed: that needs three readings that are finite and not zero."


def complete_law(formula: str, briefing: LawBriefing, readings: Readings | None) -> sympy.Expr:
    """Read a formula, with or without "y =", and fit any name in it that is not an input."""
    left, equals, right = str(formula).partition("=")
    if equals and left.strip().strip("`") in (briefing.target, "y"):
        formula = right
    # People write E for an energy, and mean Euler's number only where they raise it to a power.
    energy = ["E"] if readings is not None and re.search(r"\bE\b(?!\s*(\*\*|\^))", formula) else []
    law = parse_expression(formula, [*briefing.inputs, *energy], others=readings is not None)
    unknowns = {symbol.name for symbol in law.free_symbols} - set(briefing.inputs)
    if briefing.target in unknowns:
        raise InputError(f"{briefing.target} is what the law should give, so it cannot be in it.")
    if readings is None or not unknowns:
        return law
    if len(unknowns) > 1 and len(unknowns) == len(law.free_symbols):
        names = ", ".join(name if name.isidentifier() else f"`{name}`" for name in briefing.inputs)
        raise InputError(f"This formula uses no input, so it is a constant. The inputs: {names}.")
    usable = readings.usable
    if not len(usable):
        raise InputError(f"Measure first, so that {', '.join(sorted(unknowns))} can be fitted.")
    fitted = fit_unknowns(law, usable.points, usable.y, opening_scale(usable.y))
    scale = likeliest_scale(usable.y, fitted.predict(usable.points))
    return parse_expression(
        format_expression(fitted.fitted(usable.points, usable.y, scale).law(11)), briefing.inputs
    )


class LawInquiry(Inquiry[LawClaim]):
    """A subclass says what the `briefing` and the `data` are."""

    claim_type = LawClaim

    @property
    def briefing(self) -> LawBriefing:
        raise NotImplementedError

    @property
    def data(self) -> pd.DataFrame:
        """Every reading, and in the column `fresh` whether it was kept for the reviewer."""
        raise NotImplementedError

    @property
    def fitting_rows(self) -> Readings:
        """The readings to which a proposal's constants are fitted."""
        return Readings.of(self.briefing, [self.data])

    def as_claim(self, answer: Any) -> LawClaim:
        """Read text, a sympy expression or a claim, and fit any constants that have no value."""
        if isinstance(answer, LawClaim):
            answer = answer.formula
        elif isinstance(answer, sympy.Expr):
            answer = format_expression(answer.xreplace({sympy.E: sympy.E.evalf()}))
        elif not isinstance(answer, str):
            raise InputError(f"A law is text or a sympy expression, not {answer!r:.80}.")
        law = complete_law(answer, self.briefing, self.fitting_rows)
        return LawClaim.of(law, self.briefing.target)

    def check(self, hypothesis: Hypothesis[LawClaim]) -> Hypothesis[LawClaim]:
        try:
            claim = self.as_claim(hypothesis.claim)
        except InputError as error:
            raise DroppedError("invalid_law", str(error)) from error
        if fitted := hypothesis.claim.law.free_symbols - claim.law.free_symbols:
            names = ", ".join(sorted(map(str, fitted)))
            self.repaired(hypothesis, "fitted_constants", f"The constants {names} were fitted.")
        return replace(hypothesis, claim=claim)

    def propose(self, claim: Any, **options: Any) -> Hypothesis[LawClaim]:
        """Put a law forward, as text, a sympy expression or a claim. Other names are fitted."""
        if isinstance(claim, str | sympy.Expr):
            claim = self.as_claim(claim)
        return super().propose(claim, **options)

    @property
    def hypothesis(self) -> Hypothesis[LawClaim] | None:
        """The latest hypothesis."""
        latest = self.ledger.hypotheses(p.hypothesis for p in self.run.read(Proposal)[-1:])
        return latest[0] if latest else None

    @property
    def law(self) -> sympy.Expr | None:
        return latest.claim.law if (latest := self.hypothesis) else None

    @property
    def review(self) -> Review | None:
        return latest.review if (latest := self.hypothesis) else None

    @property
    def verdict(self) -> Verdict:
        return latest.verdict if (latest := self.hypothesis) else Verdict.INCONCLUSIVE

    @property
    def reason(self) -> str:
        return latest.reason if (latest := self.hypothesis) else NO_LAW

    @property
    def checks(self) -> pd.DataFrame:
        """The reviewer's checks. `passed` is None for one that could not be made."""
        found = self.review.checks if self.review else ()
        rows = [(check.name, check.passed, check.sentence) for check in found]
        return pd.DataFrame(rows, columns=["check", "passed", "finding"], dtype=object)

    @property
    def front(self) -> pd.DataFrame:
        """The best law of each length, from simple to exact, with its error and length in nats."""
        front = self._reviewed("front", ["law", "length", "error"])
        return front.assign(law=[parse_expression(text, others=True) for text in front["law"]])

    @property
    def constants(self) -> pd.DataFrame:
        """The size of each fitted constant, with a 95% interval that takes the form as given."""
        return self._reviewed("constants", ["value", "low", "high"])

    @property
    def graph(self) -> nx.DiGraph:
        """The law as a graph of variables, constants and operations."""
        return equation_graph(self._required(), self.briefing.target)

    def save(self, path: "str | os.PathLike[str]") -> Path:
        """Write the equation graph, in any format that `load_graph` reads."""
        return save_graph(self.graph, path)

    def predict(self, points: Any) -> Array:
        """The law's value at each row of a DataFrame, or of a mapping from inputs to values."""
        law = self._required()
        points = points if isinstance(points, dict) else as_frame(points)
        if absent := sorted(s.name for s in law.free_symbols if s.name not in points):
            raise InputError(f"Give a value for every input of the law. Missing: {absent}.")
        try:
            return evaluate(
                law, {name: points[name] for name in self.briefing.inputs if name in points}
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"The points must be equally many numbers: {error}.") from error

    def _required(self) -> sympy.Expr:
        if (law := self.law) is None:
            raise InputError(NO_LAW)
        return law

    def _reviewed(self, key: str, columns: list[str]) -> pd.DataFrame:
        return pd.DataFrame(
            self.review.details.get(key, []) if self.review else [], columns=columns
        )

    def __repr__(self) -> str:
        latest = self.hypothesis
        answer = latest.claim.statement() if latest else "no law"
        return f"<{type(self).__name__} ({self.verdict}): {answer}>"


def fresh_column(briefing: LawBriefing) -> str:
    """The name of the column of `data` that marks fresh rows, unless the user has taken it."""
    name = "fresh"
    while name in (*briefing.inputs, briefing.target):
        name += "_"
    return name
