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
                    raise yaml.YAMLError(f"the key {key.value!r} is given twice")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse_yaml(text: str, name: str) -> Any:
    """Aliases are refused, since a few lines of them can expand without bound."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name} is over {MAX_CHARACTERS:,} characters of YAML. Split it.")
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise yaml.YAMLError(f"it has an alias, or nests deeper than {MAX_DEPTH}")
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, LookupError) as error:
        why = " ".join(str(error).split())
        raise InputError(f"{name} is not plain YAML: {why}. Mend it and try again.") from error
