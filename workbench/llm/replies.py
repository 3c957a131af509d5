"""Finds the JSON objects in a model's reply, past its fences, its prose and its reasoning."""

import json
import math
import re
from typing import Any

from workbench.core.text import storable

MAX_DEPTH = 40
MAX_PIECES = 1_000
"""The most objects and tags that are looked at in one reply."""

_SPECIAL_TOKENS = {
    r"<\|(?:begin_of_thought|START_THINKING)\|>|◁think▷|\[THINK\]": "<think>",
    r"<\|(?:end_of_thought|END_THINKING)\|>|◁/think▷|\[/THINK\]": "</think>",
    r"<\|channel\|?>(?:analysis|thought)": "<think>",
    r"<\|channel\|>final|<channel\|>": "</think>",
}
"""The ways in which some chat templates spell a reasoning tag."""
_TAG = r"<(?P<slash>/?)(?P<name>[A-Za-z][\w:.-]{0,40})(?: [^<>{}\n]{0,200})?>"
_MARK = re.compile("|".join([_TAG, *_SPECIAL_TOKENS]))
_PIECE = re.compile(rf'(?P<object>\{{\s*["}}])|{_MARK.pattern}')
_AFTER_BROKEN = re.compile(rf"```|\n(?=\{{)|(?={_MARK.pattern})")
_ANSWER_TAG = re.compile(
    r"(?:final[_-]?)?(?:answer|response|reply|output|result|solution|action|json)"
    r"|final|tool_call|code|pre|p|div|br"
)
_REASONING_TAG = re.compile(r"think|thought|reason|scratch|analys|reflect")


def json_objects(text: str) -> list[dict[str, Any] | str]:
    """Each outermost JSON object, or what is wrong with it.

    Whatever stands in a tag is reasoning, unless the tag's name says that it holds the answer.
    """
    found: list[dict[str, Any] | str] = []
    position = 0
    for _ in range(MAX_PIECES):
        piece = _PIECE.search(text, position)
        if piece is None:
            break
        if piece["object"]:
            value, position = _object_at(text, piece.start())
            found.append(value)
            continue
        name, closing = _tag_of(piece)
        position = piece.end()
        if _ANSWER_TAG.fullmatch(name):
            continue
        if not closing:
            position = _past_reasoning(text, piece, name)
        elif _REASONING_TAG.search(name):  # the chat template opened it, so those were drafts
            found.clear()
    return found


def _tag_of(mark: re.Match[str]) -> tuple[str, bool]:
    """A tag's name, and whether it closes."""
    if mark["name"]:
        return mark["name"].lower(), bool(mark["slash"])
    tag = next(tag for spelt, tag in _SPECIAL_TOKENS.items() if re.fullmatch(spelt, mark[0]))
    return "think", tag.startswith("</")


def _past_reasoning(text: str, opening: re.Match[str], name: str) -> int:
    """Where the text goes on after a tag. Reasoning that never closes was cut off."""
    for mark in _MARK.finditer(text, opening.end()):
        if _tag_of(mark) == (name, True):
            return mark.end()
    opens_the_reply = not text[: opening.start()].strip()
    return len(text) if opens_the_reply or _REASONING_TAG.search(name) else opening.end()


def _object_at(text: str, start: int) -> tuple[dict[str, Any] | str, int]:
    """The object that starts here, or its fault, and where to read on."""
    end = start + 1
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
        return _checked(value, MAX_DEPTH), end
    except json.JSONDecodeError as error:
        # What follows may be pieces of the broken object, which are not answers.
        resume = _AFTER_BROKEN.search(text, max(error.pos, end))
        return f"its JSON is broken: {error}", resume.end() if resume else len(text)
    except RecursionError:
        return f"its JSON is nested more than {MAX_DEPTH} deep", len(text)
    except ValueError as error:
        return str(error), end


def _checked(value: Any, depth: int) -> Any:
    if depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {storable(key): _checked(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_checked(item, depth - 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("it holds a number that is not finite")
    return storable(value) if isinstance(value, str) else value
