"""`reopen` and `list_runs`: what a ledger holds, ready to go on with."""

import importlib
import inspect
import textwrap
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from workbench.benches import BENCHES, load
from workbench.core.budget import Budget
from workbench.core.errors import InputError, RefusedError, require_choice
from workbench.core.records import (
    BudgetSet,
    Call,
    Decision,
    Evidence,
    Experiment,
    Judgement,
    Proposal,
    Status,
    Verdict,
    content_id,
)
from workbench.ledger import migrations
from workbench.ledger.arguments import arguments_of, how_to_give, needs, restored
from workbench.ledger.calls import Entry, replay
from workbench.ledger.contents import AbsentError
from workbench.ledger.identity import data_name
from workbench.ledger.ledger import Ledger, LedgerLike, Run, when
from workbench.ledger.values import TYPE

if TYPE_CHECKING:
    import pandas as pd

    from workbench.core.environment import Environment

WIDGETS = {"board": "Board", "editor": "GraphEditor"}
_NAMES_OF_DATA = ("frame", "table", "data")
_DATA_CHARACTERS = 60


def reopen(ledger: LedgerLike, run: str | None = None, **given: Any) -> Any:
    """Bring a run back as the result that its bench returned, ready to test, refine and go on.

    Parameters
    ----------
    ledger : path or Ledger
        It must exist.
    run : str, optional
        A name that `list_runs` shows. It can be left out if the ledger holds one bench's run.
    **given
        What a ledger cannot hold, under the name that the entry point has for it: `system=` for
        further experiments on a rig, `repo=` or a large table that has moved, and `model=`.

    Returns
    -------
    Inquiry
        The same type as the entry point returned, with every verdict and decision made since.

    Examples
    --------
    >>> import workbench as wb
    >>> ledger = wb.Ledger()
    >>> first = wb.investigate(wb.envs.CausalWorld(3), ledger=ledger, run="first")
    >>> _ = first.perform(wb.envs.observe(20))
    >>> wb.reopen(ledger, run="first").spent.samples
    20
    """
    book = Ledger.existing(ledger)
    found = book.run(_only_run(book) if run is None else run)
    bench = found.started.bench
    if bench in WIDGETS:
        raise InputError(
            f"{found.name!r} is the state of a widget. Open it as "
            f"widgets.{WIDGETS[bench]}(ledger=..., name={found.name!r})."
        )
    if bench not in BENCHES:
        raise InputError(
            f"{found.name!r} is a run of {bench!r}, which is not a bench of this workbench. Read "
            "it with Ledger.hypotheses or Ledger.frame."
        )
    if _experiments(found):
        return _investigation(found, given)
    entry = entry_of(found)
    if entry is None:
        raise InputError(f"{found.name!r} was made by a newer workbench. Upgrade to reopen it.")
    given = {entry.data if name in _NAMES_OF_DATA else name: v for name, v in given.items()}
    return replay(entry, found, given)


def list_runs(ledger: LedgerLike) -> "pd.DataFrame":
    """What a ledger holds. `workbench runs FILE` prints this.

    Parameters
    ----------
    ledger : path or Ledger
        It must exist.

    Returns
    -------
    DataFrame
        A row for each run, oldest first: its bench, its data, when it was begun, how many
        experiments and hypotheses it has, their verdicts, and how many a person accepted or
        rejected.

    Examples
    --------
    >>> ledger = Ledger()
    >>> _ = ledger.start("tables", {}, "first")
    >>> list_runs(ledger)[["run", "bench", "hypotheses"]].to_dict("records")
    [{'run': 'first', 'bench': 'tables', 'hypotheses': 0}]
    """
    import pandas as pd

    book, rows = Ledger.existing(ledger), []
    for name, started in book.runs().items():
        run = book.run(name)
        keys = proposed(run)
        judged = verdicts_in(run, keys)
        verdicts = Counter(judged[k].review.verdict if k in judged else "untested" for k in keys)
        statuses = Counter(event.status for event in book.latest(Decision, keys).values())
        tally = ", ".join(f"{verdicts[each]} {each}" for each in Verdict if verdicts[each])
        counts = (len(run.read(Experiment)), len(keys))
        decided = (statuses[Status.ACCEPTED], statuses[Status.REJECTED])
        rows.append(
            (name, started.bench, data_of(run), when(str(run.begun)), *counts, tally, *decided)
        )
    columns = "run bench data begun experiments hypotheses verdicts accepted rejected"
    return pd.DataFrame(rows, columns=columns.split())


def proposed(run: Run) -> dict[str, Any]:
    """The ids of a run's hypotheses. Each maps to its stored form if only its bench has that."""
    own: dict[str, Any] = dict.fromkeys(event.hypothesis for event in run.read(Proposal))
    if run.started.bench == "threads":  # its job may write no proposal
        from workbench.threads.claim import ThreadSuggestion

        suggested = run.ledger.read(ThreadSuggestion, run.name)
        own |= {record.hypothesis.id: record.hypothesis for record in suggested}
    return own


def verdicts_in(run: Run, keys: Iterable[str]) -> dict[str, Judgement]:
    """The verdicts that hold in a run. What a person observed, or a widget shows, holds in any."""
    anywhere = run.started.bench in ("debugging", *WIDGETS)
    return run.ledger.latest(Judgement, keys, None if anywhere else run)


def entry_of(run: Run) -> Entry | None:
    """The entry point that made a run. Its name comes from a file, so only an export is found."""
    call = run.last(Call)
    name = call.entry if call else migrations.entry_without_call(run)
    entry = getattr(getattr(importlib.import_module("workbench"), name, None), "entry", None)
    return entry if isinstance(entry, Entry) else None


def result_type(run: Run) -> Any:
    """The class that tells what a run's result can do, without reopening it. None for a widget."""
    bench = BENCHES.get(run.started.bench)
    if bench is None:
        return None
    if _experiments(run):
        return load(bench.investigation)
    entry = entry_of(run)
    returned = entry and inspect.signature(entry.function).return_annotation
    return returned if hasattr(returned, "claim_type") else load(bench.result)


def data_of(run: Run) -> str:
    """A run's data in a few words: a file, a table's size and columns, a system, or a failure."""
    if named := run.identity.data or ", ".join(Path(file).name for file in run.files):
        return named
    call, settings = run.last(Call), run.started.parameters
    if _experiments(run):
        return call.entry if call else "your own system"
    stored = next(iter(call.arguments.values()), None) if call else None
    if isinstance(stored, dict) and stored[TYPE] == "file":
        return Path(stored["path"]).name
    if isinstance(stored, dict) and stored[TYPE] == "table":
        with suppress(AbsentError):
            return data_name(restored(run, stored))
    members = run.ledger.hypotheses(list(proposed(run))[-1:])
    cited = run.ledger.get(Evidence, (key for member in members for key in member.citations))
    own = (item for item in cited.values() if item.kind in ("symptoms", "table"))
    words = "; ".join(item.details.get("signature", item.summary) for item in own)
    words = words or settings.get("direction", "")
    return textwrap.shorten(words, _DATA_CHARACTERS, placeholder="…")


def _experiments(run: Run) -> bool:
    bench = BENCHES.get(run.started.bench)
    return bool(bench and bench.investigation and "budget" in run.started.parameters)


def _only_run(ledger: Ledger) -> str:
    names = [name for name, started in ledger.runs().items() if started.bench not in WIDGETS]
    if len(names) != 1:
        listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
        raise InputError(f"Give run=. {ledger.label} holds: {listed or 'no run of a bench'}.")
    return names[0]


def _investigation(run: Run, given: dict[str, Any]) -> Any:
    from workbench.discovery import investigate

    for name in given:
        require_choice("argument", name, ("system", "world", "rig"))
    settings = run.started.parameters
    system = next((value for value in given.values() if value is not None), None) or _world(run)
    if system is not None:
        return investigate(system, seed=settings["scientist_seed"], ledger=run.ledger, run=run.name)
    why = "A ledger cannot hold the rig."

    def refuse(*_: Any) -> NoReturn:
        raise RefusedError(str(needs(run, "system", why)))

    system = load(BENCHES[run.started.bench].stand_in)(run, refuse)
    system.budget = _budget(run)
    found = investigate(system, seed=settings["scientist_seed"], run=run)
    found.caveats.append(f"Further experiments need its rig. {how_to_give(run, 'system')}")
    return found


def _budget(run: Run) -> Budget:
    changed = run.last(BudgetSet)
    return Budget(**(changed.budget if changed else run.started.parameters["budget"]))


def _world(run: Run) -> "Environment[Any] | None":
    """A simulated world, made again from its arguments, if it comes out the same."""
    from workbench import envs
    from workbench.core.environment import Environment

    call = run.last(Call)
    make = getattr(envs, call.entry, None) if call else None
    if not (inspect.isclass(make) and issubclass(make, Environment)):
        return None
    with suppress(InputError):  # an argument was a function, or a file that has moved
        world: Environment[Any] = make(**arguments_of(run, {}))
        identity, settings = world.identity(), run.started.parameters
        if content_id(identity) == content_id({name: settings.get(name) for name in identity}):
            world.budget = _budget(run)
            return world
    return None
