"""`diagnose`: reads the symptoms, and starts a diagnosis or finds it where it was left."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from workbench.core.errors import LedgerError, require_choice, require_count
from workbench.core.records import content_id
from workbench.debugging.case import FailureCase
from workbench.debugging.diagnosis import Diagnosis, Options
from workbench.debugging.evidence import symptom_evidence
from workbench.debugging.heuristic import DEPTHS
from workbench.debugging.rounds import runs_in_progress
from workbench.debugging.spectrum import read_spectrum
from workbench.debugging.symptoms import Symptoms, SymptomsLike, read_symptoms
from workbench.files.text import PathLike
from workbench.ledger.calls import Arguments, StoredCall, recorded
from workbench.ledger.ledger import Ledger, LedgerLike, Run
from workbench.llm.model import ModelLike, resolve_model


def _store(arguments: Arguments, found: Diagnosis) -> Arguments:
    """The symptoms as they were read, with secrets masked, and never the log itself."""
    symptoms = TypeAdapter(Symptoms).dump_python(read_symptoms(arguments["symptoms"]), mode="json")
    places = {
        name: str(Path(arguments[name]).expanduser().absolute())
        for name in ("repo", "coverage")
        if arguments.get(name)
    }
    return arguments | places | {"symptoms": symptoms}


def _reopen(call: StoredCall) -> Any:
    call.convert("symptoms", Symptoms)
    call.require_paths("repo", "Its repository is")
    call.require_paths("coverage", "Its coverage file is")
    return call.again()


@recorded(free=["symptoms"], store=_store, reopen=_reopen)
def diagnose(
    symptoms: SymptomsLike | Symptoms,
    repo: PathLike | None = None,
    depth: str = "standard",
    max_hypotheses: int | None = None,
    *,
    coverage: PathLike | None = None,
    model: ModelLike = None,
    fallback: bool = True,
    ledger: LedgerLike = None,
    run: str | None = None,
) -> Diagnosis:
    """Rank the likely root causes of a failure, each with the check that would settle it.

    Fault localisation from stack frames, data flow, BM25 over identifiers and, with `coverage`,
    Ochiai's score (Abreu, Zoeteweij and van Gemund, 2007).

    Parameters
    ----------
    symptoms : exception, str or path
        An exception, text, or the path of a log or a failed notebook.
    repo : path, optional
        The folder of the code, which is read and never run.
    depth : {"quick", "standard", "deep"}
        How many hypotheses, and how long their plans.
    max_hypotheses : int, optional
        Lowers the depth's number.
    coverage : path, optional
        A coverage.py file with a context for each test.
    model : str or Model, optional
        A language model to propose.
    fallback : bool
        If False, a model that fails raises, and the heuristic does not take over.
    ledger, run : optional
        Where to record. A named `run` is resumed at its latest round, and so is any run on this
        failure that you have worked on. A cause that you ruled out does not lead again.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> found = diagnose("KeyError: 'price'", model="heuristic")
    >>> found.classification.signature
    "KeyError: 'price'"
    """
    require_choice("depth", depth, DEPTHS)
    most = DEPTHS[depth].most
    if max_hypotheses is not None:
        most = min(most, require_count("max_hypotheses", max_hypotheses, 1))
    chosen, book = resolve_model(model) or "heuristic", Ledger.open(ledger)
    case = FailureCase(read_symptoms(symptoms), repo, read_spectrum(coverage) if coverage else None)
    parameters = {
        "symptoms": content_id(case.symptoms.text),
        "depth": depth,
        "max_hypotheses": most,
    }
    started = _in_progress(book, case, parameters) if run is None else None
    started = started or book.start("debugging", parameters, run)
    return Diagnosis(started, case, Options(depth, most, chosen, fallback)).as_left()


def _in_progress(ledger: Ledger, case: FailureCase, parameters: dict[str, Any]) -> Run | None:
    """The latest run that a person has worked on, for this failure and with these arguments."""
    for name in runs_in_progress(ledger, symptom_evidence(case)):
        with suppress(LedgerError):  # it has other arguments
            return ledger.start("debugging", parameters, name, free=["symptoms"])
    return None
