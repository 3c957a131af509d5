"""From symptoms to ranked, testable root causes, round by round."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import DroppedError, Hypotheses, Inquiry
from workbench.core.records import GeneratorType, Review, Verdict, content_id, explain
from workbench.core.result import SUFFIXES, Display, Result, table_html
from workbench.core.secrets import mask_secrets
from workbench.core.text import counted, listed
from workbench.debugging import checking, document
from workbench.debugging.case import FailureCase
from workbench.debugging.claim import CATEGORIES, CheckResult, RootCauseClaim
from workbench.debugging.classification import Classification
from workbench.debugging.evidence import code_evidence, symptom_evidence
from workbench.debugging.heuristic import DEPTHS, Draft, Drafter
from workbench.debugging.prompt import CONTRACT, read_reply
from workbench.debugging.ranking import Suspect
from workbench.debugging.rounds import Round, is_ruled_out, is_settled, ruled_out, runs_in_progress
from workbench.debugging.symptoms import Symptoms, SymptomsLike, from_text, read_symptoms
from workbench.debugging.traces import read_traces
from workbench.files.text import PathLike, write_file
from workbench.ledger.ledger import Ledger, Run
from workbench.llm.proposing import propose

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from workbench.llm.model import ModelLike

RootCause = Hypothesis[RootCauseClaim]
MAX_HYPOTHESES = 50
SHOWN_TO_MODEL = 14
_SETTLED_NAMED = 5
_REASON_CHARACTERS = 1000
_VERDICTS = {
    "confirmed": Verdict.SUPPORTED,
    "disproved": Verdict.REFUTED,
    "inconclusive": Verdict.INCONCLUSIVE,
}


@dataclass(frozen=True)
class Options:
    """The arguments of `diagnose` that hold for every round."""

    depth: str
    most: int
    model: "ModelLike"
    fallback: bool


class Diagnosis(Result, Inquiry[RootCauseClaim]):
    """One round of ranked root causes, as `diagnose` returns it.

    Attributes
    ----------
    hypotheses : list of Hypothesis
        The likeliest first, each with a plan that would settle it.
    settled : list of Hypothesis
        What was confirmed, disproved or rejected before this round.
    classification : Classification
    left_out : dict
        Each category of cause that no hypothesis covers, and why.
    too_thin, to_collect
        Whether nothing ties the symptoms to the code, and what is missing.

    Examples
    --------
    >>> from workbench.debugging import diagnose, example_failure
    >>> with example_failure() as (symptoms, repo):
    ...     found = diagnose(symptoms, repo=repo)
    >>> found.hypotheses[0].function
    'blank_for'
    """

    claim_type = RootCauseClaim
    test_form = CheckResult

    def __init__(self, run: Run, case: FailureCase, options: Options, round: int = 1) -> None:
        super().__init__(run)
        self.case, self.round, self._options = case, round, options
        # Read once, so that the order does not shift while a person works down the list.
        self._ruled_out = ruled_out(run.ledger, symptom_evidence(case), run.name)
        self._failed_again = content_id(case.symptoms.text) != run.started.parameters["symptoms"]

    @property
    def depth(self) -> str:
        return self._options.depth

    @property
    def hypotheses(self) -> Hypotheses[RootCauseClaim]:
        """This round's, by confidence and then by ease, with your own that were still open.

        Any that was ruled out on an earlier visit comes last or, if the failure has happened anew
        since, is among those `settled`.
        """
        kept = {key for r in self.run.read(Round) if r.number == self.round for key in r.kept}
        own = [h for h in super().hypotheses if h.claim.round == self.round or h.id in kept]
        if self._failed_again:
            own = [h for h in own if h.id not in self._ruled_out]
        return Hypotheses(sorted(own, key=lambda h: (h.id in self._ruled_out, h.priority)), self)

    @property
    def settled(self) -> list[RootCause]:
        """What earlier rounds confirmed, and what they or earlier runs disproved or rejected."""
        own = super().hypotheses
        current = {h.id for h in (*self.hypotheses, *(h for h in own if h.round > self.round))}
        closed = {h.id: h for h in own if is_settled(h)}
        return [h for key, h in (self._ruled_out | closed).items() if key not in current]

    @property
    def notices(self) -> list[str]:
        settled, told = self.settled, super().notices
        for label, causes in {
            "Confirmed earlier": [h for h in settled if not is_ruled_out(h)],
            "Ruled out": [h for h in settled if is_ruled_out(h)],
        }.items():
            if causes:
                places = (f"{h.location} ({h.category.replace('_', ' ')})" for h in causes)
                told.append(f"{label}: {listed(places, _SETTLED_NAMED)}.")
        return told

    @property
    def classification(self) -> Classification:
        return self.case.classification

    @property
    def too_thin(self) -> bool:
        return self.case.too_thin

    @property
    def to_collect(self) -> list[str]:
        return self.case.to_collect()

    @property
    def blind_spots(self) -> list[str]:
        return self.case.blind_spots()

    @property
    def left_out(self) -> dict[str, str]:
        """Each category that no hypothesis covers, and why."""
        covered = {member.claim.category for member in self.hypotheses}
        found = {d.claim.category for d in self._heuristic().propose(MAX_HYPOTHESES)}
        return {
            category: document.why_left_out(category, self.case, category in found)
            for category in CATEGORIES
            if category not in covered
        }

    def summary(self) -> "pd.DataFrame":
        """The order in which to investigate, one row for each hypothesis."""
        import pandas as pd

        return pd.DataFrame(document.priorities(self.hypotheses), columns=document.COLUMNS)

    def markdown(self) -> str:
        """The round as a document, with each cause's evidence and plan."""
        parts = self.hypotheses, self.settled, self.left_out, self.notices
        return document.markdown(self.case, self.round, *parts)

    def plot(self) -> "Figure":
        """The confidence in each root cause."""
        from workbench.debugging.plots import draw_ranking

        return draw_ranking(self.hypotheses)

    def save(self, path: PathLike | None = None, *, folder: PathLike | None = None) -> Path:
        """Write this round to a .md, .csv, .json, .html or .txt file.

        Any other path is a `folder`, and the round goes under `.debug-session` in it. The default
        is the repository, or else the current folder.
        """
        place = Path(path or folder or self.case.repository.root or ".").expanduser()
        if path and place.suffix.lower() in (".md", *SUFFIXES) and not place.is_dir():
            return super().save(place)
        return super().save(document.session_file(place, self.round))

    def __repr__(self) -> str:
        ranked = enumerate(self.hypotheses, 1)
        causes = (f"{rank}. [{h.confidence:.2f}] {h.location}: {h.cause}" for rank, h in ranked)
        return "\n".join(
            [f"{self._title} {self.classification.key_symptom}", *causes, *self.notices]
        )

    def _repr_html_(self) -> None:
        """A notebook shows the whole document, as Markdown."""

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def confirm(self, hypothesis: RootCause, observed: str = "") -> RootCause:
        return self.test(hypothesis, outcome="confirmed", observed=observed)

    def disprove(self, hypothesis: RootCause, observed: str = "") -> RootCause:
        return self.test(hypothesis, outcome="disproved", observed=observed)

    def next_round(self, symptoms: SymptomsLike | None = None) -> "Diagnosis":
        """Propose again, given what the checks showed and any further symptoms."""
        rounds = self.run.read(Round)
        if len(rounds) > self.round and symptoms:
            raise InputError(f"Round {self.round + 1} exists. Add symptoms to the latest round.")
        if len(rounds) > self.round:
            return self._following(from_text(rounds[self.round].added))
        texts = [h.review.details.get("observed", "") for h in self.hypotheses if h.review]
        added = from_text("\n".join(filter(None, texts)))
        added = added.joined(read_symptoms(symptoms)) if symptoms else added
        return self._following(added)._proposed(added.text, self._own_and_open())

    def as_left(self) -> "Diagnosis":
        """The run's latest round. The first is proposed if there is none."""
        rounds, latest = self.run.read(Round), self
        while latest.round < len(rounds):
            latest = latest.next_round()
        return latest if rounds else self._proposed()

    def found_in(self, ledger: Ledger) -> "Diagnosis | None":
        """This failure's diagnosis as a person left it in another ledger, if they did."""
        for name in runs_in_progress(ledger, symptom_evidence(self.case)):
            run = ledger.run(name)
            if run.identity.arguments.keys() == self.run.identity.arguments.keys() and all(
                run.started.parameters[key] == self.run.started.parameters[key]
                for key in ("depth", "max_hypotheses")
            ):
                return Diagnosis(run, self.case, self._options).as_left()
        return None

    def assess(self, hypothesis: RootCause, **options: Any) -> Review:
        """Takes the `outcome` of the hypothesis's plan, and what was `observed`."""
        try:
            seen = CheckResult.model_validate(options)
        except ValidationError as error:
            raise InputError(
                "Follow the plan, then give its outcome: confirmed, disproved or inconclusive "
                f"({explain(error)})."
            ) from error
        observed = from_text(seen.observed).text
        reason = f"The check was recorded as {seen.outcome}. {observed}".strip()
        return Review(
            verdict=_VERDICTS[seen.outcome], reason=reason, details={"observed": observed}
        )

    def cite(self, claim: RootCauseClaim) -> tuple[str, ...]:
        unit = checking.unit_of(claim, self.case.repository)
        return self._cited(next((s for s in self._suspects if s.unit == unit), None))

    def check(self, hypothesis: RootCause) -> RootCause:
        claim = hypothesis.claim
        if hypothesis.generator_type is not GeneratorType.HEURISTIC:
            claim = checking.grounded(claim, self.case)
        if hypothesis.generator_type is GeneratorType.LLM:
            checking.require_cited_places(claim, self.case)
            if not (claim.plan and claim.confirms_if.strip() and claim.disproves_if.strip()):
                raise DroppedError("untestable", "It lacks a plan, or what the plan would show.")
        # A person may reopen what they settled; a program may not.
        if hypothesis.generator_type is not GeneratorType.HUMAN and (
            old := checking.repeated(claim, (member.claim for member in self.settled))
        ):
            raise DroppedError("repeats_settled", f"Round {old.round} settled it: {old.cause}")
        update = {"round": self.round, "quotation": mask_secrets(claim.quotation)}
        return replace(hypothesis, claim=claim.model_copy(update=update))

    @property
    def _title(self) -> str:
        return f"Round {self.round}, {self.classification.error_type} error:"

    def _display(self) -> Display:
        table = self.summary().assign(cause=[h.cause for h in self.hypotheses])
        return Display(self._title, self.classification.key_symptom, [table_html(table)])

    def _save_own_format(self, target: Path) -> Path | None:
        is_markdown = target.suffix.lower() == ".md"
        return write_file(target, self.markdown().encode()) if is_markdown else None

    def _own_and_open(self) -> tuple[str, ...]:
        """The ids of a person's causes that are not yet settled, each in its latest version."""
        members = self.hypotheses
        superseded = {h.refines for h in members}
        own = (h for h in members if h.generator_type is GeneratorType.HUMAN)
        return tuple(h.id for h in own if not is_settled(h) and h.id not in superseded)

    @cached_property
    def _suspects(self) -> list[Suspect]:
        in_code = (
            h.claim for h in self.settled if h.category not in ("environment", "dependencies")
        )
        units = (checking.unit_of(claim, self.case.repository) for claim in in_code)
        return self.case.suspects([unit for unit in dict.fromkeys(units) if unit])

    def _heuristic(self) -> Drafter:
        settled = [member.claim for member in self.settled]
        return Drafter(
            self.case,
            self._suspects,
            self.depth,
            fresh=lambda claim: checking.repeated(claim, settled) is None,
            later_round=bool(settled),
        )

    def _cited(self, suspect: Suspect | None) -> tuple[str, ...]:
        evidence = [code_evidence(self.case, suspect)] if suspect else []
        evidence.append(symptom_evidence(self.case))
        self.run.write(*evidence)
        return tuple(item.id for item in evidence)

    def _hypotheses(self, drafts: list[Draft]) -> Iterator[RootCause]:
        for draft in drafts:
            yield Hypothesis(
                draft.claim,
                self._cited(draft.suspect),
                proposer="clue ranking",
                refuted_if=draft.claim.disproves_if,
            )

    def _prompt_values(self) -> dict[str, Any]:
        shown = [code_evidence(self.case, suspect) for suspect in self._suspects[:SHOWN_TO_MODEL]]
        evidence, depth = [symptom_evidence(self.case), *shown], DEPTHS[self.depth]
        self.run.write(*evidence)
        return {
            "evidence": [{"id": item.id, **item.details, "text": item.text} for item in evidence],
            "settled": [
                {"cause": h.cause, "where": h.location, "result": h.reason[:_REASON_CHARACTERS]}
                for h in self.settled
            ],
            "least": min(depth.least, self._options.most),
            "most": self._options.most,
            "steps": depth.steps,
            "deep": self.depth == "deep",
        }

    def _following(self, added: Symptoms) -> "Diagnosis":
        # The code is read again, since checking a hypothesis often means editing it.
        # `added.prose` lacks lines that look like versions, as "rate was 0.2" does.
        old, observed = self.case, "\n".join([self.case.observed, *read_traces(added.text).prose])
        case = FailureCase(old.symptoms.joined(added), old.repository.root, old.spectrum, observed)
        following = Diagnosis(self.run, case, self._options, self.round + 1)
        following._failed_again = False
        following._ruled_out |= self._ruled_out  # the added symptoms make it look another failure
        return following

    def _proposed(self, added: str = "", kept: tuple[str, ...] = ()) -> "Diagnosis":
        if self.too_thin:
            message = "The symptoms are too thin to point to a cause. Collect: "
            self.run.audit("notice", "too_thin", message + " ".join(self.to_collect))
        if self.round == 1 and self.settled:
            message = f"Left out: {counted(len(self.settled), 'cause')} that you ruled out earlier."
            self.run.audit("notice", "ruled_out", message)
        admitted = propose(
            self,
            model=self._options.model,
            contract=CONTRACT,
            values=self._prompt_values,
            read=read_reply,
            heuristic=lambda: self._hypotheses(self._heuristic().propose(self._options.most)),
            fallback=self._options.fallback,
            limit=self._options.most,
        )
        if self._options.fallback and any(h.generator_type is GeneratorType.LLM for h in admitted):
            self._complete([member.claim for member in admitted])
        self.run.write(Round(number=self.round, added=added, kept=kept))
        return self

    def _complete(self, claims: list[RootCauseClaim]) -> None:
        """Make up a model's answer to the depth's least number, and to two categories."""
        for draft in self._heuristic().propose(MAX_HYPOTHESES):
            covered = {claim.category for claim in claims}
            narrow = len(claims) > 1 and len(covered) == 1
            wanted = (
                draft.claim.category not in covered
                if narrow
                else len(claims) < DEPTHS[self.depth].least
            )
            if (
                len(claims) < self._options.most
                and wanted
                and not checking.repeated(draft.claim, claims)
            ):
                claims += [member.claim for member in self.admit(self._hypotheses([draft]))]
                message = (
                    "The model's hypotheses were too few or too alike, so the heuristic added some."
                )
                self.run.audit("notice", "completed", message)
        if len(claims) > 1 and len({claim.category for claim in claims}) == 1:
            self.run.audit("notice", "one_category", "The model's hypotheses are of one category.")
