"""Everything that exists only to read what earlier commits stored. No stored record is rewritten.

| Written by | Lacks |
| --- | --- |
| 6cb4ae5 | Calls and identities. A graph's tables are columns of JSON in its evidence |
| 2ea132e | Identities |
"""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from workbench.core.records import Call, Evidence, GeneratorType, Identity, Judgement, Proposal
from workbench.ledger.arguments import needs, restored
from workbench.ledger.contents import AbsentError
from workbench.ledger.ledger import Run

if TYPE_CHECKING:
    import pandas as pd


def identity_without_record(arguments: Mapping[str, str]) -> Identity:
    """Its key is empty, like that of the verdicts which were reached under it."""
    return Identity(key="", arguments=dict(arguments))


def arguments_without_identity(run: Run) -> dict[str, Any] | None:
    """What a run's identity can be worked out from: its call, if all of that is at hand."""
    call = run.last(Call)
    if call is None or any(h.generator_type is GeneratorType.LLM for h in _proposed(run)):
        return None  # which model it had was not stored
    try:
        return {name: restored(run, stored) for name, stored in call.arguments.items()}
    except AbsentError:
        return None


def entry_without_call(run: Run) -> str:
    """The name of the entry point that made a run, from its bench and its parameters."""
    started = run.started
    if started.bench == "tables":
        return "explore" if "max_hypotheses" in started.parameters else "referee"
    names = {
        "causal": "learn_graph",
        "laws": "fit_law",
        "objectives": "advise",
        "debugging": "diagnose",
        "threads": "suggest_threads",
    }
    return names.get(started.bench, "")


def arguments_without_call(run: Run, given: dict[str, Any]) -> dict[str, Any]:
    """A run's arguments, as far as its parameters tell them. Its data must be among those `given`.

    This also serves a run that was interrupted before its call could be stored.
    """
    settings = run.started.parameters

    def known(*names: str) -> dict[str, Any]:
        return {name: settings[name] for name in names if name in settings}

    def require(name: str, why: str) -> None:
        if name not in given:
            raise needs(run, name, why)

    match run.started.bench:
        case "causal":
            return dict(given) or _graph_arguments(run)
        case "laws":
            if "frame" not in given:
                given = given | {"frame": _law_rows(run)}
            return known("target", "units", "effort") | given
        case "tables":
            require("frame", "The ledger holds only the hash of its table.")
            design = known("time", "groups", "weights")
            return design | known("target", "max_hypotheses", "rigor", "seed") | given
        case "objectives":
            if settings["data"]:
                require("table", "The ledger holds only its hash.")
            if settings["from"]:
                require("objective", "It carried on from a saved objective.")
            target = {"target": settings["target"] or None}
            return target | known("direction", "description", "seed") | given
        case "debugging":
            require("symptoms", "The ledger holds only their hash. It takes repo= too.")
            return known("depth", "max_hypotheses") | given
    return dict(given)


def table_in_evidence(evidence: Evidence) -> "pd.DataFrame":
    """A table that was stored as columns of JSON, with a note of those that hold times."""
    import pandas as pd

    readers = {"M": partial(pd.to_datetime, format="ISO8601", utc=True), "m": pd.to_timedelta}
    table = pd.DataFrame(evidence.columns)
    for name, kind in evidence.details.get("times", {}).items():
        table[name] = readers[kind](table[name])
    return table


def verdicts_of_board(board: Run) -> dict[str, Judgement]:
    """By hypothesis, the verdicts that a Board kept in its own run and not in the bench's."""
    return {event.hypothesis: event for event in board.read(Judgement)}


def _graph_arguments(run: Run) -> dict[str, Any]:
    told = (
        "The ledger has this fit's tables and method but not its other arguments, so the "
        "defaults were used. Give wb.reopen any that you had set."
    )
    run.audit("notice", "default_arguments", told)
    methods = [h.proposer for h in _proposed(run) if h.generator_type is GeneratorType.HEURISTIC]
    return {"method": methods[-1]} if methods else {}


def _law_rows(run: Run) -> "pd.DataFrame":
    """A finished fit has its rows as evidence, beside a column that marks some of them."""
    key = run.started.parameters["rows"]
    if run.last(Judgement) and (rows := run.ledger.get(Evidence, [key]).get(key)):
        return table_in_evidence(rows).select_dtypes("number")
    raise needs(run, "frame", "The ledger does not hold its rows.")


def _proposed(run: Run) -> list[Any]:
    return run.ledger.hypotheses(event.hypothesis for event in run.read(Proposal))
