"""DOT and DAGitty text. DAGitty's language is a dialect of DOT, so one parser reads both."""

import re
from collections import deque
from itertools import product
from typing import Any, NamedTuple

import networkx as nx

from workbench.core.errors import InputError
from workbench.graphs.attributes import MAX_NESTING, ROLES, place_of, require_size

_TOKEN = re.compile(
    r"""(?P<skip>\s+|//[^\n]*|\#[^\n]*|/\*.*?\*/)
    |"(?P<quoted>(?:[^"\\]|\\.)*+)"
    |(?P<mark><->|->|<-|--|[{}\[\]=,;:])
    |<(?P<html>(?:[^<>]|<[^<>]*+>)*+)>
    |(?P<word>-?[\w.]+(?:-[\w.]+)*)""",
    re.VERBOSE | re.DOTALL,
)
_ARROWS = ("->", "<-", "<->", "--")
_DAGITTY_ROLES = {role: role for role in ROLES} | {
    "e": "exposure",
    "source": "exposure",
    "o": "outcome",
    "target": "outcome",
    "a": "adjusted",
    "latent": "unobserved",
    "u": "unobserved",
}


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def read_dot(text: str) -> nx.DiGraph:
    """Read a graph in DOT or in DAGitty's language.

    Parameters
    ----------
    text
        The graph. A name may hold hyphens; one with a space needs double quotes.

    Returns
    -------
    networkx.DiGraph
        Nodes carry their `role`, their place, and `selected` where that is marked. `A <-> B`
        becomes an unobserved common cause of the two.

    Examples
    --------
    >>> list(read_dot('IL-6 -> "body mass"').edges)
    [('IL-6', 'body mass')]
    """
    return _Parser(text).parse()


def write_dagitty(graph: nx.DiGraph) -> str:
    lines = []
    for node, attributes in graph.nodes(data=True):
        role, place = attributes.get("role"), place_of(attributes)
        marks = ["latent" if role == "unobserved" else role] if role in ROLES else []
        marks += ["selected"] if attributes.get("selected") else []
        marks += [f'pos="{place[0]:.3f},{place[1]:.3f}"'] if place else []
        lines.append(_quoted(node) + _bracketed(marks))
    lines += [f"{_quoted(cause)} -> {_quoted(effect)}" for cause, effect in graph.edges]
    return "\n".join(["dag {", *lines, "}\n"])


def write_dot(graph: nx.DiGraph) -> str:
    lines = []
    for node, attributes in graph.nodes(data=True):
        role, place = attributes.get("role"), place_of(attributes)
        marks = [f"role={role}"] if role in ROLES else []
        marks += ["selected=true"] if attributes.get("selected") else []
        marks += [f'pos="{place[0]:.3f},{0 - place[1]:.3f}"'] if place else []  # DOT's y grows up
        lines.append(f"  {_quoted(node)}{_bracketed(marks)};")
    lines += [f"  {_quoted(cause)} -> {_quoted(effect)};" for cause, effect in graph.edges]
    return "\n".join(["digraph {", *lines, "}\n"])


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _bracketed(marks: list[str]) -> str:
    return f" [{','.join(marks)}]" if marks else ""


def _tokens(text: str) -> deque[_Token]:
    tokens: deque[_Token] = deque()
    start, line = 0, 1
    while start < len(text):
        match = _TOKEN.match(text, start)
        if not match:
            raise InputError(
                f"Line {line} cannot be read from {text[start : start + 20]!r} on. Put a name "
                'with unusual characters in "double quotes", and close every quote.'
            )
        kind = str(match.lastgroup)
        if kind == "quoted":
            name = re.sub(r'\\(["\\])|\\\r?\n', lambda escape: escape[1] or "", match[kind])
            tokens.append(_Token(kind, name, line))
        elif kind != "skip":
            tokens.append(_Token(kind, match[kind], line))
        start, line = match.end(), line + match[0].count("\n")
    return deque([*tokens, _Token("end", "the end of the text", line)])


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = _tokens(text)
        self.graph = nx.DiGraph()
        self.is_dot = self.has_header = False
        self.edges = 0
        self.confounded: list[tuple[str, str]] = []
        self.neighbours: list[tuple[_Token, _Token]] = []
        """Bare words of which one ends a statement and the other starts the next, on one line."""
        self.last = self.tokens[0]

    def parse(self) -> nx.DiGraph:
        tokens = list(self.tokens)
        self.keyword("strict")
        opens = any(token[:2] == ("mark", "{") for token in list(self.tokens)[1:3])
        header = opens and self.keyword("digraph", "graph", "dag", "pdag", "mag", "pag")
        self.is_dot, self.has_header = header in ("digraph", "graph"), bool(header)
        if header and self.tokens[0].kind != "mark":
            self.name()
        while self.tokens[0].kind != "end":
            self.statement(0)
        separated = any(token[:2] == ("mark", ";") for token in tokens) or tokens[-1].line > 3
        if separated or not header:
            self.refuse_split_names(tokens)
        for first, second in self.confounded:
            latent = f"U({first}, {second})"
            while latent in self.graph:
                latent += "'"
            self.graph.add_node(latent, role="unobserved")
            self.graph.add_edges_from([(latent, first), (latent, second)])
        return self.graph

    def refuse_split_names(self, tokens: list[_Token]) -> None:
        """Both languages let a space part statements, so `a -> body mass -> b` is two edges.

        That reading stands only if one of the two words is also used alone.
        """
        paired = {id(token) for pair in self.neighbours for token in pair}
        alone = {t.text for t in tokens if t.kind in ("word", "quoted") and id(t) not in paired}
        firsts, seconds = ({pair[side].text for pair in self.neighbours} for side in (0, 1))
        for first, second in self.neighbours:
            words = {first.text, second.text}
            linked = any(self.graph.degree(word) for word in words if word in self.graph)
            if linked and not words & (alone | (firsts & seconds)):
                name = f"{first.text} {second.text}"
                raise InputError(
                    f"Line {first.line} has {name}, which may be one name or two. Write "
                    f'"{name}" in double quotes, or put a semicolon between the two.'
                )

    def take(self, *marks: str, kind: str = "mark") -> str:
        token = self.tokens[0]
        if token.kind == kind and token.text.lower() in marks:
            self.last = self.tokens.popleft()
            return self.last.text.lower()
        return ""

    def keyword(self, *words: str) -> str:
        return self.take(*words, kind="word")

    def name(self) -> str:
        token = self.tokens[0]
        if token.kind in ("mark", "end"):
            raise InputError(
                f"Line {token.line} has {token.text!r} where a name or a closing bracket belongs."
            )
        self.last = self.tokens.popleft()
        return self.last.text

    def statement(self, depth: int, listing: bool = False) -> list[str]:
        """In a `listing`, such as `{a b} -> c`, spaces part names."""
        if self.take(";", ","):
            return []
        if self.is_dot and self.keyword("graph", "node", "edge"):
            self.attributes()
            return []
        if len(self.tokens) > 1 and self.tokens[1][:2] == ("mark", "="):
            self.name(), self.take("="), self.name()
            return []
        before, start = self.last, self.tokens[0]
        joined = before.kind == start.kind == "word" and before.line == start.line
        if joined and before is not start and before.text in self.graph and not listing:
            self.neighbours.append((before, start))
        left = self.operand(depth, depth > 0 or not self.has_header)
        members, pairs = list(left), []
        while arrow := self.take(*_ARROWS):
            right = self.operand(depth, listing=True)
            self.edges += len(left) * len(right)
            require_size(len(self.graph), self.edges)
            pairs += [(a, arrow, b) for a, b in product(left, right)]
            members += right
            left = right
        attributes = self.attributes()
        for first, arrow, second in pairs:
            self.connect(first, arrow, second, attributes.get("dir", ""))
        for node in [] if pairs else members:
            self.graph.nodes[node].update(self.node_attributes(attributes))
        return members

    def connect(self, first: str, arrow: str, second: str, direction: str) -> None:
        arrow = {"back": "<-", "both": "<->", "none": "--"}.get(direction, arrow)
        if arrow == "--":
            raise InputError(
                f"The edge between {first!r} and {second!r} has no direction. Write -> or <-."
            )
        if arrow == "<->":
            self.confounded.append((first, second))
        else:
            self.graph.add_edge(*((first, second) if arrow == "->" else (second, first)))

    def operand(self, depth: int, listing: bool) -> list[str]:
        if self.is_dot and self.keyword("subgraph") and self.tokens[0].kind != "mark":
            self.name()
        if self.take("{"):
            if depth > MAX_NESTING:
                raise InputError(f"Braces may be nested {MAX_NESTING} deep. Flatten them.")
            members: list[str] = []
            while not self.take("}"):
                members += self.statement(depth + 1, listing)
            return list(dict.fromkeys(members))
        node = self.name()
        while self.is_dot and self.take(":"):  # a port says only where an edge is drawn
            self.name()
        self.graph.add_node(node)
        require_size(len(self.graph), self.edges)
        return [node]

    def attributes(self) -> dict[str, str]:
        found = {}
        while self.take("["):
            while not self.take("]"):
                key = self.name()
                found[key] = self.name() if self.take("=") else ""
                self.take(",", ";")
        return found

    def node_attributes(self, written: dict[str, str]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for word in (*written, written.get("role", "")):
            if word in _DAGITTY_ROLES:
                found["role"] = _DAGITTY_ROLES[word]
        if written.get("selected", written.get("s", "false")) in ("", "true"):
            found["selected"] = True
        x, _, y = written.get("pos", "").rstrip("!").partition(",")
        if place := place_of({"x": x, "y": y}):
            found |= {"x": place[0], "y": 0 - place[1] if self.is_dot else place[1]}
        return found
