"""Reads an equation from a person, a model or a file, and writes one back.

The text never reaches `eval` or `sympify`. The grammar is arithmetic on numbers and names, with
the functions listed here; a name with spaces or signs in it goes between backticks.
"""

import math
import re
from collections.abc import Callable, Collection
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from workbench.core.errors import InputError, unknown

MAX_CHARACTERS = 4_000
MAX_TOKENS = 1_200
MAX_DEPTH = 24
MAX_POWER = 100
_LARGEST_EXACT = 1_000
"""Larger numbers become floats, since sympy would work with all the digits of their powers."""

_PLAIN = ("exp", "log", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(sympy, name) for name in (*_PLAIN, "erf")},
    **{f"arc{name}": getattr(sympy, f"a{name}") for name in ("sin", "cos", "tan")},
    "abs": sympy.Abs,
    "ln": sympy.log,
    "log10": lambda value: sympy.log(value) / sympy.log(10),
    "log2": lambda value: sympy.log(value) / sympy.log(2),
}
_CONSTANTS = {"pi": sympy.pi, "π": sympy.pi, "E": sympy.E}
_SIGNS = {"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-"}
_NAME = r"[^\W\d²³]+(?:[^\W²³])*"
_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{_NAME})|`(?P<quoted>(?:[^`]|``)+)`|(?P<sign>\*\*|[-+*/^()×·÷−²³])|(?P<other>\S))"
)


def parse_expression(text: str, names: Collection[str] = (), *, others: bool = False) -> sympy.Expr:
    """Read a formula in `names`. With `others`, any other name is a symbol too."""
    if not isinstance(text, str) or not text.strip():
        raise InputError("Give the formula as text, such as 2.5 * x**2.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A formula may have {MAX_CHARACTERS:,} characters. Shorten it.")
    try:
        return _Parser(text, names, others).whole()
    except (ArithmeticError, RecursionError) as error:
        raise InputError("This formula has a part that cannot be computed.") from error


class _Parser:
    def __init__(self, text: str, names: Collection[str], others: bool) -> None:
        self.names, self.others = names, others
        self.tokens: list[tuple[str, str]] = []
        for match in _TOKEN.finditer(text.rstrip()):
            kind = str(match.lastgroup)
            word = match[kind]
            if kind == "other":
                raise InputError(
                    f"A formula cannot hold {word!r}. Use numbers, names, + - * / ** and brackets; "
                    "put a name with spaces or signs between backticks."
                )
            if kind == "sign" and word in "²³":
                self.tokens += [("sign", "**"), ("number", "2" if word == "²" else "3")]
            else:
                self.tokens.append((kind, _SIGNS.get(word, word) if kind == "sign" else word))
        if len(self.tokens) > MAX_TOKENS:
            raise InputError(f"A formula may have {MAX_TOKENS:,} parts. Shorten it.")
        self.tokens = [("end", ""), *reversed(self.tokens)]

    def whole(self) -> sympy.Expr:
        value = self._sum(0)
        self._require("end", "")
        return value

    def _take(self, *signs: str) -> str | None:
        kind, word = self.tokens[-1]
        return self.tokens.pop()[1] if kind == "sign" and word in signs else None

    def _require(self, kind: str, word: str) -> None:
        found = self.tokens.pop()
        if found[0] == "end" and kind != "end":
            raise InputError("A bracket in this formula is not closed.")
        if found != (kind, word):
            mend = "Remove it." if found[1] == ")" else "Is a * missing before it?"
            raise InputError(f"{found[1]!r:.40} is out of place in this formula. {mend}")

    def _sum(self, depth: int) -> sympy.Expr:
        terms = [self._product(depth)]
        while sign := self._take("+", "-"):
            term = self._product(depth)
            terms.append(term if sign == "+" else -term)
        return _checked(sympy.Add(*terms))

    def _product(self, depth: int) -> sympy.Expr:
        factors = [self._power(depth)]
        while sign := self._take("*", "/"):
            factor = self._power(depth)
            factors.append(factor if sign == "*" else _checked(sympy.Pow(factor, -1)))
        return _checked(sympy.Mul(*factors))

    def _power(self, depth: int) -> sympy.Expr:
        if depth > MAX_DEPTH:
            raise InputError(f"A formula may be nested {MAX_DEPTH} deep. Flatten it.")
        if sign := self._take("+", "-"):
            value = self._power(depth + 1)
            return value if sign == "+" else -value
        base = self._atom(depth)
        if not self._take("**"):
            return base
        exponent = self._power(depth + 1)
        if base.is_number and exponent.is_number and abs(exponent) > MAX_POWER:
            return _checked(
                sympy.Float(math.pow(abs(base), exponent)) * sympy.sign(base) ** exponent
            )
        _require_modest(exponent)
        return _checked(base**exponent)

    def _atom(self, depth: int) -> sympy.Expr:
        if self._take("("):
            inner = self._sum(depth + 1)
            self._require("sign", ")")
            return inner
        kind, word = self.tokens.pop()
        if kind == "number":
            exact = word.isdigit() and len(word) < 5
            return _checked(sympy.Integer(int(word)) if exact else sympy.Float(float(word)))
        if kind == "name" and self.tokens[-1] == ("sign", "("):
            if word.lower() not in FUNCTIONS:
                raise InputError(unknown("function", word[:40], FUNCTIONS))
            return _checked(FUNCTIONS[word.lower()](self._atom(depth)))
        if kind == "name" and word in _CONSTANTS and word not in self.names:
            return _CONSTANTS[word]
        if kind in ("name", "quoted"):
            name = word.replace("``", "`")
            if not (self.others or name in self.names):
                raise InputError(unknown("name", name[:80], self.names))
            return sympy.Symbol(name)
        place = "at its end" if kind == "end" else f"before {word!r}"
        raise InputError(f"This formula lacks a number or a name {place}.")


def _require_modest(exponent: sympy.Expr) -> None:
    if exponent.is_number and abs(exponent) > MAX_POWER:
        raise InputError(f"A power may be at most {MAX_POWER} in size. Use exp for larger ones.")


def _checked(value: sympy.Expr) -> sympy.Expr:
    """Refuse what sympy's own arithmetic has made infinite, complex or enormous."""
    large = {
        number: sympy.Float(number)
        for number in value.atoms(sympy.Rational)
        if max(abs(number.p), number.q) > _LARGEST_EXACT
    }
    value = value.xreplace(large) if large else value
    for part in sympy.preorder_traversal(value):
        if part.is_number and not _real(part):
            raise InputError("A part of this formula is not a finite real number, such as 1/0.")
        if part.is_Pow:
            _require_modest(part.exp)
    return value


def _real(number: sympy.Expr) -> bool:
    try:
        return math.isfinite(float(number))
    except TypeError:
        return False


class _Printer(StrPrinter):  # type: ignore[misc]
    def __init__(self, digits: int | None) -> None:
        super().__init__()
        self.digits = digits

    def _print_Float(self, value: sympy.Float) -> str:
        return repr(float(value)) if self.digits is None else f"{float(value):.{self.digits}g}"

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name: str = symbol.name
        plain = re.fullmatch(_NAME, name) and name not in _CONSTANTS
        return name if plain else "`" + name.replace("`", "``") + "`"


def format_expression(expression: sympy.Expr, digits: int | None = None) -> str:
    """Text that `parse_expression` reads back: in full, or with so many significant digits."""
    return str(_Printer(digits).doprint(expression))
