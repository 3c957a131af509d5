"""Reads errors and their frames out of text: Python, IPython, pytest, JavaScript and compilers.

Text arrives quoted, coloured and cut short, so each line is judged alone, and what is no part of
a trace is kept as prose.
"""

import re
from dataclasses import dataclass, field, replace

MAX_LINE_CHARS = 1_000
MAX_FRAMES = 200
MAX_ERRORS = 50

_COLOUR = re.compile(
    r"(?:\x1b|\\x1b|\\u001b|\\033|␛|\ufffd)\[[0-9;?]{0,40}[A-Za-z]|\x1b\]8;[^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)"
)
_MARGIN = re.compile(
    r"(?:\[?\d{4}-\d\d-\d\d[T ][\d:.,]{8,20}Z?\]? |[a-z][\w.-]{0,40}[-_]\d{1,2} {1,20}\| "
    r"|#\d+ \d+\.\d+ |\[ *[\d.]{1,12}s?\] )?(?:INTERNALERROR> ?)?(?: {0,40}\|(?: |$))*"
)
_CELL_BODY = re.compile(r"(?<= in )<cell line: \d+>")  # what Colab calls a cell's top level
_LINK = re.compile(r"\[([^\[\]]{1,300})\]\([a-z+-]{1,30}:[/?][^\s)]*\)")
_PYTHON = re.compile(
    r'File ["“](?P<path>[^"”]+)["”](?:, line (?P<line>\d{1,7}))?(?:,? in (?P<function>[\w.<>]+))?'
)
# Mail programs and trackers may break a frame's heading at any of its spaces.
_HEADING = ("File", r'"([^"\n]{1,500})",', "line", r"(\d{1,7}),", "in", r"([\w.<>]{1,200}) ?$")
_WRAPPED = re.compile(r"(?: ?\n[> ]{0,20}+| )".join(_HEADING), re.MULTILINE)
_IN = r"(?:, in (?P<function>[\w.<>]+).*)?$"
_FRAMES = (
    re.compile(r"File (?P<path>[^\"].*?):(?P<line>\d{1,7})" + _IN),
    re.compile(r"(?P<path>(?:Cell|Input) In ?\[\d*\])(?:, line (?P<line>\d{1,7}))?" + _IN),
    re.compile(
        r"(?P<path><ipython-input-[\w-]+>|(?:[~/.]|\w:\\)[^\"]*?\.py[cx]?|\S+\.py[cx]?) in "
        r"(?P<function>[\w.<>]+)(?:\(.*)?$"
    ),
    re.compile(
        r"(?:File )?(?P<path>(?:\w:)?[^:\"]+\.pyx?):(?P<line>\d{1,7}):? in (?P<function>[\w.<>]+)$"
    ),
)
_PYTEST_END = re.compile(r"(?P<path>(?:\w:)?[^:\"]+\.py):(?P<line>\d{1,7}):(?: (?P<type>\w+))?$")
_NUMBERED = re.compile(r"(?P<arrow>-*> ?)? *(?P<line>\d{1,7})(?: (?P<code>.*))?$")
_SCRIPT = re.compile(
    r"(?:at (?:async |new )?(?:(?P<function>[^\s(]+)(?: \[as \w+\])? \()?|(?P<caller>[\w.$<>/]*)@)"
    r"(?P<path>[^()]+?):(?P<line>\d{1,7}):\d+\)?(?: \{)?$"
)
_ERROR = re.compile(
    r"(?:Uncaught (?:\(in promise\) )?)?(?P<type>(?:[A-Za-z_]\w*\.)*(?:[A-Z_]\w*?)?"
    r"(?:Error|Exception|Warning|ExceptionGroup|Interrupt|Exit|DoesNotExist|NotFound|StopIteration))"
    r"(?: \[\w+\])?(?::\s*(?P<message>.*)|$)"
)
_ANY_ERROR = re.compile(
    r"(?P<type>(?:[\w<>]+\.)*(?:[A-Z]\w+|[a-z]*error|timeout))(?::\s*(?P<message>.*)|$)"
)
_INLINE_ERROR = re.compile(r"\b(?P<type>[A-Z]\w{1,60}(?:Error|Exception)): (?P<message>[^`]+)")
_COMPILER = re.compile(
    r"(?P<path>(?:\w:)?[^\s:(]+\.\w{1,5})[:(](?P<line>\d{1,7})(?:[:,]\d+)?\)?(?::| -) "
    r"(?:(?P<type>\w*Warning)|(?:fatal )?error ?(?P<code>\w*)|(?=undefined|cannot ))"
    r":? ?(?P<message>.*)"
)
_TOOL = re.compile(
    r"(?:(?:fatal )?error(?:\[\w+\])?:|ERROR(?::| in)|npm (?:ERR!|error)|make(?:\[\d+\])?: \*\*\*"
    r"|CMake Error|\S*\bld: )\s*(?P<message>.+)"
)
_RUST_PLACE = re.compile(r"--> (?P<path>\S+):(?P<line>\d{1,7}):\d+$")
_FAILED_TEST = re.compile(r"(?:FAILED|ERROR) (\S+\.py)::([\w:]+)")
_NOISE = re.compile(
    r"[\s^~_=+*╰─╯-]*$|[-+_=!]{3}.*[-_=!]{3}$|During handling of|The above exception"
    r"|(?:\S+\.py )?[.FEsx]+ +\[ *\d+%\]$|\d+ (?:failed|passed)|\(\.\.\..*\)$"
    r"|\[Previous line|\[\.\.\. skipping|```\w*$"
    r"|(?:platform \w+ --|rootdir:|plugins:|cachedir:|configfile:|collected \d)"
)
_PYTEST_WORDS = re.compile(
    r"^(?:Use -v to get more diff|Full diff:.*|At index \d+ diff:|Extra items in the \w+ set:"
    r"|(?:Left|Right) contains \w+ more items?(?:, first extra item)?:|.*, use '?-vv?'? to show"
    r"|(?:Common|Differing|Matching) (?:items|attributes):|Drill down into differing attribute)",
    re.MULTILINE,
)
BUILD_FAILURE = "BuildFailure"


@dataclass(frozen=True)
class Frame:
    """A place in a trace. `shown` holds the numbered lines that were printed around it.

    `marked` is the part of `code` that carets underline.
    """

    path: str
    line: int = 0
    function: str = ""
    code: str = ""
    shown: tuple[tuple[int, str], ...] = ()
    values: tuple[tuple[str, str], ...] = ()
    marked: str = field(default="", compare=False)


@dataclass(frozen=True)
class Raised:
    """One error, with its frames from the outermost call to the innermost.

    `cut_short` means that the traceback stops before its last line, and may have gone deeper.
    """

    type: str
    message: str
    frames: tuple[Frame, ...] = ()
    cut_short: bool = False

    @property
    def signature(self) -> str:
        return ": ".join(filter(None, [self.type, self.message.partition("\n")[0][:200]]))

    @property
    def own_words(self) -> str:
        """The message without the phrases in which pytest explains every comparison."""
        return _PYTEST_WORDS.sub("", self.message)


@dataclass
class ParsedOutput:
    """The errors in the order printed, the failed tests as (path, name), and all other lines."""

    errors: list[Raised] = field(default_factory=list)
    tests: list[tuple[str, str]] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)


def plain_text(text: str) -> str:
    """The text without terminal colours, control characters and unpaired surrogates."""
    text = _COLOUR.sub("", text).replace("\xa0", " ")
    return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", "", text)


def read_traces(text: str) -> ParsedOutput:
    reader = _Reader()
    for whole in _WRAPPED.sub(r'File "\1", line \2, in \3', text).split("\n"):
        if not reader.read(_as_printed(whole[:MAX_LINE_CHARS].rstrip())):
            reader.reading.prose.append(whole)
    reader.close()
    errors = reader.reading.errors
    errors[:] = [_completed(error, errors) for error in errors]
    return reader.reading


def _completed(error: Raised, errors: list[Raised]) -> Raised:
    """A trace that lacks its last line takes it from the error that the text quotes elsewhere."""
    quoted = (e for e in errors if not e.frames and e.type.endswith(("Error", "Exception")))
    source = next((e for e in quoted if error.type in ("", e.type)), None)
    if source and error.cut_short:
        return replace(error, type=source.type, message=source.message)
    return error


def _as_printed(line: str) -> str:
    """A line without what a log, Markdown or Rich's box has added to it."""
    line = _CELL_BODY.sub("<module>", _LINK.sub(r"\1", _MARGIN.sub("", line, count=1)))
    if line.startswith("│"):
        return line.replace("│", " ").replace("❱", "->").rstrip()
    return re.sub(r"\*\*(\w+)\*\*", r"__\1__", line) if 'File "' in line else line


def shortened(frames: list[Frame]) -> tuple[Frame, ...]:
    """Each place once, so that a recursion counts as one round of its calls."""
    latest = {(f.path, f.line, f.function): f for f in reversed(frames)}
    return tuple(reversed(latest.values()))[-MAX_FRAMES:]


class _Reader:
    def __init__(self) -> None:
        self.reading = ParsedOutput()
        self.frames: list[Frame] = []
        self.error: tuple[str, str] | None = None
        self.innermost_first = False
        self.wants_code = False
        self.announced: str | None = None  # from a traceback's heading on, the type named there
        self.previous = ""
        self.indent = 0  # of the latest frame
        self.strayed = False  # whether prose has followed the latest frame
        self.marked = ""  # pytest's long style prints the failing line before its place
        self.quoted: int | None = None  # the first frame that came in pytest's "E" lines
        self.code_line = ""  # the line before, if it was a frame's code

    def read(self, line: str) -> bool:
        """Take in one line, and say whether it was part of a trace."""
        bare = line.lstrip("> \t").strip("`")
        wants_code, self.wants_code = self.wants_code, False
        previous, self.previous = self.previous, bare
        code_line, self.code_line = self.code_line, ""
        indent = len(line) - len(line.lstrip(" "))
        if code_line and re.fullmatch(r"[~^]+", bare):
            marked = code_line[len(line) - len(bare) : len(line)]
            self.frames[-1] = replace(self.frames[-1], marked=marked)
            return True
        if self._pytest(line, bare, wants_code):
            return True
        if self._frame(bare):
            self.indent, self.strayed = indent, False
            return True
        if "Traceback (most recent call last)" in line or "most recent call first" in line:
            if previous.startswith("ERROR:") and not self.frames:  # a logger's caption for it
                self.error = None
            self.close()
            self.innermost_first = "call first" in line
            # IPython names the type here too, which serves if the end of the trace is cut off.
            self.announced = heading[1] if (heading := re.match(r"(\w+) {2,}Trace", bare)) else ""
            return True
        if re.fullmatch(r"\d+ frames?", bare):  # Colab's label for those that it folds away
            return True
        if self.frames and not self.error and self._numbered(line):
            return True
        outdented = indent < max(self.indent, 1)
        if _NOISE.match(bare):
            self.wants_code = wants_code and not bare
            return bool(bare)
        if self._error(bare, after_frames=outdented and not wants_code and not self.strayed):
            return True
        if wants_code:
            self.frames[-1] = replace(self.frames[-1], code=re.sub(r"^\d+\. +", "", bare))
            self.code_line = line
            return True
        self.strayed |= outdented and len(bare.split()) > 3
        if line.startswith("> "):
            self.marked = bare
        elif not self.frames and (inline := _INLINE_ERROR.search(bare)):
            self.close()
            self.error = inline["type"], inline["message"]
        return False

    def close(self) -> None:
        if (self.frames or self.error) and len(self.reading.errors) < MAX_ERRORS:
            frames = shortened(self.frames[::-1] if self.innermost_first else self.frames)
            cut_short = not (self.error or self.innermost_first or self.announced is None)
            kind, message = self.error or (self.announced or "", "")
            self.reading.errors.append(Raised(kind, message, frames, cut_short))
        self.frames, self.error, self.innermost_first, self.announced = [], None, False, None
        self.quoted = None

    def _pytest(self, line: str, bare: str, wants_code: bool) -> bool:
        if failed := _FAILED_TEST.match(bare):
            self.reading.tests.append((failed[1], failed[2].replace("::", ".")))
        elif re.match(r"_{3,} .* _{3,}$", bare):
            self.close()
        elif re.match(r"E(?: {2,}|$)", line.lstrip()):
            said = bare[1:].strip()
            if self._frame(said):
                self.quoted = len(self.frames) - 1 if self.quoted is None else self.quoted
                return True
            if self.error:
                self.error = self.error[0], f"{self.error[1]}\n{said}"[:MAX_LINE_CHARS]
            elif wants_code and self.quoted is not None and not _ERROR.match(said):
                self.frames[-1] = replace(self.frames[-1], code=said)
            elif found := _ERROR.match(said) or _ANY_ERROR.match(said):
                self.error = found["type"], found["message"] or ""
            elif said.startswith("assert "):
                self.error = "AssertionError", said
        elif end := _PYTEST_END.match(bare):
            # The long style prints a frame's place after the error, which may quote deeper ones.
            place = len(self.frames) if self.quoted is None else self.quoted
            self.frames.insert(place, Frame(end["path"], int(end["line"]), code=self.marked))
            self.marked = ""
            if end["type"]:
                self.error = self.error or (end["type"], "")
                self.close()
        else:
            return False
        return True

    def _frame(self, bare: str) -> bool:
        if found := _SCRIPT.match(bare) or (self.error and _RUST_PLACE.match(bare)):
            if self.frames and not self.innermost_first:
                self.close()
            named = found.groupdict()
            function = named.get("function") or named.get("caller") or ""
            self.frames.append(Frame(found["path"], int(found["line"]), function))
            self.innermost_first = True
            return True
        matches = [m for m in _PYTHON.finditer(bare) if m["line"] or m["function"]]
        matches = matches or [m for pattern in _FRAMES if (m := pattern.match(bare))][:1]
        if matches and self.error:
            self.close()
        for match in matches:
            line = int(match.groupdict().get("line") or 0)
            self.frames.append(Frame(match["path"], line, match["function"] or ""))
            self.wants_code = not self.innermost_first
        return bool(matches)

    def _numbered(self, line: str) -> bool:
        found = _NUMBERED.match(line.strip())
        if not found:
            return False
        last, number, code = self.frames[-1], int(found["line"]), found["code"] or ""
        last = replace(last, shown=(*last.shown[-50:], (number, code)))
        self.frames[-1] = replace(last, line=number, code=code.strip()) if found["arrow"] else last
        return True

    def _error(self, bare: str, after_frames: bool) -> bool:
        if found := _COMPILER.match(bare):
            self.close()
            self.frames = [Frame(found["path"], int(found["line"]))]
            message = f"{found['code'] or ''} {found['message']}".strip()
            self.error = found["type"] or BUILD_FAILURE, message
            self.close()
            return True
        waiting = bool(self.frames) and not self.error and not self.innermost_first
        bare = bare.removeprefix("[cause]: ").removeprefix("Caused by: ")
        if found := (_ANY_ERROR.match(bare) if waiting and after_frames else None) or _ERROR.match(
            bare
        ):
            error = found["type"], found["message"] or ""
        elif waiting and bare.startswith("assert ") and after_frames:
            error = "AssertionError", bare
        elif found := _TOOL.match(bare):
            error, waiting = (BUILD_FAILURE, found["message"]), False
        else:
            return False
        if not waiting:
            self.close()
        self.error = error
        if waiting:
            self.close()
        return waiting  # an error with no frames before it may be the title of a report
