"""Reads and writes graphs. What is written is read back first, so no name is silently changed."""

import csv
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx

from workbench.core.errors import InputError, require_choice
from workbench.core.records import plain
from workbench.files.text import read_text, write_file
from workbench.graphs import dot, listings
from workbench.graphs.attributes import require_size

MAX_CHARACTERS = 10_000_000


@dataclass(frozen=True)
class Format:
    title: str
    suffixes: tuple[str, ...]
    read: Callable[[str], nx.DiGraph]
    write: Callable[[nx.DiGraph], str]


def load_graph(path: "str | os.PathLike[str]", format: str | None = None) -> nx.DiGraph:
    """Read a graph file. Its content tells its format, unless `format` names one."""
    text = read_text(path, max_bytes=4 * MAX_CHARACTERS)
    try:
        return parse_graph(text, format)
    except InputError as error:
        raise InputError(f"{Path(path).name}: {error}") from error


def save_graph(
    graph: nx.DiGraph, path: "str | os.PathLike[str]", format: str | None = None
) -> Path:
    """Write a graph in the format that `format` names, or else the one of the path's suffix."""
    target = Path(path).expanduser()
    if format is None:
        by_suffix = {end: name for name, kind in FORMATS.items() for end in kind.suffixes}
        require_choice("graph file suffix", target.suffix.lower(), by_suffix)
        format = by_suffix[target.suffix.lower()]
    return write_file(target, graph_text(graph, format).encode())


def parse_graph(text: str, format: str | None = None) -> nx.DiGraph:
    """Read a graph from text. Its nodes are strings."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A graph's text may have {MAX_CHARACTERS:,} characters. Use a part.")
    text = text.removeprefix("\ufeff")
    if not text.strip():
        raise InputError("There is no graph here: the text is empty.")
    kind = _format(format or _recognise(text))
    try:
        graph = kind.read(text)
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError(f"This is not valid {kind.title}: {error!s:.200}.") from error
    require_size(len(graph), graph.number_of_edges())
    return named(graph)


def graph_text(graph: nx.DiGraph, format: str) -> str:
    """A graph as text, or an `InputError` that names a node which the format cannot hold."""
    kind, graph = _format(format), named(graph)
    require_size(len(graph), graph.number_of_edges())
    if (text := _faithful(graph, kind)) is not None:
        return text
    for node in graph:
        if _faithful(nx.DiGraph([(node, "_"), ("__", node)]), kind) is None:
            raise InputError(f"{kind.title} cannot hold the name {node!r}. Rename it, or use JSON.")
    raise InputError(f"{kind.title} cannot hold this graph's names or attributes. Simplify them.")


def named(graph: nx.DiGraph) -> nx.DiGraph:
    """A copy of a directed graph whose nodes are strings."""
    if not isinstance(graph, nx.DiGraph):
        raise InputError(
            f"A directed graph (a networkx DiGraph) is needed, not a {type(graph).__name__}."
        )
    spellings = Counter(unicodedata.normalize("NFC", str(node)) for node in graph)
    if "" in spellings:
        raise InputError("A node has an empty name. Name it, or remove it.")
    for name, count in spellings.most_common(1):
        if count > 1:
            raise InputError(f"Two nodes both read {name!r}. Spell it one way, or rename one.")
    return nx.relabel_nodes(nx.DiGraph(graph), str)


def _faithful(graph: nx.DiGraph, kind: Format) -> str | None:
    try:
        text = kind.write(graph)
        again = kind.read(text.encode().decode())
    except _MALFORMED:
        return None
    return text if (set(again), set(again.edges)) == (set(graph), set(graph.edges)) else None


def _format(name: str) -> Format:
    require_choice("graph format", name, FORMATS)
    return FORMATS[name]


def _recognise(text: str) -> str:
    start = text.lstrip()[:2000]
    signs = {
        "graphml": r"\A<",
        "json": r'\A(\[|\{\s*("[^"]*"\s*:|\}))',
        "tetrad": r"(?m)^Graph Nodes:",
        "dot": r"(?im)^[ \t]*(strict\s+)?(digraph|graph|dag|pdag|mag|pag)\b[^,{\[]*\{",
        "gml": r"(?m)^[ \t]*graph\s*\[",
        "edges": r'(?i)\A"*[,;|]|\A[^>{]*\b(cause|source|from|parent)"? *[,;\t|]',
        "dagitty": r"->|<-",
    }
    return next((name for name, sign in signs.items() if re.search(sign, start)), "edges")


def _read_json(text: str) -> nx.DiGraph:
    """Our own form, networkx's node-link form, or a bare list of [cause, effect] pairs."""
    content = json.loads(text)
    content = {"edges": content} if isinstance(content, list) else content
    edges = content.get("edges", content.get("links"))
    if not isinstance(edges, list) or content.get("directed") is False:
        raise InputError('A JSON graph needs "edges": a list of directed [cause, effect] pairs.')
    graph = nx.DiGraph()
    graph.graph.update(content.get("graph", {}))
    for node in content.get("nodes", []):
        attributes = dict(node) if isinstance(node, dict) else {"id": node}
        graph.add_nodes_from([(_json_name(attributes.pop("id", None)), attributes)])
    for edge in edges:
        if isinstance(edge, list) and len(edge) == 2:
            edge = {"source": edge[0], "target": edge[1]}
        if not isinstance(edge, dict):
            raise InputError(f"The edge {edge!r:.80} is not a [cause, effect] pair.")
        keys = ("source", "target") if "source" in edge else ("cause", "effect")
        cause, effect = (_json_name(edge.pop(key, None)) for key in keys)
        graph.add_edges_from([(cause, effect, edge)])
    return graph


def _json_name(value: Any) -> str:
    if type(value) not in (str, int, float):
        raise InputError(
            f'{value!r:.80} is not a name. A node needs "id", and an edge "source" and "target".'
        )
    return str(value)


def _write_json(graph: nx.DiGraph) -> str:
    content = plain(nx.node_link_data(graph, edges="edges"))
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def _read_gml(text: str) -> nx.DiGraph:
    graph = nx.parse_gml(text, label=None)
    labels = {node: str(fields.pop("label", node)) for node, fields in graph.nodes(data=True)}
    if len(set(labels.values())) < len(labels):
        raise InputError("Two nodes have the same label. Give each its own.")
    return _directed(nx.relabel_nodes(graph, labels), "directed 1")


def _read_graphml(text: str) -> nx.DiGraph:
    if "<!ENTITY" in text:
        raise InputError("GraphML that defines entities is not read. Remove its DOCTYPE.")
    graph = nx.parse_graphml(text.lstrip())
    graph.graph.clear()
    return _directed(graph, 'edgedefault="directed"')


def _directed(graph: nx.Graph, setting: str) -> nx.DiGraph:
    if not graph.is_directed():
        raise InputError(f"This graph is undirected. If its edges have directions, set {setting}.")
    return nx.DiGraph(graph)


def _scalars(graph: nx.DiGraph) -> nx.DiGraph:
    """The graph with only those attributes that GML and GraphML can hold."""

    def kept(attributes: dict[str, Any]) -> dict[str, Any]:
        return {
            key: plain(value)
            for key, value in attributes.items()
            if isinstance(value, str | int | float) and re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII)
        }

    simple = nx.DiGraph()
    simple.add_nodes_from((node, kept(fields)) for node, fields in graph.nodes(data=True))
    simple.add_edges_from((a, b, kept(fields)) for a, b, fields in graph.edges(data=True))
    return simple


def _lines(generate: Callable[[nx.DiGraph], Any]) -> Callable[[nx.DiGraph], str]:
    return lambda graph: "\n".join(generate(_scalars(graph))) + "\n"


# The libraries' readers fail on a malformed file in all of these ways.
_MALFORMED = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    SyntaxError,
    RecursionError,
    csv.Error,
    nx.NetworkXException,
)
FORMATS = {
    "dagitty": Format("DAGitty", (".dagitty", ".dag"), dot.read_dot, dot.write_dagitty),
    "dot": Format("DOT", (".dot", ".gv"), dot.read_dot, dot.write_dot),
    "gml": Format("GML", (".gml",), _read_gml, _lines(nx.generate_gml)),
    "graphml": Format("GraphML", (".graphml",), _read_graphml, _lines(nx.generate_graphml)),
    "tetrad": Format("Tetrad text", (".txt",), listings.read_tetrad, listings.write_tetrad),
    "edges": Format("Edge-list CSV", (".csv",), listings.read_csv, listings.write_edge_list),
    "adjacency": Format("Adjacency CSV", (), listings.read_csv, listings.write_adjacency),
    "json": Format("JSON", (".json",), _read_json, _write_json),
}
