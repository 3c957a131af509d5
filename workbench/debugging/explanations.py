"""The ways in which one suspect function could be at fault, each worded from its own code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from workbench.debugging.case import FailureCase
from workbench.debugging.claim import Category, Ease
from workbench.debugging.clues import ClueKind
from workbench.debugging.flow import bad_values, variables
from workbench.debugging.history import UNCOMMITTED
from workbench.debugging.ranking import Suspect
from workbench.debugging.repository import is_foreign, library_of
from workbench.debugging.source import MODULE

_BRANCH = re.compile(r"\s*(?:\} ?)?(?:if|elif|else if|while|for|except|switch)\b")
_RESULT = re.compile(r"\s*(?:return|yield)\b.*\w|.*[^=!<>]=[^=]")
_KEPT = re.compile(
    r"\s*(?:(?:global|nonlocal) (\w+)|((?:self|cls|this)\.\w+)"
    r"(?:\[.*\] ?=|\.(?:append|update|pop|add)\(| ?[-+]?=[^=])"
    r"|(\w*(?:cache|memo|registry)\w*)\[)",
    re.IGNORECASE,
)
_SHARED_DEFAULT = re.compile(r"(\w+)(?:: [\w\[\], ]+)? ?= ?(?:\[\]|\{\}|set\(\))[,)]")
_SURROUNDINGS = re.compile(
    r"os\.environ|getenv|process\.env|\bopen\(|sys\.(?:platform|version\w*)|getcwd|settings\.[A-Z_]+"
    r"|rcParams|\bconfig[.\[]|locale\."
)
_PYTHON_MODULE = re.compile(r"No module named '?([\w.]+)|from '([\w.]+)'|module '([\w.]+)' has no")


@dataclass(frozen=True)
class Explanation:
    category: Category
    cause: str
    plan: tuple[str, ...]
    confirms_if: str
    disproves_if: str
    line: int = 0
    ease: Ease = "medium"


def outside_cause(case: FailureCase) -> Explanation | None:
    """The cause that the error itself names, when that lies outside the code."""
    error, error_type = case.error, case.classification.error_type
    said = error.message.partition("\n")[0][:160]
    quoted = re.findall(r"""['"]([^'"]{1,160})['"]""", said)
    address = re.search(r"https?://[^\s'\")]+|\b[\w.-]{1,80}:\d{2,5}\b", said)
    thing = address[0] if address else quoted[-1] if quoted else ""
    named = thing or f"what “{said}” refers to"
    if not said:
        return None
    if error_type == "dependency":
        module = _PYTHON_MODULE.search(said)
        named = module[module.lastindex or 0] if module else named
        cause = f"{named} is missing where the failure ran, or is another version than expected."
        look = f"In the failing environment, list the installed version and place of {named}."
        plan = look, "Compare them with what the project requires, then install that and rerun."
        wrong, right = "absent, shadowed or of another version", "there, in the required version"
        return Explanation(
            "dependencies", cause, plan, f"It is {wrong}.", f"It is {right}.", ease="easy"
        )
    if error_type == "permission":
        cause = f"The failing process lacks the right to use {named}."
        look = f"Compare the process's user or credentials with the owner and rights of {named}."
        wrong, right = "Access is refused by hand too.", "The same user can do it by hand."
    elif error_type == "configuration" and re.search(
        r"FileNotFound|ENOENT|No such", error.signature
    ):
        cause = f"{named} is not where the failing process looks for it."
        look = f"Print the working folder and the absolute path of {named}, and list its parent."
        wrong, right = "It is missing, or in another folder.", "It is at that path."
    elif error_type == "configuration":
        cause = f"The setting {named} is missing or wrong where the failure ran."
        look = f"In the failing process, print whether {named} is set, and where it is read from."
        wrong, right = "It is unset, misspelt or from the wrong source.", "It is set as intended."
    elif error_type == "integration":
        cause = (
            f"The other side of the call is down, or is not as the code expects: {thing or said}."
        )
        look = f"From the failing machine, make the same request to {named} by hand."
        wrong, right = "It fails by hand in the same way.", "It succeeds by hand."
    else:
        return None
    plan = look, "Do the same where it works, and compare."
    return Explanation("environment", cause, plan, wrong, right, ease="easy")


def unread_frame(case: FailureCase) -> Explanation | None:
    """All that can be said when the trace lies wholly outside the code that was read."""
    frames = [frame for frame in case.error.frames if not is_foreign(frame)] or case.error.frames
    if not frames:
        return None
    last = frames[-1]
    where = f"{last.function or 'the code'} at line {last.line} of {last.path[-120:]}"
    values = ", ".join(variables(last.code)[:3]) or "its input"
    return Explanation(
        "data_flow",
        f"A wrong value of {values} reaches {where}, giving {case.error.signature}.",
        (f"Stop in {where}, and print {values}.", "Diagnose again with its folder as repo."),
        "The value is not what that line expects.",
        "The value is as intended.",
    )


class Explanations:
    """Iterates over a suspect's explanations, the best supported first."""

    def __init__(self, case: FailureCase, suspect: Suspect) -> None:
        self.case, self.suspect, self.unit = case, suspect, suspect.unit
        self.source = case.repository[self.unit.file]
        self.body = self.source.body(self.unit)
        self.name = self.unit.label
        self.place = next((p for p in reversed(case.places) if p.unit == self.unit), None)
        last = self.place is not None and self.place is case.places[-1]
        self.deepest = last and not case.error.cut_short
        lines = (c.line for c in suspect.clues if c.line and c.unit == self.unit)
        self.line = self.place.line if self.place else next(lines, 0)
        self.failure = case.error.type or "the failure"

    def __iter__(self) -> Iterator[Explanation]:
        error_type = self.case.classification.error_type
        flows = [self._data_flow, self._control_flow, self._state]
        if error_type == "state" or self._shared_default():
            flows = [self._state, self._data_flow, self._control_flow]
        elif not self.suspect.clue(ClueKind.ORIGIN) and (
            not self.line or self.source.quote(self.line).startswith(("raise", "throw", "if "))
        ):
            best = self._line(re.compile(".")) or 1
            if self.line or _BRANCH.match(self.source.code[best - 1]):
                flows = [self._control_flow, self._data_flow, self._state]
        change = self.suspect.clue(ClueKind.CHANGE)
        flows.insert(0 if change and change.strength >= 0.5 else 1, self._change)
        for make in (self._named_by_error, *flows, self._library, self._surroundings):
            yield from make()

    def other_copy(self) -> Explanation:
        file = self.unit.file
        ran = f" ({self.place.frame.path[-120:]})" if self.place and self.place.moved else ""
        return Explanation(
            "environment",
            f"The {file} that ran{ran} is not this one: it is an older, installed or cached copy.",
            (
                f"In the failing process, print the path that {file} was loaded from.",
                f"Compare {self.name} there with this one; reinstall, restart and rerun.",
            ),
            "The two copies differ, and the failure goes with a fresh one.",
            "The loaded code is the same as this.",
            ease="easy",
        )

    def _line(self, pattern: re.Pattern[str]) -> int:
        """The matching line nearest before the known one, or else the most like the report."""
        lines = [number for number, code in self.body if pattern.match(code)]
        if before := [number for number in lines if number <= self.line]:
            return before[-1]
        return max(
            lines[::-1],
            key=lambda n: self.case.search.match(self.source.code_at(n)),
            default=0,
        )

    def _stop(self, line: int, what: str) -> str:
        return f"Stop at {self.unit.file}:{line} in the failing run, and print {what}."

    def _values(self, line: int) -> str:
        return ", ".join(variables(self.source.code_at(line))[:3]) or "the inputs"

    def _named_by_error(self) -> Iterator[Explanation]:
        if not self.deepest:
            return
        if explanation := outside_cause(self.case):
            yield replace(explanation, line=self.line)
        elif self.case.classification.error_type == "build":
            yield Explanation(
                "control_flow" if "Syntax" in self.failure else "data_flow",
                f"Line {self.line} of {self.unit.file} does not compile as it is written: "
                f"{self.case.error.signature.partition(': ')[2]}.",
                (
                    f"Read line {self.line} and the one before it against the message.",
                    f"Check the declarations of {self._values(self.line)}; mend and build again.",
                ),
                "An edit there removes this error.",
                "The same line builds with another compiler, version or setting.",
                self.line,
                "easy",
            )

    def _data_flow(self) -> Iterator[Explanation]:
        origin = self.suspect.clue(ClueKind.ORIGIN)
        line = self.line or self._line(_RESULT) or self.unit.start
        values, problem = self._values(line), self.case.error.signature[:140] or self.failure
        empty = "NoneType" in problem
        wrong = "None" if empty else "wrong"
        if origin and not (self.deepest and origin.line == line):
            line, values = origin.line, origin.subject
            cause = (
                f"{self.name} supplies {'None for' if empty else 'a wrong'} {values} at line "
                f"{line}, which leads to {problem}."
            )
            look = self._stop(line, f"the value that becomes {values}")
            confirms = f"The value is already {wrong} there, though the inputs are sound."
        elif self.deepest and self.place:
            bad = bad_values(self.case.error, self.place, self.source)
            seen = "".join(f" ({k} is {v})" for k, v in self.place.frame.values if k in bad)
            values = ", ".join(bad) or values
            cause = f"{self.name} mishandles {values}{seen} at line {line}, giving {problem}."
            look = self._stop(line, f"the type and value of {values}")
            confirms = f"What {self.name} was given is legitimate, and this line cannot take it."
        else:
            verb = "passes on" if self.place else "computes"
            cause = f"{self.name} {verb} a wrong value from {values} at line {line}."
            look = self._stop(line, f"{values} and the line's result")
            confirms = f"The inputs of {self.name} are sound, and that value is not."
        plan = look, f"Work out by hand what {self.name} should give for those inputs."
        disproves = f"{self.name} does what it should, or its inputs are already wrong."
        ease: Ease = "easy" if self.line else "medium"
        yield Explanation("data_flow", cause, plan, confirms, disproves, line, ease)

    def _control_flow(self) -> Iterator[Explanation]:
        line = self._line(_BRANCH)
        if line:
            test = self.source.quote(line).rstrip(":{ ")
            cause = f"In {self.name}, “{test}” takes the wrong path for this input."
            look = self._stop(line, f"{self._values(line)}, and the path that is taken")
        else:
            line = self.line or self._line(_RESULT) or self.unit.start
            cause = f"{self.name} has no branch for this case, so it always reaches line {line}."
            look = self._stop(line, self._values(line))
        yield Explanation(
            "control_flow",
            cause,
            (look, "Do the same for an input that works, and compare the paths."),
            f"Forcing another path at line {line} removes {self.failure}.",
            f"Line {line} is not reached, or the path is the intended one.",
            line,
            "easy" if self.place else "medium",
        )

    def _shared_default(self) -> re.Match[str] | None:
        heading = self.source.code_at(self.unit.start)
        return _SHARED_DEFAULT.search(heading) if self.unit.name != MODULE else None

    def _state(self) -> Iterator[Explanation]:
        fresh = self.unit.short_name in ("__init__", "constructor")
        if default := self._shared_default():
            line, kept = self.unit.start, default[1]
            cause = f"The default for {kept} in {self.name} is shared between calls."
        elif self.deepest and self.place and self.case.classification.error_type == "state":
            line = self.line
            kept = ", ".join(bad_values(self.case.error, self.place, self.source)) or "its data"
            cause = (
                f"{self.name} uses {kept} at line {line} before it is set up, or after it changed."
            )
        elif self.unit.file in self.case.symptoms.cells and self.line:
            line, kept = self.line, self._values(self.line)
            cause = f"{self.name} sees a stale {kept}, left by cells that ran out of order."
        elif (line := self._line(_KEPT)) and not fresh:
            found = _KEPT.match(self.source.code[line - 1])
            kept = found[found.lastindex or 0] if found else ""
            cause = f"{self.name} leaves {kept} stale or shared at line {line}."
        else:
            return
        yield Explanation(
            "state",
            cause,
            (
                self._stop(line, f"{kept} on each pass"),
                "Run the failing step alone, in a fresh process.",
            ),
            f"{kept} is unset, or holds something from an earlier step.",
            f"{kept} is as intended on every pass.",
            line,
        )

    def _change(self) -> Iterator[Explanation]:
        if change := self.suspect.clue(ClueKind.CHANGE):
            before = "HEAD" if change.subject == UNCOMMITTED else f"{change.subject.split()[1]}^"
            yield Explanation(
                "recent_changes",
                f"{self.name} was broken at line {change.line} by {change.subject}.",
                (
                    f"Compare {self.unit.file} with its version at {before} (git diff).",
                    f"In a copy, restore {self.name} from {before} and rerun.",
                ),
                f"The earlier {self.name} does not give {self.failure}.",
                f"The earlier {self.name} fails in the same way.",
                change.line,
                "easy",
            )

    def _library(self) -> Iterator[Explanation]:
        frames = self.case.error.frames
        if not (self.deepest and self.place and self.place.frame in frames):
            return
        below = frames[frames.index(self.place.frame) + 1 :]
        if library := next(filter(None, map(library_of, below)), None):
            yield Explanation(
                "dependencies",
                f"{self.name} calls {library} in a way that the installed version does not take.",
                (
                    f"Print the version of {library}, and read its notes on {below[0].function}.",
                    f"Rerun with the version of {library} that last worked.",
                ),
                f"Another version of {library} takes the same call.",
                "The call fails with the old version too.",
                self.line,
            )

    def _surroundings(self) -> Iterator[Explanation]:
        for line, code in self.body:
            if found := _SURROUNDINGS.search(code):
                read = found[0].rstrip("(.[")
                yield Explanation(
                    "environment",
                    f"{self.name} depends on {read} at line {line}, which differs where it fails.",
                    (self._stop(line, f"what {read} gives"), "Do the same where it works."),
                    "The two differ, and copying the working one removes the failure.",
                    "It is the same in both places.",
                    line,
                )
                return
