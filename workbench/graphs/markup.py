"""GML and GraphML through networkx, and files that number their nodes and label them."""

import re
from collections.abc import Callable
from typing import Any

import networkx as nx

from workbench.core.errors import InputError
from workbench.graphs.attributes import storable, typed, warn
from workbench.graphs.marks import relabelled

_SERIAL = r"(?:n|node)?\d+"
_Reader = Callable[[str], nx.DiGraph]
_Writer = Callable[[nx.DiGraph], str]


def by_labels(read: _Reader, serial: str = _SERIAL) -> _Reader:
    """A reader that names nodes by their labels, where their ids are only serial numbers."""

    def reader(text: str) -> nx.DiGraph:
        graph = read(text)
        if graph.graph.pop("named_by", None) == "id" or not (key := _naming(graph, serial)):
            return graph
        labels = {node: str(fields.pop(key)) for node, fields in graph.nodes(data=True)}
        return relabelled(graph, labels.get)

    return reader


def by_ids(write: _Writer) -> _Writer:
    """A writer that says so where ids which look like serial numbers are the real names."""

    def writer(graph: nx.DiGraph) -> str:
        if _naming(graph, _SERIAL):
            graph = graph.copy()
            graph.graph["named_by"] = "id"
        return write(graph)

    return writer


def _naming(graph: nx.DiGraph, serial: str) -> str | None:
    """The attribute that gives each node a name of its own."""
    if all(re.fullmatch(serial, node) for node in graph):
        for key in ("label", "name"):
            if (
                len({str(name) for _, name in graph.nodes(data=key, default="")} - {""})
                == len(graph)
                > 0
            ):
                return key
    return None


def read_gml(text: str) -> nx.DiGraph:
    graph = nx.parse_gml(text, label=None)
    labels = {
        node: str(fields.pop("label" if "label" in fields else "name", node))
        for node, fields in graph.nodes(data=True)
    }
    if len(set(labels.values())) < len(labels):
        raise InputError("Two nodes have the same label. Give each its own.")
    return _directed(nx.relabel_nodes(graph, labels), "directed 1")


def read_graphml(text: str) -> nx.DiGraph:
    if "<!ENTITY" in text:
        raise InputError("GraphML that defines entities is not read. Remove its DOCTYPE.")
    graph = nx.parse_graphml(text.lstrip())
    for scope, members in (("node", graph.nodes), ("edge", graph.edges)):
        defaults = graph.graph.pop(f"{scope}_default", {})
        for fields in members.values():
            fields.update(defaults | fields)
    return _directed(graph, 'edgedefault="directed"')


def write_gml(graph: nx.DiGraph) -> str:
    return "\n".join(nx.generate_gml(_scalars(graph))) + "\n"


def write_graphml(graph: nx.DiGraph) -> str:
    return "\n".join(nx.generate_graphml(_scalars(graph))) + "\n"


def _directed(given: nx.Graph, setting: str) -> nx.DiGraph:
    if not given.is_directed():
        raise InputError(f"This graph is undirected. If its edges have directions, set {setting}.")
    graph = nx.DiGraph(given)
    if graph.number_of_edges() < given.number_of_edges():
        a, b = next(edge for edge in graph.edges if given.number_of_edges(*edge) > 1)
        warn(f"Parallel edges, such as those from {a!r} to {b!r}, are merged.")
    fields: dict[str, Any]
    for fields in (graph.graph, *graph.nodes.values(), *graph.edges.values()):
        fields.update(typed(fields))
    for fields in graph.nodes.values():
        if fields.get("observed") == "no":  # DoWhy's mark
            fields.setdefault("role", "unobserved")
    return graph


def _scalars(graph: nx.DiGraph) -> nx.DiGraph:
    simple = nx.DiGraph()
    simple.graph.update(storable(graph.graph))
    simple.add_nodes_from((node, storable(fields)) for node, fields in graph.nodes(data=True))
    simple.add_edges_from((a, b, storable(fields)) for a, b, fields in graph.edges(data=True))
    return simple
