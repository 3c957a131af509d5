"""A formula as a person typed it: which names are inputs, which are to be fitted, and doubts."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import sympy

from workbench.core.errors import InputError
from workbench.expressions.parsing import FUNCTIONS, Parser, tokens_of
from workbench.expressions.writing import format_expression, spell


@dataclass(frozen=True)
class Formula:
    """`parameters` are in the order typed. `queries` ask about those that look like mistakes.

    `spelt` is the formula in the order typed, with every product and bracket written out.
    """

    expression: sympy.Expr
    parameters: tuple[str, ...]
    queries: tuple[str, ...] = ()
    spelt: str = ""


def read_formula(
    text: str,
    inputs: Collection[str],
    target: str,
    *,
    declared: Collection[str] = (),
    fitting: bool = True,
    literal: bool = True,
    may_be_constant: bool = False,
) -> Formula:
    """Read `text`, with or without "y =". Names in `declared` are known to be parameters."""
    text = _right_side(text, inputs, target)
    # People write E for an energy, and mean Euler's number only where they raise it to a power.
    energy = ["E"] if fitting and re.search(r"\bE\b(?!\s*(\*\*|\^))", str(text)) else []
    known = [*inputs, *energy, *declared, *([target] if fitting else [])]
    parser = Parser(text, known, fitting, literal=literal, variables=inputs)
    expression = parser.whole()
    # A column takes the name, so the number must be written out to be read back as one.
    numbers = {sympy.pi: "pi", sympy.E: "E"}
    expression = expression.xreplace(
        {n: n.evalf(17) for n, name in numbers.items() if name in inputs}
    )
    used = {symbol.name for symbol in expression.free_symbols}
    tokens = [token for token in tokens_of(text, known) if token.kind in ("name", "quoted")]
    # Where a name comes twice, its last place orders it: ke before ka in exp(-ke t) - exp(-ka t).
    typed = reversed(dict.fromkeys(token.word for token in reversed(tokens)))
    parameters = tuple(name for name in typed if name in used and name not in inputs)
    if target in parameters:
        raise InputError(f"{target} is what the law should give, so it cannot be in it.")
    meant = {*declared, *(token.word for token in tokens if token.kind == "quoted")}
    doubts = [d for name in parameters if name not in meant for d in _doubts(name, inputs, used)]
    questions = " ".join(question for question, _ in doubts)
    constant = parameters and not used & set(inputs) and not may_be_constant
    if constant and (len(parameters) > 1 or doubts):
        known_inputs = f"The inputs: {', '.join(map(_written, inputs))}."
        sentences = ["This formula uses no input, so it is a constant.", questions, known_inputs]
        raise InputError(" ".join(filter(None, sentences)))
    if any(grave for _, grave in doubts):
        raise InputError(f"{questions} If it is a constant to fit, put it between backticks.")
    queries = tuple(f"{question} It was fitted." for question, _ in doubts)
    if "e" in parameters and "e" not in meant and re.search(r"\be\s*(\^|\*\*)", text):
        queries += ("e was fitted as a constant. For Euler's number, write exp(…).",)
    names = {*used, *inputs, *(token.word for token in tokens if token.kind == "quoted")}
    return Formula(expression, parameters, queries, spell(parser.read, names))


def _written(name: str) -> str:
    return format_expression(sympy.Symbol(name))


def _right_side(text: str, inputs: Collection[str], target: str) -> str:
    if not isinstance(text, str):
        return text
    sides = re.fullmatch(r"((?:`[^`]*`|[^=~`])*)[=~](.*)", text, re.DOTALL)
    if not sides:
        return text
    left, right = sides[1].strip(), sides[2]
    called = re.fullmatch(r"(\w+)\s*(\([\w\s,]*\))?", left)
    name = called[1] if called and left != target else left.strip("`")
    if name in inputs:
        raise InputError(f"{name} is an input, and the law should give {target}. Solve for it.")
    if not left or name == target or (called and name.lower() not in FUNCTIONS):
        if name != target and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", right) and name:
            raise InputError(f"{name} is on both sides of the formula. Solve for it.")
        return right
    advice = f"Solve for it, so that the formula reads {_written(target)} = …"
    if re.fullmatch(r"(ln|log)\s*[(\[ ]\s*\w+\s*[)\]]?", left):
        advice = (
            f'Write {_written(target)} = exp(…), and give sigma="relative" to fit its logarithm.'
        )
    raise InputError(f"Only {target} can stand before the =. {advice}")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


def _doubts(
    name: str, inputs: Collection[str], used: Collection[str]
) -> Iterator[tuple[str, bool]]:
    """A question about a parameter's name, and whether fitting it would almost surely be wrong."""
    for column in sorted(inputs, key=lambda column: _plain(column) != _plain(name)):
        ours, theirs = _plain(name), _plain(re.sub(r"\s*[(\[].*[)\]]$", "", column) or column)
        head, shown = name.removesuffix(column), _written(column)
        numbered = ours.rstrip("0123456789") == theirs.rstrip("0123456789")
        close = difflib.SequenceMatcher(None, ours, theirs).ratio() >= 0.8 and len(theirs) > 3
        if ours == theirs or (close and not numbered):
            if len(name) > 1 or column not in used:
                grave = column not in used and len(name) > 1
                yield f"{name} is not an input. Did you mean {shown}?", grave
                return
        elif head != name and head.lower() in FUNCTIONS:
            yield f"{name} is not an input. Did you mean {head}({shown})?", True
            return
        elif head != name and (head in inputs or (len(head) == 1 and head.isalpha())):
            yield f"{name} is one name. Did you mean {head}*{shown}?", head in inputs
            return
