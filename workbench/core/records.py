"""What a ledger holds.

A `Fact` has an id made from its content, so writing it twice adds nothing. An `Event` is keyed by
its run and a sequence number, so two equal events are two records. A bench that needs a table of
its own subclasses one of the two and names the table.
"""

import enum
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from workbench.core.secrets import masked

AS_STORED = "as stored"
"""The context in which a record is read back, exactly as it was written."""
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))
_SCALARS = frozenset({str, int, float, bool, type(None)})


class Verdict(enum.StrEnum):
    """The program's finding.

    Attributes
    ----------
    UNTESTED
        No check has been made.
    SUPPORTED
        It passed the stated checks on the evidence at hand.
    REFUTED
        The evidence contradicts it.
    CONFOUNDED
        A third variable may account for it.
    UNSTABLE
        It holds in only a part of the data.
    INCONCLUSIVE
        The evidence cannot say.

    Examples
    --------
    >>> Verdict.SUPPORTED == "supported"
    True
    """

    UNTESTED = "untested"
    SUPPORTED = "supported"
    REFUTED = "refuted"
    CONFOUNDED = "confounded"
    UNSTABLE = "unstable"
    INCONCLUSIVE = "inconclusive"


class Status(enum.StrEnum):
    """The person's decision.

    Attributes
    ----------
    PENDING, ACCEPTED, REJECTED
        `accept` and `reject` set it. It never changes the verdict.

    Examples
    --------
    >>> Status.ACCEPTED == "accepted"
    True
    """

    PENDING = "pending"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class GeneratorType(enum.StrEnum):
    """Who proposed a hypothesis.

    Attributes
    ----------
    HEURISTIC, LLM, HUMAN
        One of the workbench's own methods, a language model, or a person.

    Examples
    --------
    >>> GeneratorType("llm").name
    'LLM'
    """

    HEURISTIC = "heuristic"
    LLM = "llm"
    HUMAN = "human"


def plain(value: Any) -> Any:
    """Reduce arrays, tuples, enums and models to the types that JSON has."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):  # before the abstract classes, which are slow to test for
        return {str(k): v if type(v) in _SCALARS else plain(v) for k, v in value.items()}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, BaseModel):
        return plain(value.model_dump())
    if isinstance(value, Mapping):
        return plain(dict(value))
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise ValueError(f"a {type(value).__name__} cannot be stored as JSON")


def content_id(content: Any) -> str:
    """Sixteen hex digits that depend on the content alone."""
    return hashlib.sha256(_CANONICAL.encode(plain(content)).encode()).hexdigest()[:16]


def explain(error: ValidationError) -> str:
    """Word a schema failure on one line, field by field."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'value'}: "
        f"{fault['msg'].removeprefix('Value error, ')}"
        for fault in error.errors()
    )


Json = Annotated[dict[str, Any], BeforeValidator(plain)]


def _without_sections(schema: dict[str, Any]) -> None:
    """A schema goes into prompts and forms, where a docstring's numpydoc sections are noise."""
    if "description" in schema:
        schema["description"] = re.split(r"\n\n\w+\n---", schema["description"])[0]


class Schema(BaseModel):
    """A frozen, validated value that refuses unknown fields."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, json_schema_extra=_without_sections
    )


class Record(Schema):
    """A row of the ledger table that `ledger_table` names.

    Secrets are masked as it is made, so that its id is that of what is stored. The fields named in
    `verbatim` are spared, since a run is resumed from them: data, or a model's exact words.
    """

    ledger_table: ClassVar[str]
    verbatim: ClassVar[tuple[str, ...]] = ()

    def model_post_init(self, context: Any, /) -> None:
        if context != AS_STORED:
            for name, value in self.__dict__.items():
                if value and name not in self.verbatim:
                    self.__dict__[name] = masked(value)


class Fact(Record):
    @property
    def id(self) -> str:
        # Defaults are left out, so a field added in a later release changes no stored id.
        return content_id([self.ledger_table, self.model_dump(exclude_defaults=True)])


class Event(Record):
    """Something that happened in a run."""


class Evidence(Fact):
    """Something a hypothesis can cite.

    `details` holds named values, `text` a quotation, and `columns` data that a card can plot.

    Attributes
    ----------
    kind : str
        What sort of evidence it is, such as "objectives.report".
    summary : str
        One sentence that describes it.
    id : str
        A hash of its content, by which hypotheses cite it.

    Examples
    --------
    >>> seen = Evidence(kind="note", summary="It rained.")
    >>> seen.id == Evidence(kind="note", summary="It rained.").id
    True
    """

    ledger_table = "evidence"
    verbatim = ("columns",)

    kind: str = Field(min_length=1)
    summary: str
    details: Json = {}
    text: str = ""
    columns: Json = Field(default_factory=dict)


class RunStarted(Event):
    ledger_table = "runs"

    bench: str
    parameters: Json


class Call(Event):
    """The entry point that made a run, with its arguments. `data` is the id of the first."""

    ledger_table = "calls"

    data: str
    entry: str
    arguments: Json


class Identity(Event):
    """What a run's results depend on. A verdict names the `key` under which it was reached.

    `arguments` has a digest of each that is not its default. `tables` are the ids of the evidence
    that a growing run has gathered, and `data` is what a list of runs calls its data.
    """

    ledger_table = "identities"
    verbatim = ("arguments",)

    key: str
    arguments: dict[str, str] = {}
    tables: tuple[str, ...] = ()
    data: str = ""

    @classmethod
    def of(
        cls, arguments: Mapping[str, str], data: str = "", tables: tuple[str, ...] = ()
    ) -> "Identity":
        key = content_id([arguments, tables])
        return cls(key=key, arguments=dict(arguments), tables=tables, data=data)


class Request(Schema):
    """An experiment to perform: the name of an environment's method, and its arguments."""

    method: str
    arguments: Json


class Experiment(Event):
    """A request that was performed. Its rows are in the evidence that it names."""

    ledger_table = "experiments"

    request: Request
    evidence: str
    by: str
    why: str = ""


class Attempt(Event):
    """An experiment is "begun" before the system is called, and then gets one of the other stages.

    `token` ties the two records together, and names the file of rows that could not be written.
    """

    ledger_table = "attempts"

    token: str
    stage: Literal["begun", "done", "failed", "interrupted"]
    request: Request
    after_experiments: int
    by: str
    why: str = ""


class BudgetSet(Event):
    """A run's budget changed. `given` is its system's own, and `used` that a run went on to it."""

    ledger_table = "budgets"

    budget: Json
    given: Json
    used: bool = False


class Proposal(Event):
    """A run put a hypothesis forward, having made so many experiments."""

    ledger_table = "proposals"

    hypothesis: str
    after_experiments: int = 0


class Check(Schema):
    """One test within a review. `passed` is None where the test could not be made."""

    name: str
    passed: bool | None
    sentence: str
    details: Json = {}


class Review(Schema):
    """A verdict with its reason in plain words."""

    verdict: Verdict
    reason: str
    checks: tuple[Check, ...] = ()
    details: Json = {}


class Judgement(Event):
    """A verdict. The run that writes it fills in the key of its `Identity`."""

    ledger_table = "verdicts"

    hypothesis: str
    review: Review
    identity: str = ""


class Decision(Event):
    ledger_table = "decisions"

    hypothesis: str
    status: Status
    note: str = ""


class Audit(Event):
    """A proposal that was dropped or repaired, a failure, or a notice for the user."""

    ledger_table = "audit"

    outcome: Literal["dropped", "repaired", "failed", "notice"]
    code: str
    message: str
    subject: Json = {}


class Action(Event):
    """What a person did in a widget, with the state that it left."""

    ledger_table = "actions"

    name: str
    state: Json = {}


def without_nan(value: Any) -> Any:
    """The value as strict JSON, which has null where Python has NaN or infinity."""
    return json.loads(json.dumps(plain(value)), parse_constant=lambda _: None)
