"""A prompt as a named, versioned contract: one template and one schema."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from workbench.core.errors import InputError
from workbench.core.records import content_id, explain, plain
from workbench.core.secrets import masked
from workbench.core.text import storable
from workbench.llm.calls import MAX_REPLY_CHARS, Message, Prompt
from workbench.llm.replies import json_objects

if TYPE_CHECKING:
    from jinja2 import Template

SchemaT = TypeVar("SchemaT", bound=BaseModel)
Choices = Mapping[str, Sequence[str] | None]
"""By a field's name, the texts that it may hold, or None if it must be null."""

MAX_PROBLEM_CHARS = 1_500
MAX_ENUM_VALUES = 250
_FORMAT = "Reply with one JSON object and nothing else. It must fit this JSON schema:\n{}"
_REPAIR = "That reply cannot be used: {}\nSend the whole JSON object again, corrected."
_PORTABLE = ("type", "enum", "description", "$ref")


class InvalidReplyError(InputError):
    """A reply is not JSON, or does not fit its contract's schema."""


@dataclass(frozen=True)
class Contract(Generic[SchemaT]):
    """What is asked and what must come back. Raise `version` whenever either changes.

    `template` is Jinja; the filter `json` quotes a value. The schema is shown where the template
    says `{{ reply_format }}`, or else at its end. Providers that enforce schemas take no free-form
    mappings, so use a list of named items in place of a `dict` field. `offered` is a narrower
    schema to show and send, where a reply that strays from it should be answered and not repaired.

    Parameters
    ----------
    name, version, template
    schema, offered : pydantic model
    given : tuple of str, optional
        The values that are the user's data or words; by default, all. A recording replays as long
        as these and the run's settings are the same, so leave out what the program worked out.

    Examples
    --------
    >>> class Count(BaseModel):
    ...     count: int
    >>> Contract("count", 1, "How many {{ things }}?", Count).parse('I see {"count": 3}.')
    Count(count=3)
    """

    name: str
    version: int
    template: str
    schema: type[SchemaT]
    offered: type[BaseModel] | None = None
    given: tuple[str, ...] | None = None

    def prompt(self, values: Mapping[str, Any], choices: Choices | None = None) -> Prompt:
        """`choices` narrow the schema that a server enforces, but not the text or the parsing."""
        schema = (self.offered or self.schema).model_json_schema()
        reply_format = _FORMAT.format(json.dumps(_shown(schema), ensure_ascii=False))
        values = masked(values)
        text = _compiled(self.template).render(**values, reply_format=reply_format).strip()
        if "reply_format" not in self.template:
            text += "\n\n" + reply_format
        message = Message(role="user", content=storable(text))
        names = values if self.given is None else self.given
        inputs = _digest({name: values[name] for name in names})
        return Prompt(self.name, self.version, (message,), _strict(schema, choices or {}), inputs)

    def parse(self, text: str) -> SchemaT:
        """Read the last JSON object that fits, past any fences, prose and thinking."""
        if len(text) > MAX_REPLY_CHARS:
            raise InvalidReplyError(f"it is longer than {MAX_REPLY_CHARS:,} characters.")
        problems = []
        for found in reversed(json_objects(text)):
            try:
                if not isinstance(found, str):
                    return self.schema.model_validate(found)
                problems.append(found)
            except ValidationError as error:
                problems.append(explain(error))
        absent = "it holds no JSON object" + (" outside its tags" if "</" in text else "")
        problem = storable(problems[0]) if problems else absent
        if len(problem) > MAX_PROBLEM_CHARS:
            problem = problem[:MAX_PROBLEM_CHARS] + " (and more)"
        raise InvalidReplyError(problem + ".")


def repair_request(reply: str, problem: str) -> tuple[Message, Message]:
    return (
        Message(role="assistant", content=reply),
        Message(role="user", content=_REPAIR.format(problem)),
    )


def _digest(values: Mapping[str, Any]) -> str:
    """A template takes any object, so one that is not JSON counts as the text that it shows."""
    try:
        return content_id(values)
    except (TypeError, ValueError):
        return content_id(storable(str(values)))


@cache
def _compiled(template: str) -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["json"] = lambda value: json.dumps(plain(value), ensure_ascii=False)
    return environment.from_string(template)


def _children(node: dict[str, Any], convert: Any) -> dict[str, Any]:
    """The parts of a schema that are schemas themselves, each converted."""
    parts: dict[str, Any] = {}
    for key in ("properties", "$defs"):
        if key in node:
            parts[key] = {name: convert(child) for name, child in node[key].items()}
    for key in ("anyOf", "oneOf", "prefixItems"):
        if key in node:
            parts[key] = [convert(child) for child in node[key]]
    if isinstance(node.get("items"), dict):
        parts["items"] = convert(node["items"])
    return parts


def _shown(node: dict[str, Any]) -> dict[str, Any]:
    """The schema for the prompt, bounds included, in an order that no library's version sets."""
    whole = node | _children(node, _shown)
    kept = (key for key in sorted(whole, reverse=True) if key not in ("title", "default"))
    return {key: whole[key] for key in kept if whole[key] is not False}


def _strict(node: dict[str, Any], choices: Choices) -> dict[str, Any]:
    """The subset that every provider takes: no bounds, every field required, nothing extra."""
    if "$ref" in node and "$defs" not in node:
        return {"$ref": node["$ref"]}
    strict = {key: node[key] for key in _PORTABLE if key in node}
    strict |= _children(node, lambda child: _strict(child, choices))
    if "const" in node:
        strict["enum"] = [node["const"]]
    if len(strict.get("enum", ())) > MAX_ENUM_VALUES:
        del strict["enum"]
    if "oneOf" in strict:
        strict["anyOf"] = strict.pop("oneOf")
    if "prefixItems" in strict:
        strict["items"] = {"anyOf": strict.pop("prefixItems")}
    if "properties" in strict:
        for name in strict["properties"].keys() & choices.keys():
            texts = choices[name]
            field = {"type": "null"} if texts is None else {"type": "string", "enum": list(texts)}
            strict["properties"][name] = _strict(field, {})
        strict |= {"required": list(strict["properties"]), "additionalProperties": False}
    return strict
