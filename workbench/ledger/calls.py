"""`@recorded`: gives the run of an entry point its identity, and stores the call that made it.

Every argument that an entry point has, or gains, is covered:

- A named run is resumed only with the same data and arguments. Others are refused.
- A verdict holds only in runs with the identity under which it was reached.
- `replay` brings a run back from its `StoredCall`, and `revise` makes that call with changes.
"""

import functools
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar, get_args

from pydantic import TypeAdapter

from workbench.core.errors import InputError, LedgerError, require_choice
from workbench.core.records import Call, Identity, Proposal
from workbench.ledger import migrations
from workbench.ledger.arguments import arguments_of, is_file, is_same_table, needs, record_call
from workbench.ledger.identity import changed_fields, data_name, differences, digest, digests
from workbench.ledger.ledger import Ledger, Run
from workbench.ledger.starting import STARTING

P = ParamSpec("P")
ResultT = TypeVar("ResultT")
Arguments: TypeAlias = dict[str, Any]
Purpose: TypeAlias = Literal["call", "replay", "revise"]
_NO_PART_OF_A_RESULT = ("ledger", "run", "workers", "scheduler", "cache", "replace")


@dataclass(frozen=True)
class StoredCall:
    """The call that made a run, as it is reopened. `given` are the arguments that the user gave."""

    entry: "Entry"
    run: Run
    arguments: Arguments
    given: Arguments

    def again(self) -> Any:
        """Call the entry point, so that it resumes the run."""
        arguments = self.arguments | {"ledger": self.run.ledger, "run": self.run.name}
        unchanged = not self.given.keys() - {"model"}
        return _Attempt(self.entry, arguments, "replay", trusted=unchanged).make()

    def convert(self, name: str, kind: type) -> None:
        """Give a stored argument its type back."""
        if name not in self.given and self.arguments.get(name):
            self.arguments[name] = TypeAdapter(kind).validate_python(self.arguments[name])

    def require_paths(self, name: str, gone: str) -> None:
        """Ask for an argument that names paths, if one has moved. `gone` begins the reason."""
        stored = None if name in self.given else self.arguments.get(name)
        for path in stored if isinstance(stored, list) else [stored]:
            if isinstance(path, str) and not os.path.exists(path):
                raise needs(self.run, name, f"{gone} no longer at {path}.")


@dataclass(frozen=True)
class Entry:
    """An entry point, with the options that `recorded` explains."""

    function: Callable[..., Any]
    free: Collection[str]
    grows: bool
    afresh: bool
    store: Callable[[Arguments, Any], Arguments | None] | None
    reopen: Callable[[StoredCall], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, since the function's own name now leads to its wrapper."""
        return resolve_name, (f"{self.function.__module__}:{self.function.__name__}.entry",)

    @property
    def bench(self) -> str:
        return self.function.__module__.removeprefix("workbench.").partition(".")[0]

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @property
    def defaults(self) -> Arguments:
        return {name: p.default for name, p in self.parameters.items() if p.default is not p.empty}

    @property
    def data(self) -> str:
        """The name of the first parameter, which takes the data."""
        return next(iter(self.parameters))

    @property
    def settings(self) -> Any:
        """The dataclass that its `settings=` takes, if any. That is stored as its fields."""
        declared = getattr(self.parameters.get("settings"), "annotation", None)
        return next(filter(is_dataclass, get_args(declared)), None)

    def digests(self, arguments: Arguments) -> dict[str, str]:
        left_out = {*_NO_PART_OF_A_RESULT, *self.free, *([self.data] if self.grows else [])}
        counted = {name: value for name, value in arguments.items() if name not in left_out}
        return digests(_with_model_name(counted), self.defaults)


def recorded(
    *,
    free: Collection[str] = (),
    grows: bool = False,
    afresh: bool = False,
    store: Callable[[Arguments, Any], Arguments | None] | None = None,
    reopen: Callable[[StoredCall], Any] = StoredCall.again,
) -> Callable[[Callable[P, ResultT]], Callable[P, ResultT]]:
    """Mark an entry point. It takes its data first, takes `ledger=`, and calls `Ledger.start`.

    `wb.reopen` finds it under its own name, as an export of `workbench`.

    Parameters
    ----------
    free : collection of str
        Arguments that are no part of the identity, because the bench compares them itself.
    grows : bool
        Whether later calls add their data to the run's. The bench then keeps the data, and names
        it with `Run.learnt_from`. A call without data resumes with the stored arguments.
    afresh : bool
        Whether each call does all its work anew and reaches no verdict, so needs no identity.
    store : function, optional
        Of the arguments and the result: what to store in their place, or None for nothing.
    reopen : function, optional
        Of the `StoredCall`: the run's result. By default the call is made again.
    """

    def decorate(function: Callable[P, ResultT]) -> Callable[P, ResultT]:
        entry = Entry(function, free, grows, afresh, store, reopen)

        @functools.wraps(function)
        def call(*positional: P.args, **named: P.kwargs) -> ResultT:
            try:
                bound = inspect.signature(function).bind(*positional, **named)
            except TypeError:
                return function(*positional, **named)  # which raises in Python's own words
            result: ResultT = _call(entry, by_name(bound))
            return result

        call.__dict__["entry"] = entry
        return call

    return decorate


def replay(entry: Entry, run: Run, given: Arguments) -> Any:
    """The result of the call that made `run`, also from a read-only file."""
    with run.ledger.reading() as ledger:
        run = ledger.run(run.name)
        return entry.reopen(StoredCall(entry, run, _stored_arguments(entry, run, given), given))


def revise(run: Run, **changes: Any) -> Any:
    """Make the call behind `run` again, with changes. It becomes what `wb.reopen` brings back."""
    entry = run.entry
    if entry is None:
        raise InputError(f"No entry point made the run {run.name!r}, so it cannot be revised.")
    arguments = run.arguments | _rereadable(changes) | {"ledger": run.ledger, "run": run.name}
    result = _Attempt(entry, arguments, "revise").make()
    result.run.begun = run.begun  # to go on with a run in hand is not to resume it
    return result


def record_world(run: Run, world: Any) -> None:
    """Store how one of the workbench's own systems was made."""
    kind = type(world)
    if kind.__module__.startswith("workbench.envs."):
        positional, named = world.made_with
        arguments = by_name(inspect.signature(kind.__init__).bind(None, *positional, **named))
        kept = {name: value for name, value in arguments.items() if name not in ("self", "budget")}
        record_call(run, kind.__name__, kept)


def record_options(run: Run, options: Arguments, *, finished: bool) -> None:
    """Store a scientist's options. A `finished` run would ignore other ones, so it refuses them.

    They are no part of a verdict's key, since the reviewer sees only the experiments.
    """
    given, known = digests(_with_model_name(options), {}), run.last(Identity)
    if known and finished:
        _require_same({}, run, known.arguments, given)
    elif not finished and (known is None or known.arguments != given):
        run.write(Identity(key="", arguments=given))


def by_name(bound: inspect.BoundArguments) -> Arguments:
    arguments = dict(bound.arguments)
    for name, parameter in bound.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= arguments.pop(name, {})
    return arguments


def _stored_arguments(entry: Entry, run: Run, given: Arguments) -> Arguments:
    """The arguments that made a run. Those `given` must be the same, where the run has them."""
    if not any(p.kind is p.VAR_KEYWORD for p in entry.parameters.values()):
        for name in given:
            require_choice("argument", name, entry.parameters)
    if run.last(Call) is None:
        return migrations.arguments_without_call(run, given)
    if entry.afresh and entry.data in given:  # its data may have grown since
        return dict(given)
    arguments = arguments_of(run, given)
    if entry.settings and isinstance(arguments.get("settings"), dict):
        arguments["settings"] = entry.settings(**arguments["settings"])
    # `arguments_of` has compared the data, which may come back in another form.
    compared = {
        name: value
        for name, value in _with_paths(entry, given).items()
        if name not in (entry.data, "model") and not _is_folder(value)
    }
    for identity in _identities(entry, run)[-1:]:
        held = {name: text for name, text in identity.arguments.items() if name in compared}
        _require_same(entry.defaults, run, held, entry.digests(compared))
    return arguments


def _call(entry: Entry, arguments: Arguments) -> Any:
    arguments = _rereadable(arguments)
    data = arguments.get(entry.data)
    _refuse_own_ledger(data, arguments.get("ledger"))
    if entry.grows and data is None and arguments.get("run") is not None:
        run = Ledger.existing(arguments.pop("ledger", None)).run(arguments.pop("run"))
        return replay(entry, run, {n: v for n, v in arguments.items() if n != entry.data})
    return _Attempt(entry, arguments, "call").make()


@dataclass
class _Attempt:
    """One call of an entry point. `Ledger.start` hands it the run, to be given its identity."""

    entry: Entry
    arguments: Arguments
    purpose: Purpose
    trusted: bool = False
    """Whether these are the run's own arguments, so that its parameters need no comparing."""
    run: Run | None = None
    _known: list[Identity] = field(default_factory=list)

    def make(self) -> Any:
        token = STARTING.set(self)
        try:
            result = self.entry.function(**self.arguments)
        finally:
            STARTING.reset(token)
        if self.run and self.purpose != "replay" and self._moves_on(self.run):
            try:
                self._record(self.run, result)
            except LedgerError:
                if not self.run.ledger.read_only:  # from which a run may still be resumed
                    raise
        return result

    def awaits(self, bench: str) -> bool:
        return self.run is None and bench == self.entry.bench

    def identified(self, run: Run) -> Run:
        entry, self._known = self.entry, _identities(self.entry, run)
        once = {"ledger", "run", "replace", entry.data}
        self.run = replace(
            run,
            held_as=self._identity(run),
            entry=entry,
            arguments={n: v for n, v in self.arguments.items() if entry.grows and n not in once},
        )
        identity = self.run.held_as
        if self.purpose == "call" and identity and identity.key and identity not in self._known:
            run.write(identity)  # now, since the work may be interrupted
        return self.run

    def _identity(self, run: Run) -> Identity | None:
        if self.purpose == "replay" or self.entry.afresh:
            return self._known[-1] if self._known else None
        arguments = _with_paths(self.entry, self.arguments)
        given = self.entry.digests(arguments)
        for identity in reversed(self._known):
            if not differences(identity.arguments, given):
                return identity
        data = self.entry.data
        changed = differences(self._known[-1].arguments, given) if self._known else []
        if changed == [data] and is_same_table(run, data, arguments.get(data)):
            return self._known[-1]
        if self.purpose == "call" and run.read(Proposal):  # a call that failed binds no later one
            if not self._known:
                return migrations.identity_without_record(given)
            _require_same(self.entry.defaults, run, self._known[-1].arguments, given)
        return Identity.of(given, data_name(arguments.get(self.entry.data)))

    def _moves_on(self, run: Run) -> bool:
        """To run an earlier cell again does not undo what later ones did."""
        return self.purpose == "revise" or not run.revised_since or run.last(Call) is None

    def _record(self, run: Run, result: Any) -> None:
        entry = self.entry
        stored: Arguments | None = {entry.data: None} | _with_paths(entry, self.arguments)
        if stored and entry.grows:
            stored = {n: v for n, v in stored.items() if n != "replace"} | {entry.data: None}
        if stored and entry.settings and stored.get("settings"):
            stored["settings"] = changed_fields(stored["settings"])
        if stored and entry.store:
            stored = entry.store(stored, result)
        with run.ledger.transaction():
            if run.held_as and [run.held_as] != self._known[-1:]:
                written = run.read(Identity)
                earlier = [] if written else self._known  # one that `migrations` worked out
                if [run.held_as] != written[-1:]:
                    run.write(*earlier, run.held_as)
            if stored is not None:
                record_call(run, entry.function.__name__, stored)


def _identities(entry: Entry, run: Run) -> list[Identity]:
    """Every identity that a run has had, the present one last."""
    if written := run.read(Identity):
        return written
    arguments = None if entry.store else migrations.arguments_without_identity(run)
    if arguments is None:
        return []
    return [migrations.identity_without_record(entry.digests(_with_paths(entry, arguments)))]


def _require_same(
    defaults: Arguments, run: Run, held: Mapping[str, str], given: Mapping[str, str]
) -> None:
    for name in differences(held, given):
        default = digest(defaults[name]) if name in defaults else "its default"
        old, new = held.get(name, default), given.get(name, default)
        raise LedgerError(
            f"The run {run.name!r} was started with {name}={old}, not {new}. Resume it with the "
            "same data and settings, or choose another name."
        )


def _with_model_name(arguments: Arguments) -> Arguments:
    """A model's key, limits and count of calls are no part of a result."""
    return {n: getattr(v, "name", v) if n == "model" else v for n, v in arguments.items()}


def _rereadable(arguments: Arguments) -> Arguments:
    return {n: list(v) if isinstance(v, Iterator) else v for n, v in arguments.items()}


def _with_paths(entry: Entry, arguments: Arguments) -> Arguments:
    """Text that names a file, as a path. Elsewhere the same word may be a column or a label."""

    def names_a_file(name: str, text: str) -> bool:
        declared = str(entry.parameters[name].annotation) if name in entry.parameters else "Any"
        takes_paths = name == entry.data or "PathLike" in declared
        return (takes_paths or ("Any" in declared and "." in text)) and is_file(text)

    return {
        name: Path(value) if isinstance(value, str) and names_a_file(name, value) else value
        for name, value in arguments.items()
    }


def _is_folder(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isdir(os.path.expanduser(value))


def _refuse_own_ledger(data: Any, ledger: Any) -> None:
    """To read a ledger as a file would drop this process's locks on it."""
    path = getattr(ledger, "path", ledger)
    if (
        is_file(data)
        and is_file(path)
        and Path(data).expanduser().samefile(Path(path).expanduser())
    ):
        raise InputError(f"{data} is a ledger, not data. To go on with its work, use wb.reopen.")
