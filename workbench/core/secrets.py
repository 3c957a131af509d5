"""Keeps secrets out of prompts, ledgers and reports. Line numbers are kept.

A secret is a value under a secret's name, a credential in a known format, or text that looks
random. `masked` guards the three doors: `Contract.prompt`, every ledger `Record`, and a report's
parameters. Code, logs and chats go through the stricter `mask_secrets` as they are read, before
any excerpt could part a value from its name.
"""

import copy
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel

MASK = "[masked]"
Span = tuple[int, int]
T = TypeVar("T")

_SECRET_WORDS = frozenset(
    "pass pw pwd auth authorization cookie creds dsn passcode salt sessionid".split()  # noqa: SIM905
)
_SECRET_ENDINGS = ("password", "passwd", "passphrase", "secret", "token", "credential", "apikey")
_KEY_OWNERS = re.compile(
    "api|access|account|admin|app|auth|client|consumer|crypt|hmac|jwt|licen[cs]e|master|openai"
    "|private|secret|service|signing|ssh|subscription"
)
_QUALIFIERS = re.compile(r"id|value|str|string|b64|base|hex|prod|dev|test|live|staging|\d+")
"""Words that may follow a secret's name, as in AWS_ACCESS_KEY_ID or DB_PASS_PROD."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")

_NAME = r"(?<![\w.-])(?P<name>[\w.-]{2,80}+)"
_QUOTED = r"""[bru]?(?P<quote>\\?(?:\"\"\"|'''|["'`]))(?P<value>(?:(?!(?P=quote)).){4,2000}+)"""
_BEFORE_SIGN = r"""(?:\\?["']\]?)?(?:: ?[\w\[\] |]{1,30}(?==))?[ \t]{0,40}"""
_SIGN = r"""(?:[:=]=?|=>|(?<=["']),)[ \t]{0,40}(?:\(\s{0,40})?"""
_FIRST_OF_PAIR = r"""[(\[]\s{0,40}[^,()\n]{1,80},\s{0,40}"""
_HAS_DIGIT_OR_MARK = r"""(?=[^\s"'(\[]{0,200}[\d!@#%])"""
_NO_CALL = r"(?![(\[])"
_NAMED_VALUES = [
    re.compile(pattern)
    for pattern in (
        # name = "value", "name": "value", name: str = "value", getenv("name", "value")
        _NAME + _BEFORE_SIGN + _SIGN + _QUOTED,
        # name = ("user", "value"), name = Class("user", "value")
        _NAME + r"""["']? ?[:=] ?[\w.]{0,40}""" + _FIRST_OF_PAIR + _QUOTED,
        # name=value, name: value, name is value: where the value cannot be a variable
        rf"""{_NAME}(?:=|: | is | was ){_HAS_DIGIT_OR_MARK}(?P<value>[^\s"'&,;()\[]{{6,}}+)"""
        + _NO_CALL,
        rf"""{_NAME} (?:is|was) {_QUOTED}""",
        # NAME=value, --name value
        r"""(?<![\w-])(?P<name>[A-Z][A-Z\d_]{1,80}+)=(?P<value>[^\s"'(\[]{4,}+)""" + _NO_CALL,
        r"""(?<![\w-])(?P<name>--[\w-]{2,40}+)[ =]["']?(?P<value>[^\s"'(\[-][^\s"']{3,})""",
        r"<(?P<name>[\w.-]{2,80})>(?P<value>[^<\n]{4,200})</",
    )
]
# A whole line of a settings file, perhaps with a YAML block under it.
_SETTING = re.compile(
    r"""^(?P<indent>[ \t]{0,80})(?:- |export )?(?P<name>[\w.-]{2,80}+)[ \t]{0,40}"""
    r"""(?::[ \t]+[|>][+-]?\n(?P<block>(?:(?P=indent)[ \t].*(?:\n|$)){1,200})"""
    r"""|(?::[ \t]+(?P<words>[^\s"'\[{(][^\n\[{(]{2,200}[^\s,;\[{(:])"""
    r"""|=[ \t]{0,40}(?P<word>[^\s"'\[{(]{4,200}+(?<![,;:])))[ \t]*$)""",
    re.MULTILINE,
)
_CODE_NOT_VALUE = re.compile(
    r"None|True|False|null|true|false|str|int|bytes|bool|float|string|\w*Str"
    r"|.* [|=] .*|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+"
)
_PLACEHOLDER = re.compile(r"(?:\w+ )?(?:\$\{\w+\}|\$[A-Z_]+|\{.*\}|%\(\w+\)s|%s|\[masked\]|)")
# Known formats. A pattern is tried only on text that has one of its marks, in any letter case.
_FORMATS = {
    ("-----begin",): r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----"
    r"(?:(?!-----)[\s\S]){0,10000}+(?:-----END [A-Z ]{0,40}-----)?)",
    ("://",): r"://[^\s:/@]{0,100}:([^\s/]{1,200})(?=@)",
    ("authorization",): r"(?i:authorization)\W{1,6}(?:[A-Za-z][\w-]{2,20} )([\w.+/=~:-]{6,})",
    ("bearer ", "basic "): r"\b(?:Bearer|Basic) (?=[\w.+/=~-]{0,200}[\d=])([\w.+/=~-]{8,})",
    ("=",): r"[?&](?i:key|sig|signature|pass|password|pwd|token|secret|\w{1,20}_(?:key|token))"
    r"""=([^\s"'&#{\[]{4,})""",
    ("curl ",): r"""\bcurl [^\n]{0,200}?(?:-u|--user) ?["']?[^\s:]{1,80}:([^\s"']{4,})""",
    ("auth(", "login(", "credential"): r"(?:Auth|\blogin|Credentials?)\(\s{0,40}[^,()\n]{1,80},"
    r"""\s{0,40}["']([^"'\n]{4,})""",
}
_TOKENS = re.compile(
    r"\b(sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{10,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}"
    r"|hf_[A-Za-z0-9]{20,}|eyJ[\w-]{8,2000}\.[\w-]{8,4000}\.[\w-]+)"
)
_SHORTEST_TOKEN = 15

_SHORTEST_RANDOM = 20
_LONG_WORD = rf"(?P<value>[A-Za-z0-9+/_-]{{{_SHORTEST_RANDOM},}}+=*)"
_ANY_LONG_WORD = re.compile(_LONG_WORD)
_ASSIGNED_LONG_WORD = re.compile(rf"""(?:\w=["']?|= ["']){_LONG_WORD}""")
_HEXADECIMAL = re.compile(r"(?=.*\d)(?=(?:.*?[a-f]){2})[\da-f-]+", re.IGNORECASE)
# A word has a vowel, no run of five consonants, and at most one of the rarest letters.
_SYLLABLES = re.compile(
    r"(?!.*[^aeiouy]{5})(?!(?:.*?[jkqvwxz]){2})(?=.*[aeiouy])[a-z]{3,}", re.IGNORECASE
)
_FEWEST_VOWELS = 0.2
_MOST_IN_WORDS = 0.55
"""In a name that a person chose, more of the characters than this lie in pronounceable words."""
_FEWEST_PIECES = 3
# Most text has none of these, and is spared the slower patterns.
_MARKS_OF_NAMES = ("key", *_SECRET_WORDS, *_SECRET_ENDINGS)
_MARKS = frozenset(_MARKS_OF_NAMES).union(*_FORMATS)
_MAY_HOLD_A_SECRET = re.compile(r"[=:<(]|--| is | was |[\w-]{16}|\bB(?:earer|asic) ")


def mask_secrets(text: str) -> str:
    """Replace passwords, tokens, private keys and whatever looks random. Line numbers are kept.

    Parameters
    ----------
    text : str

    Returns
    -------
    str

    Examples
    --------
    >>> mask_secrets('connect(password="hunter22")')
    'connect(password="[masked]")'
    """
    return _replaced(text, _spans(text, _ANY_LONG_WORD))


def secrets_in(text: str) -> list[str]:
    """What `mask_secrets` would replace."""
    return [text[start:end] for start, end in _spans(text, _ANY_LONG_WORD)]


def masked(value: T) -> T:
    """A value with the secrets in all its texts masked, or the value itself if it has none.

    Random text counts only where it is assigned, since a column or a message may have such a name.
    """
    result: T = each_text(value, _masked_text)
    return result


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """A value with every text within it changed. Whatever is unchanged is not copied."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return value if (changed := change(value)) == value else changed
    if isinstance(value, dict | Mapping):
        items = {key: each_text(item, change) for key, item in value.items()}
        return value if all(map(operator.is_, items.values(), value.values())) else items
    if isinstance(value, BaseModel):
        fields = each_text(value.__dict__, change)
        return value if fields is value.__dict__ else value.model_copy(update=fields)
    if is_dataclass(value) and not isinstance(value, type):
        state = each_text(getattr(value, "__dict__", {}), change)
        if not state or state is value.__dict__:
            return value
        twin = copy.copy(value)
        twin.__dict__.update(state)
        return twin
    if isinstance(value, list) or type(value) is tuple:
        members = [each_text(item, change) for item in value]
        return value if all(map(operator.is_, members, value)) else type(value)(members)
    return value


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a name such as DB_PASS, apiKey or AZURE_OPENAI_KEY says that it holds a secret."""
    words = [word.lower() for word in _WORD.findall(name)]
    while len(words) > 1 and _QUALIFIERS.fullmatch(words[-1]):
        words.pop()
    if not words:
        return False
    if words[-1] in ("key", "keys"):
        return len(words) > 1 and (name.isupper() or any(map(_KEY_OWNERS.search, words[:-1])))
    return words[-1] in _SECRET_WORDS or words[-1].replace("als", "al").endswith(_SECRET_ENDINGS)


def looks_random(word: str) -> bool:
    """Hexadecimal, or many short pieces that make no words. A gene's sequence is one piece."""
    if len(word) < _SHORTEST_RANDOM:
        return False
    if _HEXADECIMAL.fullmatch(word):
        return True
    pieces = _WORD.findall(word)
    unmarked = len(pieces) - len(re.findall("[/_-]", word))  # pieces that no separator explains
    in_words = sum(len(piece) for piece in pieces if _is_word(piece))
    return unmarked >= _FEWEST_PIECES and in_words < _MOST_IN_WORDS * sum(map(len, pieces))


def _is_word(piece: str) -> bool:
    vowels = sum(letter in "aeiouy" for letter in piece.lower())
    return bool(_SYLLABLES.fullmatch(piece)) and vowels >= _FEWEST_VOWELS * len(piece)


def _masked_text(text: str) -> str:
    if not _MAY_HOLD_A_SECRET.search(text):
        return text
    return _replaced(text, _spans(text, _ASSIGNED_LONG_WORD))


def _spans(text: str, long_words: re.Pattern[str]) -> list[Span]:
    spans: list[Span] = []
    if long := [word for word in text.split() if len(word) >= _SHORTEST_TOKEN]:
        if _ANY_LONG_WORD.search(" ".join(long)):
            spans += _random(text, long_words)
        if _TOKENS.search(" ".join(long)):
            spans += (found.span() for found in _TOKENS.finditer(text))
    if marks := set(filter(text.lower().__contains__, _MARKS)):
        for own, pattern in _FORMATS.items():
            if not marks.isdisjoint(own):
                spans += (found.span(1) for found in re.finditer(pattern, text))
        if not marks.isdisjoint(_MARKS_OF_NAMES) and any(map(_may_name_secret, text.split())):
            spans += [*_named(text), *_settings(text)]
    return sorted(span for span in spans if not text.startswith(MASK, span[0]))


@lru_cache(maxsize=65_536)
def _may_name_secret(word: str) -> bool:
    names = re.findall(r"[\w.-]+", word) + re.findall(r"[\w-]+", word)
    return any(map(is_secret_name, names))


def _named(text: str) -> Iterator[Span]:
    for pattern in _NAMED_VALUES:
        position = 0
        while found := pattern.search(text, position):
            position = found.end("name")  # its value may hold another name with a value
            if is_secret_name(found["name"]) and not _PLACEHOLDER.fullmatch(found["value"]):
                yield found.span("value")


def _settings(text: str) -> Iterator[Span]:
    for found in _SETTING.finditer(text):
        group = found.lastgroup or ""
        value = found[group]
        variable = value.isidentifier() and is_secret_name(value) and group == "word"
        harmless = variable or _CODE_NOT_VALUE.fullmatch(value) or _PLACEHOLDER.fullmatch(value)
        if is_secret_name(found["name"]) and not harmless:
            yield found.end(group) - len(value.lstrip()), found.start(group) + len(value.rstrip())


def _random(text: str, long_words: re.Pattern[str]) -> Iterator[Span]:
    for found in long_words.finditer(text):
        start = found.start("value")
        parts = re.finditer(r"[^/]+", found["value"])
        random_parts = [(start + p.start(), start + p.end()) for p in parts if looks_random(p[0])]
        is_path = text.startswith("/", start) or text.startswith(".", found.end())
        if looks_random(found["value"]) and not is_path:
            yield found.span("value")
        else:  # the rest of a path or an address is needed to find the code
            yield from random_parts


def _replaced(text: str, spans: list[Span]) -> str:
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], MASK]
        parts.append("\n" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join([*parts, text[done:]])
