"""Reads YAML as plain data, within limits."""

from typing import Any

import yaml

from workbench.core.errors import InputError

MAX_CHARACTERS = 5_000_000
MAX_DEPTH = 20


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Keeps dates as text, and refuses a repeated key, of which YAML would silently drop one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"it gives {key.value!r} a second time"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse_yaml(text: str, name: str, first_line: int = 1) -> Any:
    """Aliases are refused, since a few lines of them can expand without bound."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name} is over {MAX_CHARACTERS:,} characters of YAML. Split it.")
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise yaml.YAMLError(f"it may be nested {MAX_DEPTH} deep, and use no *aliases")
            if getattr(event, "tag", None):
                raise yaml.YAMLError("it may use no !tags")
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, LookupError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + first_line}" if mark else ""
        raise InputError(
            f"{name} is not valid YAML{where}: {getattr(error, 'problem', error)}. Check the "
            "indentation, write each value out once, and put quotes around text with a colon."
        ) from error
