"""Forms made from pydantic models, so that a new claim type needs no form of its own."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from workbench.core.errors import InputError
from workbench.core.records import plain
from workbench.core.text import listed

MAX_FIELD_CHARACTERS = 100_000
MAX_LISTED = 20
_HINTS = {"lines": "One on each line", "pairs": "One on each line, as A -> B", "json": "As JSON"}
_SCALARS = ("string", "number", "integer")


def form_fields(model: type[BaseModel], values: BaseModel | None = None) -> list[dict[str, Any]]:
    """One entry for each field: its control, its label, and its present value as text."""
    schema = model.model_json_schema()
    fields = []
    for name, declared in schema.get("properties", {}).items():
        if declared.get("readOnly"):
            continue
        field = _resolved(declared, schema)
        control = _control(field, schema)
        value = plain(getattr(values, name)) if values else field.get("default")
        if control in ("lines", "pairs") and _parsed(control, _text(control, value)) != _as_text(
            value
        ):
            control = "json"  # a value with a line break or an arrow in it would be cut in two
        fields.append(
            {
                "name": name,
                "label": model.model_fields[name].title or name.replace("_", " ").capitalize(),
                "help": ". ".join(
                    filter(None, [declared.get("description", "").rstrip("."), _HINTS.get(control)])
                ),
                "control": control,
                "choices": field.get("enum", [field["const"]] if "const" in field else []),
                "required": name in schema.get("required", []),
                "nullable": field.get("nullable", False),
                "text": _text(control, value),
            }
        )
    return fields


def offer(field: dict[str, Any], choices: list[str]) -> None:
    """Make a field of text a choice among these. A field of several lines lists them instead."""
    if field["control"] == "string":
        held = [field["text"]] if field["text"] not in ("", *choices) else []
        field |= {"control": "choice", "choices": [*held, *choices]}
    else:
        field["help"] = f"{field['help']}, from {listed(choices, MAX_LISTED)}"


def form_values(fields: list[dict[str, Any]], typed: Mapping[str, str]) -> dict[str, Any]:
    """The values of the fields that were changed, or that have no default to fall back on."""
    values: dict[str, Any] = {}
    for field in fields:
        name, control = field["name"], field["control"]
        text = typed.get(name, field["text"])
        if len(text) > MAX_FIELD_CHARACTERS:
            raise InputError(f"{field['label']} may have {MAX_FIELD_CHARACTERS:,} characters.")
        if text == field["text"] and not field["required"]:
            continue
        if not text.strip() and field["nullable"]:
            values[name] = None
        elif control == "choice":
            values[name] = next((c for c in field["choices"] if _text(control, c) == text), text)
        elif text.strip() or control in ("lines", "pairs") or field["text"]:
            try:
                values[name] = _parsed(control, text)
            except (ValueError, RecursionError) as error:
                raise InputError(f"{field['label']} is not valid JSON: {error}.") from error
    return values


def _resolved(field: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Follow a reference, and look through `| None`."""
    options = [option for option in field.get("anyOf", []) if option.get("type") != "null"]
    if len(options) == 1:
        return field | _resolved(options[0], schema) | {"nullable": True}
    if "$ref" in field:
        return dict(schema["$defs"][field["$ref"].rpartition("/")[2]] | field)
    return field


def _control(field: dict[str, Any], schema: dict[str, Any]) -> str:
    kind = field.get("type")
    if "enum" in field or "const" in field:
        return "choice"
    if kind == "array" and field.get("items"):
        item = _resolved(field["items"], schema)
        if [part.get("type") for part in item.get("prefixItems", [])] == ["string", "string"]:
            return "pairs"
        return "lines" if item.get("type") in _SCALARS else "json"
    return str(kind) if kind in (*_SCALARS, "boolean") else "json"


def _text(control: str, value: Any) -> str:
    if value is None:
        return "false" if control == "boolean" else ""
    if control == "lines":
        return "\n".join(map(str, value))
    if control == "pairs":
        return "\n".join(" -> ".join(pair) for pair in value)
    if control in ("json", "boolean") or not isinstance(value, str):
        return json.dumps(value, indent=1, ensure_ascii=False)
    return value


def _as_text(items: list[Any] | None) -> list[Any]:
    return [item if isinstance(item, list) else str(item) for item in items or []]


def _parsed(control: str, text: str) -> Any:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if control == "lines":
        return lines
    if control == "pairs":
        return [[end.strip() for end in line.replace("→", "->").split("->")] for line in lines]
    if control in ("json", "boolean"):
        return json.loads(text)
    return text  # pydantic reads numbers from text, and says what is wrong with them
