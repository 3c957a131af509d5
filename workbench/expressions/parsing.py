"""Reads an equation from a person, a model or a file, and writes one back.

The text never reaches `eval` or `sympify`. The grammar is arithmetic on numbers and names, with
the functions listed here, as on paper: `2x`, `sin x` and `e^(-x)` are read. What paper leaves
ambiguous, such as `a/b c`, is refused. A name with signs in it goes between backticks.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import sympy

from workbench.core.errors import InputError, unknown

MAX_CHARACTERS = 4_000
MAX_TOKENS = 1_200
MAX_DEPTH = 24
MAX_POWER = 100
_LARGEST_EXACT = 1_000
"""Larger numbers become floats, since sympy would work with all the digits of their powers."""

_PLAIN = ("exp", "log", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(sympy, name) for name in (*_PLAIN, "erf", "cot")},
    **{f"arc{name}": getattr(sympy, f"a{name}") for name in ("sin", "cos", "tan")},
    "abs": sympy.Abs,
    "ln": sympy.log,
    "log10": lambda value: sympy.log(value) / sympy.log(10),
    "log2": lambda value: sympy.log(value) / sympy.log(2),
}
CONSTANTS = {"pi": sympy.pi, "π": sympy.pi, "E": sympy.E}
_SIGNS = {"^": "**", "÷": "/"} | dict.fromkeys("×·⋅∗", "*") | dict.fromkeys("−–", "-")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWERED = str.maketrans(_RAISED + "⁻", "0123456789-")
NAME = rf"[^\W\d{_RAISED}π½][^\W{_RAISED}]*|π[_\d]\w*"
_TOKEN = (
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?:(?:np|numpy|math)\.)?(?P<name>{NAME}|π)|`(?P<quoted>(?:[^`]|``)+)`"
    rf"|(?P<raised>⁻?[{_RAISED}]+)|(?P<sign>\*\*|[-+*/^()\[\]{{}}×·⋅∗÷−–√½])|(?P<other>\S)"
)
_ADVICE = {
    ",": "Write decimals with a point, and give a function one argument.",
    "|": "Write abs(x) for |x|.",
    "=": "Give one formula, with at most the target's name and = before it.",
    "\\": "Write it without LaTeX, as in a*x/(b + x).",
}


class Token(NamedTuple):
    kind: str
    word: str
    spaced: bool = False


def parse_expression(text: str, names: Collection[str] = (), *, others: bool = False) -> sympy.Expr:
    """Read a formula, by a whitelist and without executing it.

    Parameters
    ----------
    text : str
        The formula, as in Python or as on paper.
    names : collection of str
        The variables. One named `E`, `e` or `pi` is the variable, and not the number.
    others : bool
        Whether any other name is a symbol too. A function's name never is.

    Returns
    -------
    sympy.Expr

    Examples
    --------
    >>> parse_expression("2pi √(L/g) sin^2 x", ["L", "g", "x"])
    2*pi*sqrt(L/g)*sin(x)**2
    """
    return Parser(text, names, others).whole()


def tokens_of(text: str, names: Collection[str] = ()) -> list[Token]:
    """The parts of a formula. A name such as `mass (kg)` is one part, if it is among `names`."""
    if not isinstance(text, str) or not text.strip():
        raise InputError("Give the formula as text, such as 2.5 * x**2.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A formula may have {MAX_CHARACTERS:,} characters. Shorten it.")
    phrases = "|".join(map(re.escape, sorted(filter(_phrase, names), key=len, reverse=True)))
    tokens = []
    for match in re.finditer(
        rf"(\s*)(?:(?P<phrase>{phrases or '(?!)'})(?!\w)|{_TOKEN})", text.rstrip()
    ):
        kind, spaced = str(match.lastgroup), bool(match[1])
        word = match[kind]
        if kind == "other":
            usual = (
                "Use numbers, names, + - * / ** and brackets; put a name with spaces or signs "
                "between backticks."
            )
            raise InputError(f"A formula cannot hold {word!r}. {_ADVICE.get(word, usual)}")
        if kind == "raised":
            tokens += [Token("sign", "**"), *tokens_of(word.translate(_LOWERED))]
        elif word == "½":
            tokens += tokens_of("(1/2)")
        elif kind in ("quoted", "phrase"):
            tokens.append(Token("quoted", word.replace("``", "`"), spaced))
        else:
            tokens.append(Token(kind, _SIGNS.get(word, word), spaced))
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"A formula may have {MAX_TOKENS:,} parts. Shorten it.")
    return tokens


def _phrase(name: str) -> bool:
    """Whether a name has spaces, points or units, and could not be meant as arithmetic."""
    match = re.fullmatch(r"([^\W\d]\w*)(?:[ .]\w+)*(?: ?[(\[][^`]+[)\]])?|\[\w+\]", name)
    return bool(match and match[1] != name and (match[1] or "").lower() not in FUNCTIONS)


class Parser:
    """`literal` keeps numbers out of brackets, where sympy would multiply them in.

    `stored` is for text that this package wrote, in which a bare name is never a function or e.
    `variables` are those of `names` that are not parameters; by default all.
    """

    def __init__(
        self,
        text: str,
        names: Collection[str] = (),
        others: bool = True,
        *,
        literal: bool = False,
        stored: bool = False,
        variables: Collection[str] | None = None,
    ) -> None:
        self.names, self.others, self.literal, self.stored = names, others, literal, stored
        self.variables = names if variables is None else variables
        self.tokens = [Token("end", ""), *reversed(tokens_of(text, names))]
        self.read: list[Token] = []
        """The tokens so far, with the products and brackets that paper leaves out."""

    def _pop(self) -> Token:
        self.read.append(self.tokens.pop())
        return self.read[-1]

    def _imply(self, sign: str) -> None:
        self.read.append(Token("sign", sign))

    def whole(self) -> sympy.Expr:
        try:
            value = self._sum(0)
        except (ArithmeticError, RecursionError) as error:
            raise InputError("This formula has a part that cannot be computed.") from error
        self._require("end", "")
        return value

    def _next_is(self, *signs: str) -> bool:
        return self.tokens[-1].kind == "sign" and self.tokens[-1].word in signs

    def _take(self, *signs: str) -> str | None:
        return self._pop().word if self._next_is(*signs) else None

    def _require(self, kind: str, word: str) -> None:
        found = self._pop()
        if found.kind == "end" and kind != "end":
            raise InputError("A bracket in this formula is not closed.")
        if found[:2] != (kind, word):
            mend = "Is a * missing before it, or a ^?"
            if found.word in _CLOSERS.values():
                mend = f"Write {word} instead." if word else "Remove it."
            raise InputError(f"{found.word!r:.40} is out of place in this formula. {mend}")

    def _factor_follows(self) -> bool:
        """Whether what comes next multiplies by standing there, as x does in 2x."""
        if self.tokens[-1].kind == "number":  # A 10^x is a product, but x 2 is a slip
            return self.tokens[-2].word == "**"
        return self.tokens[-1].kind in ("name", "quoted") or self._next_is(*_CLOSERS, "√")

    def _function_at(self, place: int) -> bool:
        kind, word, _ = self.tokens[place]
        if kind != "name" or word.lower() not in FUNCTIONS:
            return (kind, word) == ("sign", "√")
        return self.tokens[place - 1].word == "(" or not (word in self.names or self.stored)

    def _sum(self, depth: int) -> sympy.Expr:
        terms = [self._product(depth)]
        while sign := self._take("+", "-"):
            term = self._product(depth)
            terms.append(term if sign == "+" else -term)
        return _checked(sympy.Add(*terms))

    def _product(self, depth: int) -> sympy.Expr:
        factors = [self._power(depth)]
        while (sign := self._take("*", "/")) or self._factor_follows():
            if not sign:
                self._imply("*")
            factor = self._power(depth)
            if sign == "/" and self._factor_follows():
                fraction = factor.is_Integer and factors[-1].is_Integer and self.tokens[-1].spaced
                if not fraction:  # 1/2 m v^2 has only one reading
                    raise _ambiguous("A product after a / ", "a/(b*c)", "(a/b)*c")
            factors.append(_checked(sympy.Pow(factor, -1)) if sign == "/" else factor)
        return _checked(_times(*factors) if self.literal else sympy.Mul(*factors))

    def _power(self, depth: int) -> sympy.Expr:
        if depth > MAX_DEPTH:
            raise InputError(f"A formula may be nested {MAX_DEPTH} deep. Flatten it.")
        if sign := self._take("+", "-"):
            value = self._power(depth + 1)
            return value if sign == "+" else -value
        euler = self.tokens[-1][:2] == ("name", "e") and not ("e" in self.names or self.stored)
        first = len(self.read)
        if euler and self.tokens[-2].word == "**":
            self._pop()
            base = sympy.E
        else:
            base, euler = self._atom(depth), False
        if not self._take("**"):
            return base
        bare, signed = not self._next_is(*_CLOSERS), self._next_is("-")
        exponent = self._power(depth + 1)
        loose = base is sympy.E or (signed and (base.is_number or not exponent.is_number))
        if bare and loose and self._factor_follows() and not self._function_at(-1):
            raise _ambiguous("A product after a ^ ", "e^(a*b)", "(e^a)*b")
        if euler and self.others and self._is_constant(exponent):
            base = sympy.Symbol("e")  # e^2 is a charge squared, and e^b a median dose to a power
        elif base is sympy.E:
            inner = self.read[first + 2 :] if bare else self.read[first + 3 : -1]
            self.read[first:] = [Token("name", "exp"), Token("sign", "("), *inner]
            self._imply(")")
        if base.is_number and exponent.is_number and abs(exponent) > MAX_POWER:
            return _checked(
                sympy.Float(math.pow(abs(base), exponent)) * sympy.sign(base) ** exponent
            )
        _require_modest(exponent)
        return _checked(base**exponent)

    def _is_constant(self, exponent: sympy.Expr) -> bool:
        """Whether a power is a number or one parameter, so that Euler's e would be pointless."""
        lone = exponent.is_Symbol and bool(self.names) and exponent.name not in self.variables
        return bool(exponent.is_number or lone)

    def _atom(self, depth: int) -> sympy.Expr:
        if opener := self._take(*_CLOSERS):
            inner = self._sum(depth + 1)
            self._require("sign", _CLOSERS[opener])
            return inner
        if self._function_at(-1):
            return self._call(self._pop().word.lower().replace("√", "sqrt"), depth)
        kind, word, _ = self._pop()
        if kind == "number":
            exact = word.isdigit() and len(word) < 5
            return _checked(sympy.Integer(int(word)) if exact else sympy.Float(float(word)))
        if kind == "name" and word not in self.names:
            if word in CONSTANTS:
                return CONSTANTS[word]
            if self._next_is(*_CLOSERS) and not self._multiplies(word):
                raise InputError(
                    f"{unknown('function', word[:40], FUNCTIONS)} To multiply by {word[:40]}, "
                    "put a * after it."
                )
        if kind in ("name", "quoted"):
            if not (self.others or word in self.names):
                raise InputError(unknown("name", word[:80], self.names))
            return sympy.Symbol(word)
        place = "at its end" if kind == "end" else f"before {word!r}"
        raise InputError(f"This formula lacks a number or a name {place}.")

    def _multiplies(self, word: str) -> bool:
        """A(1 - x) is a product, but f(x) and gamma(1 - x) are functions that we lack."""
        level = 0
        for kind, sign, _ in reversed(self.tokens):
            if kind == "sign" and sign in _CLOSERS:
                level += 1
            elif kind == "sign" and sign in _CLOSERS.values():
                level -= 1
            if level == 0 or (level == 1 and kind == "sign" and sign in "+-/"):
                break
        return level > 0 and bool(re.fullmatch(r"[^\W\d](\d*|_\w+)", word))

    def _call(self, name: str, depth: int) -> sympy.Expr:
        power, first = sympy.S.One, len(self.read)
        self.read[-1] = Token("name", name)
        if self._take("**"):
            power = -1 if self._take("-") else self._atom(depth + 1)
            if not (getattr(power, "is_Integer", False) and power > 0):
                inverse = f"a{name}(x) for the inverse, or " if f"a{name}" in FUNCTIONS else ""
                raise InputError(f"This power of {name} is ambiguous. Write {inverse}{name}(x)^p.")
            _require_modest(power)
        raised, self.read = self.read[first:], self.read[:first]
        argument = self._atom(depth) if self._next_is(*_CLOSERS) else self._bare(name, depth + 1)
        self.read += raised
        if self.literal and name == "exp" and argument.is_Add and not argument.is_number:
            return _checked(sympy.exp(argument, evaluate=False) ** power)
        return _checked(_checked(FUNCTIONS[name](argument)) ** power)

    def _bare(self, name: str, depth: int) -> sympy.Expr:
        """An argument without brackets, as in sin 2x. It ends at a sign or the next function."""
        if not (self._factor_follows() or self.tokens[-1].kind == "number"):
            raise InputError(
                f"{name} is a function: give its argument in brackets, as in {name}(x). A "
                "constant needs another name."
            )
        self._imply("(")
        factors = [self._power(depth)]
        while self._factor_follows() and not self._function_at(-1):
            if name == "sqrt" and self.tokens[-1].spaced and factors[0].is_number:
                break
            if name == "sqrt" or self._next_is(*_CLOSERS):
                raise _ambiguous(f"The argument of {name} ", f"{name}(a*b)", f"{name}(a)*b")
            self._imply("*")
            factors.append(self._power(depth))
        self._imply(")")
        if name != "sqrt" and self._next_is("*", "/") and not self._function_at(-2):
            sign = self.tokens[-1].word
            raise _ambiguous(f"The argument of {name} ", f"{name}(a{sign}b)", f"{name}(a){sign}b")
        return sympy.Mul(*factors)


def _ambiguous(what: str, one: str, other: str) -> InputError:
    return InputError(f"{what}can be read in two ways. Add brackets, as in {one} or {other}.")


def _times(*factors: sympy.Expr) -> sympy.Expr:
    """A product in which 2.5*(T - 273.15) is not multiplied out."""
    sizes, parts = zip(*(factor.as_coeff_Mul() for factor in factors), strict=True)
    size, rest = sympy.Mul(*sizes), sympy.Mul(*parts)
    if rest.is_Add and size != 0 and size is not sympy.S.One:
        return sympy.Mul(size, rest, evaluate=False)
    return sympy.Mul(*factors) if not rest.is_Add else size * rest


def with_values(form: sympy.Expr, values: Mapping[str, Any]) -> sympy.Expr:
    """The form with numbers for some of its names, and its shape and typed numbers kept."""
    if form.is_Symbol and form.name in values:
        return sympy.Float(values[form.name])
    if not any(symbol.name in values for symbol in form.free_symbols):
        return form
    parts = [with_values(part, values) for part in form.args]
    if isinstance(form, sympy.exp) and parts[0].is_Add and not parts[0].is_number:
        return sympy.exp(parts[0], evaluate=False)
    return _times(*parts) if form.is_Mul else form.func(*parts)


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
