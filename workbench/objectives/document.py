"""OBJECTIVE.md. Each value is written in one place only, so a hand edit cannot be contradicted."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, ValidationError

from workbench.core.errors import InputError, unknown
from workbench.core.records import Schema, explain, plain
from workbench.core.text import markdown_table
from workbench.files.text import PathLike
from workbench.objectives import catalogue, markdown
from workbench.objectives.claim import Baseline, Criterion, Line, Name, Objective
from workbench.objectives.validation import normalised

OBJECTIVE_PATH = ".planning/OBJECTIVE.md"
DRAFT, LOCKED, EVALUATED = "draft", "locked", "evaluated"
_TITLES = {
    "context": "Context",
    "what": "What",
    "why": "Why",
    "expected_outcome": "Expected outcome",
    "baselines": "Baselines",
    "falsification": "Falsification criteria",
    "constraints": "Constraints",
    "non_goals": "Non-goals",
    "confidence_reason": "Reason for the confidence",
    "decisions": "Decisions and changes",
}
_FIELDS = {markdown.key(title): name for name, title in _TITLES.items()} | {
    "hypothesis": "what",
    "falsification": "falsification",
}
_TABLES: dict[str, type[Schema]] = {"baselines": Baseline, "falsification": Criterion}
_LISTS = ("constraints", "non_goals", "decisions")
_SCOPE = (
    "target",
    "task",
    "positive_class",
    "estimator",
    "features",
    "excluded",
    "known_before",
    "drop_duplicates",
)
_OPENING = (
    "# Objective\n\nThe metrics, the evaluation and the scope are in the front matter above. Edit "
    "anything: the file\nloads back whole, and a change to a locked objective makes a new version."
)


class Metadata(Schema):
    """`lock` is the hash of the accepted objective. Keys that a person adds are kept."""

    model_config = ConfigDict(extra="allow")

    hypothesis_id: Line = ""
    version: Annotated[int, BeforeValidator(lambda value: value or 1)] = 1
    created: Line = ""
    status: Line = DRAFT
    data_report: Name = ""
    lock: Line = ""
    results_seen: bool = False
    after_the_fact: bool = False


@dataclass(frozen=True)
class ObjectiveDocument:
    """An objective with its record. The objective's own fields can be read here too.

    `extra_keys`, `extra_sections` and `remarks` hold what a person added, and `typed` the sections
    as they were written, so that saving loses none of it.

    Attributes
    ----------
    objective : Objective
    locked : bool
        Whether it was accepted, and has not been edited since.
    decisions, notices : tuple of str
        How it came about, and what reading the file showed.

    Examples
    --------
    >>> import workbench as wb
    >>> wb.advise(direction="Predict churn", planning=None).document().locked
    False
    """

    objective: Objective
    metadata: Metadata = field(default_factory=Metadata)
    decisions: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    opening: str = _OPENING
    extra_keys: dict[str, Any] = field(default_factory=dict)
    extra_sections: tuple[tuple[str, str], ...] = ()
    remarks: dict[str, str] = field(default_factory=dict)
    typed: dict[str, str] = field(default_factory=dict, compare=False)

    def __getattr__(self, name: str) -> Any:
        if name == "objective" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.objective, name)

    @property
    def locked(self) -> bool:
        return self.metadata.lock == self.objective.digest

    def to_markdown(self) -> str:
        values = plain(self.objective) | {"decisions": list(self.decisions)}
        front = {
            "format_version": markdown.FORMAT_VERSION,
            "metadata": plain(self.metadata),
            "metrics": values["metrics"],
            "evaluation": values["evaluation"],
            "scope": {name: values[name] for name in _SCOPE},
            "confidence": values["confidence"],
            **_flags(self.objective),
            **self.extra_keys,
        }
        sections = [(title, self._section(name, values[name])) for name, title in _TITLES.items()]
        return markdown.compose(front, self.opening, [*sections, *self.extra_sections])

    def save(self, path: PathLike = OBJECTIVE_PATH, *, overwrite: bool = False) -> Path:
        """Write the file. A different one there is replaced only with `overwrite`."""
        return markdown.save(path, "OBJECTIVE.md", self.to_markdown(), overwrite)

    def _section(self, name: str, value: Any) -> str:
        if name in _TABLES:
            header = list(_TABLES[name].model_fields)
            rows = markdown_table(header, (row.values() for row in value))
            return f"{rows}\n\n{self.remarks.get(name, '')}"
        if name in self.typed and _read_section(name, self.typed[name])[0] == value:
            return self.typed[name]
        return markdown.bullets(value) if name in _LISTS else markdown.escaped(value)


def load_objective(path: PathLike = OBJECTIVE_PATH) -> ObjectiveDocument:
    """Read OBJECTIVE.md, hand edits included. If it no longer fits its lock, it is a new draft.

    Parameters
    ----------
    path : path
        The file, or its folder.

    Returns
    -------
    ObjectiveDocument

    Examples
    --------
    >>> import workbench as wb
    >>> advisor = wb.advise(direction="Predict churn", planning=None)
    >>> load_objective(advisor.save("OBJECTIVE.md")).objective == advisor.objective
    True
    """
    if isinstance(path, str | Path) and Path(path).is_dir():
        path = Path(path) / "OBJECTIVE.md"
    page = markdown.read_page(path, _FIELDS)
    try:
        return _reconciled(_parse(page), page.front)
    except ValidationError as error:
        raise InputError(f"{Path(path).name}: in metadata, {explain(error)}.") from error
    except InputError as error:
        raise InputError(f"{Path(path).name}: {error}") from error


def _parse(page: markdown.Page) -> ObjectiveDocument:
    front = dict(page.front)
    if not {"metrics", "evaluation", "metadata"} & set(front):
        raise InputError(
            "It has no front matter with metadata, metrics or evaluation. The file must begin "
            "with those, between two lines of ---."
        )
    scope = front.pop("scope", None) or {}
    if not isinstance(scope, dict):
        raise InputError("scope must be lines of `name: value`.")
    for name in scope:
        if name not in _SCOPE:
            raise InputError(unknown("key of scope", name, _SCOPE))
    taken = {name: front.pop(name, None) for name in ("metrics", "evaluation", "confidence")}
    fields = {name: value for name, value in (scope | taken).items() if value is not None}
    metadata = Metadata.model_validate(front.pop("metadata", None) or {})
    typed: dict[str, str] = {}
    extra, remarks = [], {}
    for title, text in page.sections:
        if name := _FIELDS.get(markdown.key(title), ""):
            typed[name] = f"{typed.get(name, '')}\n\n{text}".strip("\n")
        else:
            extra.append((title, text))
    for name, text in typed.items():
        fields[name], remark = _read_section(name, text)
        if remark:
            remarks[name] = remark
    decisions = tuple(fields.pop("decisions", ()))
    derived = ("format_version", *_flags(Objective()))
    return ObjectiveDocument(
        Objective.parse(fields),
        metadata,
        decisions,
        opening=page.opening or _OPENING,
        extra_keys={name: value for name, value in front.items() if name not in derived},
        extra_sections=tuple(extra),
        remarks=remarks,
        typed=typed,
    )


def _read_section(name: str, text: str) -> tuple[Any, str]:
    """A section's value, and any text beside it."""
    if name in _LISTS:
        return markdown.read_items(text), ""
    if name not in _TABLES:
        return markdown.unescaped(text), ""
    rows, items, rest = markdown.read_table(text)
    if name == "falsification":
        return rows + [{"explanation": item} for item in items], rest
    guesses = (catalogue.MAJORITY, catalogue.RANDOM)
    for item in items:
        kind = next((word for word in guesses if word in item.lower()), catalogue.OWN)
        rows.append({"name": item, "type": catalogue.OWN if "forest" in item.lower() else kind})
    return rows, rest


def _flags(objective: Objective) -> dict[str, bool]:
    return {
        "baseline_defined": bool(objective.baselines),
        "has_falsification_criteria": bool(objective.falsification),
    }


def _reconciled(document: ObjectiveDocument, front: dict[str, Any]) -> ObjectiveDocument:
    objective, notices = normalised(document.objective)
    for name, actual in _flags(objective).items():
        if front.get(name, actual) != actual:
            notices.append(f"{name} follows from the file's tables, so it is {actual}.")
    metadata = document.metadata
    if metadata.lock and metadata.lock != objective.digest:
        late = metadata.results_seen or metadata.after_the_fact
        changes = {"version": metadata.version + 1, "status": DRAFT, "lock": ""}
        notices.append(
            f"Version {metadata.version} was edited by hand after it was locked. This is version "
            f"{metadata.version + 1}{', made after the fact' if late else ''}."
        )
        metadata = metadata.model_copy(update=changes | {"after_the_fact": late})
        document = replace(document, decisions=(*document.decisions, notices[-1]))
    elif not metadata.lock and metadata.status in (LOCKED, EVALUATED):
        notices.append("It has no lock, so it is a draft. Accept it to lock it.")
        changes = {"status": DRAFT, "after_the_fact": metadata.results_seen}
        metadata = metadata.model_copy(update=changes)
    return replace(document, objective=objective, metadata=metadata, notices=tuple(notices))
