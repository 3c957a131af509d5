"""Cytoscape's formats: the simple interaction format (SIF), and its JSON."""

import json
from typing import Any

import networkx as nx

from workbench.core.errors import InputError
from workbench.core.records import plain
from workbench.graphs.attributes import place_of
from workbench.graphs.layout import layered_layout
from workbench.graphs.marks import join, links, mark_loops

SIGNS = {"activates": 1, "inhibits": -1, "activation": 1, "inhibition": -1, "represses": -1}
SIGNS |= {"1": 1, "-1": -1, "+": 1, "-": -1, "-|": -1}
INTERACTIONS = {"undirected": "---", "confounded": "<->", "pp": "---", "interacts with": "---"}
# Pathway Commons defines these as having no direction.
INTERACTIONS |= dict.fromkeys(("interacts-with", "in-complex-with", "neighbor-of"), "---")
INTERACTIONS |= {link: link for link in ("o->", "o-o", "o--", "--o")}
_PIXELS = 100


def _interaction(link: str, fields: dict[str, Any]) -> str:
    if link == "-->":
        return {1: "activates", -1: "inhibits"}.get(fields.get("sign", 0), "affects")
    return next(word for word, own in INTERACTIONS.items() if own == link)


def write_sif(graph: nx.DiGraph) -> str:
    rows = [(a, _interaction(link, fields), b) for a, link, b, fields in links(graph)]
    joined = {name for a, _, b in rows for name in (a, b)}
    # With a tab anywhere in the file, Cytoscape lets names hold spaces.
    alone = [f"{node}\t\n" for node in graph if node not in joined]
    return "".join(["\t".join(row) + "\n" for row in rows] + alone)


def read_sif(text: str) -> nx.DiGraph:
    graph, separator = nx.DiGraph(), "\t" if "\t" in text else None
    for line in filter(str.strip, text.split("\n")):
        source, *rest = [cell.strip() for cell in line.split(separator) if cell.strip()]
        if len(rest) == 1:
            raise InputError(f"{line!r:.80} is not a source, an interaction and a target.")
        graph.add_node(source)
        for target in rest[1:]:
            word = rest[0].lower()
            fields: dict[str, Any] = {"sign": SIGNS[word]} if word in SIGNS else {}
            if not fields and word not in (*INTERACTIONS, "affects"):
                fields = {"interaction": rest[0]}
            join(graph, source, INTERACTIONS.get(word, "-->"), target, fields)
    return mark_loops(graph)


def write_json(graph: nx.DiGraph) -> str:
    """Cytoscape piles up nodes that have no position, so all get one. networkx needs `value`."""
    places = {node: place_of(fields) for node, fields in graph.nodes(data=True)}
    at: Any = places if all(places.values()) else layered_layout(graph)
    nodes = [
        {
            "data": {"name": node, "value": node} | fields | {"id": node},
            "position": {axis: _PIXELS * at[node][n] for n, axis in enumerate("xy")},
        }
        for node, fields in graph.nodes(data=True)
    ]
    edges = [
        {"data": {"interaction": _interaction(link, own)} | own | {"source": a, "target": b}}
        for a, link, b, own in links(graph)
    ]
    data = {key: value for key, value in graph.graph.items() if key != "confounded" or not value}
    content = {"data": data, "directed": True, "elements": {"nodes": nodes, "edges": edges}}
    return json.dumps(plain(content), indent=1, ensure_ascii=False) + "\n"


def read_json(content: dict[str, Any]) -> nx.DiGraph:
    graph, names = nx.DiGraph(), {}
    graph.graph.update(content.get("data", {}))
    for node in content["elements"].get("nodes", []):
        fields = dict(node["data"])
        key = str(fields.pop("id"))
        names[key] = str(fields.pop("name", key))  # the desktop program's ids are serial numbers
        if fields.get("value") == names[key]:
            del fields["value"]
        if "SUID" in fields:  # there it means highlighted, and not a selection variable
            fields.pop("selected", None)
        graph.add_nodes_from([(names[key], fields)])
    if len(graph) < len(names):
        raise InputError("Two nodes have the same name. Give each its own.")
    for edge in content["elements"].get("edges", []):
        fields = dict(edge["data"])
        a, b = (names[str(fields.pop(end))] for end in ("source", "target"))
        word = str(fields.get("interaction", "")).lower()
        link = "---" if content.get("directed") is False else INTERACTIONS.get(word, "-->")
        if word in SIGNS:
            fields.setdefault("sign", SIGNS[word])
        if word == _interaction(link, fields):
            del fields["interaction"]
        join(graph, a, link, b, fields)
    return graph
