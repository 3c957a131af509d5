"""From a table to judged hypotheses: sweep, propose, check, referee."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from workbench.core.calls import recorded
from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import DroppedError, Inquiry
from workbench.core.ledger import Ledger, LedgerLike, Run
from workbench.core.progress import track
from workbench.core.records import Evidence, GeneratorType, Review
from workbench.files.table import TableLike
from workbench.llm.model import resolve_model
from workbench.llm.proposing import propose
from workbench.tables.claim import MECHANISMS, RIGORS, RelationshipClaim
from workbench.tables.dataset import Dataset, Override
from workbench.tables.heuristic import Heuristic
from workbench.tables.prompt import CONTRACT, prompt_values, read_reply
from workbench.tables.relationships import Sweep
from workbench.tables.ruling import Ruling
from workbench.tables.trial import Question, judge, undecided

if TYPE_CHECKING:
    from workbench.llm.model import ModelLike

TableHypothesis = Hypothesis[RelationshipClaim]
MAX_HYPOTHESES = 1000


class Exploration(Inquiry[RelationshipClaim]):
    """A table's `sweep`, the `hypotheses` drawn from it, and the `audit` of their checks."""

    claim_type = RelationshipClaim

    def __init__(self, run: Run, sweep: Sweep, rigor: str = "standard", seed: int = 0) -> None:
        super().__init__(run)
        self.sweep, self.rigor, self.seed = sweep, rigor, seed

    @property
    def relationships(self) -> pd.DataFrame:
        return self.sweep.relationships

    @property
    def skipped(self) -> pd.DataFrame:
        return self.sweep.skipped

    def evidence(self, hypothesis: TableHypothesis) -> list[Evidence]:
        """The cited relationships, with the rows behind them, which the ledger does not hold."""
        pair = (self.sweep.dataset.columns[name] for name in self._pair(hypothesis.claim))
        columns = {
            c.name: [c.levels[int(v)] if c.levels and v == v else v for v in c.values.tolist()]
            for c in pair
        }
        return [e.model_copy(update={"columns": columns}) for e in super().evidence(hypothesis)]

    def field_choices(self) -> dict[str, list[str]]:
        """What a form can offer for the fields of a claim."""
        dataset = self.sweep.dataset
        names = [n for n in dataset.columns if not dataset.measured(n).columns[n].unusable]
        return dict.fromkeys(("cause_key", "effect_key", "confounder_keys"), names)

    def ruling(self, hypothesis: TableHypothesis) -> Ruling:
        """The latest verdict on a hypothesis, with its effect and interval."""
        hypothesis = self.current(hypothesis)
        return Ruling.of(hypothesis.review or Review(verdict=hypothesis.verdict, reason=""))

    def summary(self) -> pd.DataFrame:
        """One row for each hypothesis."""
        rows = []
        for member in self.hypotheses:
            ruling = Ruling.of(member.review or undecided(member.reason))
            adjusted = ", ".join((*ruling.rows_depend_on, *ruling.adjusted_for))
            rows.append(
                (
                    *(member.cause_key, member.effect_key, str(member.verdict)),
                    *(ruling.effect, *ruling.interval, ruling.shape, adjusted),
                )
            )
        names = ["cause", "outcome", "verdict", "effect", "low", "high", "shape", "allowing for"]
        return pd.DataFrame(rows, columns=names)

    def __repr__(self) -> str:
        summary = self.summary()
        head = f"{len(summary)} hypotheses from {len(self.sweep):,} relationships"
        table = (
            [summary.to_string(index=False, float_format="{:.3g}".format)] if len(summary) else []
        )
        return "\n".join([head, *table, *self.notices])

    def cite(self, claim: RelationshipClaim) -> tuple[str, ...]:
        cause, effect = self._column(claim.cause_key), self._column(claim.effect_key)
        return self.sweep.keys(cause, effect) if cause and effect else ()

    def screen(self, hypothesis: TableHypothesis) -> TableHypothesis:
        # A misspelt column has no evidence to cite, and the misspelling is the fault to name.
        if hypothesis.generator_type is GeneratorType.HUMAN and not hypothesis.citations:
            try:
                self._pair(hypothesis.claim)
            except DroppedError as error:
                subject = {"statement": hypothesis.claim.statement()}
                self.run.audit("dropped", error.code, str(error), subject)
                raise
        return super().screen(hypothesis)

    def check(self, hypothesis: TableHypothesis) -> TableHypothesis:
        claim = hypothesis.claim
        cause, effect = self._pair(claim)
        for key, evidence in self.ledger.get(Evidence, hypothesis.citations).items():
            if key not in self.sweep.keys(cause, effect):
                raise DroppedError(
                    "unrelated_citations",
                    f"It cites {key} ({evidence.summary}), which is not this table's evidence on "
                    f"{cause} and {effect}.",
                )
        confounders = []
        for key in claim.confounder_keys:
            if (name := self._column(key)) and name not in (cause, effect):
                confounders.append(name)
            else:
                message = f"The confounder {key!r:.80} is not another column, and was removed."
                self.repaired(hypothesis, "invalid_confounder_key", message)
        citations = tuple(dict.fromkeys(hypothesis.citations))
        repaired = RelationshipClaim(
            cause_key=cause,
            effect_key=effect,
            confounder_keys=tuple(dict.fromkeys(confounders)),
            mechanism_category=self._choice(hypothesis, "mechanism_category", MECHANISMS),
            suggested_rigor=self._choice(hypothesis, "suggested_rigor", RIGORS),
            supporting_artifacts=citations,
        )
        return replace(hypothesis, claim=repaired, citations=citations)

    def assess(self, hypothesis: TableHypothesis, **options: Any) -> Review:
        """Takes `rigor` and `seed`. Only a person's confounders fix the adjustment."""
        for option in options:
            require_choice("option", option, ("rigor", "seed"))
        claim, human = hypothesis.claim, hypothesis.generator_type is GeneratorType.HUMAN
        # A person may ask for more rigor in the claim itself. No proposer can ask for less.
        asked = claim.suggested_rigor if human and claim.suggested_rigor == "decision" else None
        rigor = options.get("rigor") or asked or self.rigor
        require_choice("rigor", rigor, RIGORS)
        cause, effect = self._pair(claim)
        question = Question(
            cause,
            effect,
            named=claim.confounder_keys if human and claim.confounder_keys else None,
            suggested=claim.confounder_keys,
            rigor=rigor,
            searched=max(len(self.sweep), 1),
            rivals=max(len(self.sweep.candidates), 1),
            seed=require_count("seed", options.get("seed", self.seed)),
        )
        return judge(self.sweep.dataset, question)

    def _column(self, key: str) -> str | None:
        try:
            return self.sweep.dataset.find(key, "column")
        except InputError:
            return None

    def _pair(self, claim: RelationshipClaim) -> tuple[str, str]:
        names = []
        for role, key in (("cause", claim.cause_key), ("effect", claim.effect_key)):
            try:
                names.append(self.sweep.dataset.find(key, role))
            except InputError as error:
                raise DroppedError(f"invalid_{role}_key", str(error)) from error
        if names[0] == names[1]:
            raise DroppedError("cause_equals_effect", f"{names[0]} is both cause and effect.")
        return names[0], names[1]

    def _choice(self, hypothesis: TableHypothesis, field: str, options: tuple[str, ...]) -> str:
        given = getattr(hypothesis.claim, field)
        tidy = "_".join(given.lower().replace("-", " ").split())
        value = tidy if tidy in options else RelationshipClaim.model_fields[field].default
        if value != given:
            self.repaired(
                hypothesis, f"invalid_{field}", f"{given!r:.80} was replaced by {value!r}."
            )
        return str(value)


@recorded
def explore(
    frame: TableLike,
    target: str | None = None,
    *,
    max_hypotheses: int = 10,
    rigor: str = "standard",
    time: Override = None,
    groups: Override = None,
    model: "ModelLike" = None,
    fallback: bool = True,
    seed: int = 0,
    ledger: LedgerLike = None,
    run: str | None = None,
) -> Exploration:
    """Sweep a table, propose up to `max_hypotheses`, and have the referee judge each.

    With a `target`, only its relationships are swept. `time` and `groups` name the columns that
    order and cluster the rows; they are detected unless given, and False declares that there is
    none. A named `run` is resumed, with its decisions.
    """
    require_choice("rigor", rigor, RIGORS)
    most = require_count("max_hypotheses", max_hypotheses, 0, MAX_HYPOTHESES)
    seed, chosen, book = require_count("seed", seed), resolve_model(model), Ledger.open(ledger)
    sweep = Sweep(Dataset.of(frame, time, groups), target)
    dataset = sweep.dataset
    parameters = {"table": dataset.digest, "target": sweep.target, "max_hypotheses": most}
    parameters |= {"rigor": rigor, "time": time, "groups": groups}
    started = book.start("tables", {**parameters, "seed": seed}, run)
    exploration = Exploration(started, sweep, rigor, seed)
    if not exploration.hypotheses:
        book.write(sweep.evidence(), started.name)
        if dataset.groups:
            message = f"{dataset.groups} names groups of rows, so it is not proposed as a cause."
            started.audit("notice", "grouped_rows", message)
        if most and len(sweep.candidates):
            heuristic = Heuristic(sweep)
            propose(
                exploration,
                model=chosen or "heuristic",
                contract=CONTRACT,
                values=lambda: prompt_values(heuristic, most),
                read=read_reply,
                heuristic=lambda: heuristic.propose(most),
                fallback=fallback,
                limit=most,
            )
    for hypothesis in track([h for h in exploration.hypotheses if not h.review], "Refereeing"):
        exploration.test(hypothesis)
    return exploration
