"""The one ledger: an append-only record of runs, evidence, hypotheses and what became of them."""

import copy
import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from pydantic import ValidationError

from workbench.core.errors import InputError, LedgerError, require_choice, unknown
from workbench.core.hypothesis import Hypothesis, StoredHypothesis, restore
from workbench.core.records import (
    AS_STORED,
    Audit,
    Call,
    Decision,
    Event,
    Evidence,
    Experiment,
    Fact,
    Identity,
    Judgement,
    Proposal,
    Record,
    RunStarted,
    Status,
    explain,
    plain,
)
from workbench.ledger.contents import Contents
from workbench.ledger.database import DATA, HYPOTHESIS, Database, Scope
from workbench.ledger.starting import STARTING, free_name, require_same

if TYPE_CHECKING:
    import pandas as pd

LedgerLike: TypeAlias = "Ledger | str | os.PathLike[str] | None"
RecordT = TypeVar("RecordT", bound=Record)
FactT = TypeVar("FactT", bound=Fact)
EventT = TypeVar("EventT", bound=Event)
_STANDARD = (
    RunStarted,
    Experiment,
    Evidence,
    StoredHypothesis,
    Proposal,
    Judgement,
    Decision,
    Audit,
)
_ENCODER = json.JSONEncoder(default=plain)

FILES = "$files"
"""Among a run's parameters, the files that it read, for a job that may write no call."""


class Ledger:
    """An append-only SQLite file. Each write is committed at once.

    Parameters
    ----------
    path : path, optional
        The file, which is made if need be. Without one the ledger is in memory.

    Examples
    --------
    >>> ledger = Ledger()
    >>> ledger.start("example", {"seed": 1}).name
    'example-1'
    >>> ledger.runs()["example-1"].parameters
    {'seed': 1}
    """

    def __init__(self, path: "str | os.PathLike[str] | None" = None) -> None:
        self.path = Path(path).expanduser().absolute() if path else None
        self._database = Database(self.path)
        self.contents = Contents(self._database, self.path)

    @classmethod
    def open(cls, ledger: LedgerLike) -> "Ledger":
        """Resolve an entry point's `ledger=` argument."""
        if isinstance(ledger, Ledger):
            return ledger
        if ledger is not None and not isinstance(ledger, str | os.PathLike):
            raise InputError(f"ledger must be a path or a Ledger, not {ledger!r}.")
        return cls(ledger)

    @classmethod
    def existing(cls, ledger: LedgerLike) -> "Ledger":
        """Open a ledger to read it. A misspelt path must not make an empty one."""
        named = isinstance(ledger, str | os.PathLike)
        if not ledger or (named and not os.path.exists(os.path.expanduser(str(ledger)))):
            raise InputError(f"There is no ledger at {str(ledger)!r}. Check the path.")
        return cls.open(ledger)

    @property
    def read_only(self) -> bool:
        return self._database.read_only

    @contextmanager
    def reading(self) -> Iterator["Ledger"]:
        """This ledger or, if its file is read-only, a copy that takes writes within this block.

        A result can then be computed again, although that writes. What a person does afterwards
        is refused, as it would be by the file.
        """
        if not self.read_only:
            yield self
            return
        scratch = copy.copy(self)
        scratch._database = self._database.scratch_copy()
        scratch.contents = Contents(scratch._database, self.path)
        try:
            yield scratch
        finally:
            scratch._database.freeze()

    def __repr__(self) -> str:
        return f"<Ledger {self.path.name if self.path else 'in memory'}>"

    def close(self) -> None:
        self._database.close()

    def transaction(self) -> AbstractContextManager[None]:
        """Make several writes stand or fall together."""
        return self._database.transaction()

    def writing_only(self, *kinds: type[Record]) -> AbstractContextManager[None]:
        """Within this block, SQLite itself denies a write of any other kind of record."""
        return self._database.writing_only([kind.ledger_table for kind in kinds])

    def start(
        self,
        bench: str,
        parameters: dict[str, Any],
        name: str | None = None,
        *,
        free: Collection[str] = (),
    ) -> "Run":
        """Begin a run, or resume the one of that name.

        Parameters
        ----------
        bench : str
            The folder of the bench, or the name of the widget.
        parameters : dict
            What a resumed run must find unchanged.
        name : str, optional
            By default the bench's name with a number that is not taken.
        free : collection of str
            The parameters that may differ on resuming.

        Returns
        -------
        Run
        """
        entry = STARTING.get()
        if entry is not None and not entry.awaits(bench):
            entry = None
        started = RunStarted(bench=bench, parameters=parameters)

        def resumed() -> Run | None:
            if not name or not self._knows(name):
                return None
            run = self.run(name)
            if not (entry and entry.trusted):
                require_same(name, run.started, started, (*free, FILES))
            return run

        run = resumed()  # needs no write, so a read-only file opens
        if run is None:
            with self.transaction():
                run = resumed()
                if run is None:
                    run = Run(self, name or free_name(bench, self._knows))
                    run.write(started)
        identified: Run = entry.identified(run) if entry else run
        return identified

    def run(self, name: str) -> "Run":
        """The run of that name, to go on with. An unknown name raises an `InputError`."""
        rows = self._database.rows(RunStarted.ledger_table, str(name))
        if not rows:
            raise InputError(f"{unknown('run', name, self.runs())} The ledger is {self.label}.")
        return Run(self, name, rows[0][3])

    def runs(self) -> dict[str, RunStarted]:
        """How every run was started, by name, oldest first. For one run, use `run`."""
        return {
            row[1]: self._started(row[-1])
            for row in self._database.rows(RunStarted.ledger_table, None)
        }

    def names(
        self, bench: str | None = None, but: Collection[str] = (), most: int = -1
    ) -> list[str]:
        """The names of the `most` latest runs, of one `bench` or of all `but` some."""
        starts = [f'{{"bench": {json.dumps(name)},' for name in ([bench] if bench else but)]
        tests = [f"instr(body, ?) {'=' if bench else '!='} 1" for _ in starts] or ["1"]
        sql = f"SELECT run FROM runs WHERE {' AND '.join(tests)} ORDER BY position DESC LIMIT ?"
        found = self._database.query(sql, [*starts, most]) if self._database.has("runs") else []
        return [name for (name,) in found]

    @property
    def label(self) -> str:
        return self._database.label

    def write(self, records: Iterable[Record], run: str | None = None) -> None:
        """Append records in one transaction. Events need the name of their run."""
        created = datetime.now(UTC).isoformat(timespec="milliseconds")
        ready: set[str] = set()
        with self.transaction():
            for record in records:
                if not isinstance(record, Fact | Event):
                    raise LedgerError(f"A {type(record).__name__} is not a ledger record.")
                if record.ledger_table not in ready:
                    self._database.create(record.ledger_table)
                    ready.add(record.ledger_table)
                body = _ENCODER.encode(record.model_dump())
                self._parse(type(record), body)  # what could not be read back is never written
                fact_id = record.id if isinstance(record, Fact) else None
                self._database.insert(record.ledger_table, fact_id, run, created, body)

    def read(self, kind: type[RecordT], run: str | None = None, skip: int = 0) -> list[RecordT]:
        """Records of one kind, oldest first. A fact belongs to the run that first wrote it."""
        return [
            self._parse(kind, row[-1]) for row in self._database.rows(kind.ledger_table, run, skip)
        ]

    def get(self, kind: type[FactT], ids: Iterable[str]) -> dict[str, FactT]:
        """Facts by id, in the order asked for. An id that is not there is left out."""
        if not self._database.has(kind.ledger_table):
            return {}
        sql = f'SELECT body FROM "{kind.ledger_table}" WHERE id = ?'
        found = ((key, self._database.query(sql, [key])) for key in dict.fromkeys(ids))
        return {key: self._parse(kind, rows[0][0]) for key, rows in found if rows}

    def hypotheses(
        self, ids: Iterable[str] | None = None, *, judged_as: "Run | str | None" = None
    ) -> list[Hypothesis[Any]]:
        """Hypotheses, each with its latest verdict and the latest decision on it.

        Parameters
        ----------
        ids : iterable of str, optional
            Which ones; by default, all.
        judged_as : Run or str, optional
            Verdicts reached with other data or arguments than this run's are passed over.

        Returns
        -------
        list of Hypothesis
        """
        stored = (
            {record.id: record for record in self.read(StoredHypothesis)}
            if ids is None
            else self.get(StoredHypothesis, ids)
        )
        verdicts = self.latest(Judgement, stored, judged_as)
        decisions = self.latest(Decision, stored)
        return [
            restore(
                record,
                verdicts[key].review if key in verdicts else None,
                decisions[key].status if key in decisions else Status.PENDING,
            )
            for key, record in stored.items()
        ]

    def latest(
        self, kind: type[EventT], ids: Iterable[str], like: "Run | str | None" = None
    ) -> dict[str, EventT]:
        """Each hypothesis's last verdict or decision, among those with the identity of `like`."""
        scope = None
        if like is not None:
            run = like if isinstance(like, Run) else Run(self, like)
            key = run.identity.key
            # A graph's parameters hold none of its arguments, so they cannot vouch for a verdict
            # that has no key. Those of the other benches do.
            scope = Scope(run.name, key, keyless=not key or run.started.bench != "causal")
        rows = self._database.latest(kind.ledger_table, ids, scope)
        return {key: self._parse(kind, row[-1]) for key, row in rows.items()}

    def having(self, kind: type[Event], names: Iterable[str]) -> list[str]:
        """Those of the named runs that hold a record of this kind."""
        if not self._database.has(kind.ledger_table):
            return []
        held = f'SELECT 1 FROM "{kind.ledger_table}" WHERE run = value'
        sql = f"SELECT value FROM json_each(?) WHERE EXISTS ({held})"
        return [name for (name,) in self._database.query(sql, [json.dumps(list(names))])]

    def proposed_in(self, hypothesis: str) -> list[str]:
        """The runs behind a hypothesis's last 200 proposals, the latest first."""
        return self._database.runs_with(Proposal.ledger_table, HYPOTHESIS, hypothesis)

    def runs_on(self, data: str) -> list[str]:
        """The runs behind the last 200 calls on this `data`, the latest first."""
        return self._database.runs_with(Call.ledger_table, DATA, data)

    def tables(self) -> list[str]:
        """The names that `frame` takes."""
        return sorted({*self._database.tables(), *(kind.ledger_table for kind in _STANDARD)})

    def frame(self, table: str, run: str | None = None) -> "pd.DataFrame":
        """Any kind of record as a DataFrame, with nested fields spread into dotted columns."""
        import pandas as pd

        require_choice("table", table, self.tables())
        rows = self._database.rows(table, run)
        keys = pd.DataFrame([row[:-1] for row in rows], columns=["id", "run", "seq", "created"])
        bodies = pd.json_normalize([json.loads(row[-1]) for row in rows], max_level=1)
        if rows:
            keys = keys.dropna(axis="columns", how="all")
        return pd.concat(
            [keys.rename(columns={name: f"{name}_key" for name in bodies}), bodies], axis=1
        )

    def merge(self, other: LedgerLike, prefix: str = "") -> None:
        """Copy another ledger in, with `prefix` before its runs' names. A repeat adds nothing."""
        source = Ledger.existing(other)
        with self.transaction():
            self.contents.copy(source.contents)
            self._database.merge(source._database, prefix)

    def _knows(self, name: str) -> bool:
        return bool(self._database.rows(RunStarted.ledger_table, name))

    def _started(self, body: str) -> RunStarted:
        started = self._parse(RunStarted, body)
        started.parameters.pop(FILES, None)
        return started

    def _parse(self, kind: type[RecordT], body: str) -> RecordT:
        try:
            return kind.model_validate(json.loads(body), context=AS_STORED)
        except (ValueError, RecursionError) as error:
            why = explain(error) if isinstance(error, ValidationError) else str(error)
            raise LedgerError(
                f"A record of {kind.ledger_table} for {self._database.label} is not valid: {why}."
            ) from error


@dataclass(unsafe_hash=True)
class Run:
    """A named part of a ledger. If it was resumed, `begun` is when it was first started.

    The run of a result is `held_as` the identity that gave that result, even if the run has been
    revised since. It has its `entry` point and, if it can be revised, its `arguments`.
    """

    ledger: Ledger
    name: str
    begun: str | None = field(default=None, compare=False)
    held_as: Identity | None = field(default=None, compare=False, repr=False)
    entry: Any = field(default=None, compare=False, repr=False)
    arguments: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def identity(self) -> Identity:
        """The one that it is held as, or else its latest."""
        return self.held_as or self.last(Identity) or Identity(key="")

    @property
    def revised_since(self) -> bool:
        """Whether a later call gave the run other arguments, on the same data."""
        own, latest = self.identity, self.last(Identity)
        if latest is None or own.arguments == latest.arguments:
            return False
        return own.tables == latest.tables or not own.key

    def learnt_from(self, evidence: Iterable[str], data: str, *, changed: bool) -> None:
        """Make the data of a growing run part of its identity.

        `evidence` are the ids of all that it now holds, `data` names that for a list of runs, and
        `changed` is whether this call added or replaced any.
        """
        own, tables = self.identity, tuple(evidence)
        if changed or (own.key and own.tables != tables):
            self.held_as = Identity.of(own.arguments, data, tables)

    @property
    def started(self) -> RunStarted:
        return self.ledger._started(
            self.ledger._database.rows(RunStarted.ledger_table, self.name)[0][-1]
        )

    @property
    def files(self) -> list[str]:
        """The files that its job named; see `FILES`."""
        return list(self.read(RunStarted)[0].parameters.get(FILES, ()))

    def resumed(self, argument: str = "run") -> list[str]:
        """The notice that it was resumed, if it was. `argument` is what gave it its name."""
        if self.begun is None:
            return []
        where = self.ledger.path.name if self.ledger.path else self.ledger.label
        return [
            f"Resumed {self.name!r} from {where}, where it was begun on {when(self.begun)}. "
            f"To start afresh, give a new {argument}= or another ledger."
        ]

    def write(self, *records: Record) -> None:
        self.ledger.write([self._keyed(record) for record in records], self.name)

    def read(self, kind: type[EventT], skip: int = 0) -> list[EventT]:
        return self.ledger.read(kind, self.name, skip)

    def last(self, kind: type[EventT]) -> EventT | None:
        body = self.ledger._database.last(kind.ledger_table, self.name)
        return self.ledger._parse(kind, body) if body else None

    def audit(
        self,
        outcome: Literal["dropped", "repaired", "failed", "notice"],
        code: str,
        message: str,
        subject: Any = None,
    ) -> None:
        self.write(Audit(outcome=outcome, code=code, message=message, subject=subject or {}))

    def _keyed(self, record: Record) -> Record:
        if isinstance(record, Judgement) and not record.identity:
            return record.model_copy(update={"identity": self.identity.key})
        return record


def when(created: str) -> str:
    """A stored time, to the minute."""
    return f"{created[:10]} at {created[11:16]} UTC"
