"""The claims about one table: how they are checked, refined and sent to the referee."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.core.errors import InputError, require_choice, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import DroppedError, Hypotheses, Inquiry
from workbench.core.records import Evidence, GeneratorType, Review
from workbench.ledger.ledger import Run
from workbench.tables.claim import (
    MECHANISMS,
    RIGORS,
    Question,
    RelationshipClaim,
    as_proposed,
    refutation,
)
from workbench.tables.design import resolved
from workbench.tables.judging import judge
from workbench.tables.relationships import Sweep
from workbench.tables.ruling import Origin, Ruling

TableHypothesis = Hypothesis[RelationshipClaim]


class TableInquiry(Inquiry[RelationshipClaim]):
    """The hypotheses of a run of `explore` or `referee`. They cite the pairs of its `sweep`."""

    claim_type = RelationshipClaim

    def __init__(self, run: Run, sweep: Sweep, rigor: str = "standard", seed: int = 0) -> None:
        super().__init__(run)
        self.sweep, self.rigor, self.seed = sweep, rigor, seed

    @property
    def hypotheses(self) -> Hypotheses[RelationshipClaim]:
        return Hypotheses(map(as_proposed, super().hypotheses), self)

    def current(self, hypothesis: TableHypothesis) -> TableHypothesis:
        return as_proposed(super().current(hypothesis))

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
        target = self.sweep.target  # only its causes were swept, so nothing else has evidence
        others = [name for name in names if name != target]
        effects = [target] if target else names
        return {"cause_key": others, "effect_key": effects, "confounder_keys": others}

    def ruling(self, hypothesis: TableHypothesis) -> Ruling:
        """The latest verdict on a hypothesis, with its effect and interval."""
        hypothesis = self.current(hypothesis)
        source = Origin(hypothesis.claim, started=(self, hypothesis))
        return Ruling.of(hypothesis.review or Review(verdict=hypothesis.verdict, reason=""), source)

    def questions(self, hypothesis: TableHypothesis) -> tuple[Question, ...]:
        """What the referee would have to be told to settle a hypothesis."""
        return self.ruling(hypothesis).questions

    def answer(self, hypothesis: TableHypothesis, answers: Mapping[str, bool]) -> TableHypothesis:
        """Answer the referee's questions, as a new version of a hypothesis, and test that.

        Parameters
        ----------
        hypothesis
            One that has been tested.
        answers
            True or False for a question's `key`, or for its `column`.

        Returns
        -------
        Hypothesis
            The new version, with its verdict. The answers are part of its claim.

        Examples
        --------
        >>> from workbench.tables import explore, shop_data
        >>> found = explore(shop_data()[["layout", "queue_minutes"]])
        >>> found.hypotheses[0].claim.statement()
        'layout and queue_minutes are related'
        >>> found.answer(found.hypotheses[0], {"direction": True}).claim.statement()
        'layout affects queue_minutes'
        """
        hypothesis = self.current(hypothesis)
        claim = self._as_judged(hypothesis).answered(self.questions(hypothesis), answers)
        turned = claim.cause_key != hypothesis.cause_key
        new = Hypothesis(
            claim,
            hypothesis.citations,
            GeneratorType.HUMAN,
            "person",
            hypothesis.rationale if claim.directed == hypothesis.directed else "",
            refutation(claim.cause_key, claim.effect_key) if turned else hypothesis.refuted_if,
            hypothesis.id,
        )
        # Its evidence was checked with the first version, and a table of counts may have had none.
        resolved(claim, self.sweep.dataset)
        self.record(new)
        rigor = hypothesis.review.details.get("rigor") if hypothesis.review else None
        return self.test(new, rigor=rigor)

    def refine(self, hypothesis: TableHypothesis, /, **changes: Any) -> TableHypothesis:
        """A new version with fields changed. What was said of one pair does not pass to another.

        A program's guesses at confounders and rigor did not bind the referee, and do not come to
        bind it by being left as they are.
        """
        old = hypothesis.claim
        reasons = {"rationale": hypothesis.rationale, "refuted_if": hypothesis.refuted_if}
        was = {name: getattr(old, name) for name in type(old).model_fields} | reasons
        if all(was.get(name) == value for name, value in changes.items()):
            return super().refine(hypothesis, **changes)
        claim = self._as_judged(hypothesis)
        cause, effect = (changes.get(key, was[key]) for key in ("cause_key", "effect_key"))
        if (cause, effect) != (old.cause_key, old.effect_key):
            claim = claim.about(cause, effect)
            reasons = {"rationale": "", "refuted_if": refutation(cause, effect)}
        elif tuple(changes.get("confounder_keys", claim.confounder_keys)) != claim.confounder_keys:
            claim = claim.model_copy(
                update={"unidentified": "", "unmatched": (), "unadjusted": False}
            )
        fields = {name: getattr(claim, name) for name in type(claim).model_fields}
        return super().refine(hypothesis, **fields | reasons | changes)

    def form_start(self, hypothesis: TableHypothesis) -> RelationshipClaim:
        """The claim that a form starts from. It names what the referee did hold fixed."""
        claim = self._as_judged(hypothesis)
        if claim.named or not hypothesis.review:
            return claim
        held = tuple(hypothesis.review.details.get("adjusted_for", ()))
        return claim.model_copy(update={"confounder_keys": held})

    def cite(self, claim: RelationshipClaim) -> tuple[str, ...]:
        cause, effect = self._column(claim.cause_key), self._column(claim.effect_key)
        keys = self.sweep.keys(cause, effect) if cause and effect else ()
        if len(self.ledger.get(Evidence, keys)) < len(keys):
            self.run.write(*self.sweep.evidence())  # a copied run holds only what it cites
        return keys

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
        human = hypothesis.generator_type is GeneratorType.HUMAN  # only a person states a design
        design = claim.design() | {"directed": claim.directed} if human else {}
        try:
            repaired = resolved(repaired.model_copy(update=design), self.sweep.dataset)
            require_count("searched", repaired.searched, 1)
        except InputError as error:
            raise DroppedError("invalid_design", str(error)) from error
        return replace(hypothesis, claim=repaired, citations=citations)

    def assess(self, hypothesis: TableHypothesis, **options: Any) -> Review:
        """Takes `rigor` and `seed`. Only a person's confounders fix the adjustment."""
        for option in options:
            require_choice("option", option, ("rigor", "seed"))
        hypothesis = as_proposed(hypothesis)
        claim, human = hypothesis.claim, hypothesis.generator_type is GeneratorType.HUMAN
        # A person may ask for more rigor in the claim itself. No proposer can ask for less.
        asked = claim.suggested_rigor if human and claim.suggested_rigor == "decision" else None
        rigor = options.get("rigor") or asked or self.rigor
        require_choice("rigor", rigor, RIGORS)
        self._pair(claim)
        dataset, seed = self.sweep.dataset, require_count("seed", options.get("seed", self.seed))
        return judge(dataset, resolved(self._as_judged(hypothesis), dataset), rigor, seed)

    def _as_judged(self, hypothesis: TableHypothesis) -> RelationshipClaim:
        """A program picked its pair from the whole sweep. Its confounders and rigor are advice."""
        claim = hypothesis.claim
        if hypothesis.generator_type is GeneratorType.HUMAN:
            return claim
        fields: dict[str, Any] = {"confounder_keys": (), "searched": max(len(self.sweep), 1)}
        if claim.suggested_rigor == "decision":
            fields["suggested_rigor"] = self.rigor
        return RelationshipClaim.parse(claim.model_dump() | fields | {"directed": claim.directed})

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
