"""Graphs as lists: edge-list CSV, adjacency CSV (causes as rows) and Tetrad's text."""

import csv
import io
import re
from collections.abc import Iterable

import networkx as nx

from workbench.core.errors import InputError
from workbench.core.text import spreadsheet_text
from workbench.graphs.attributes import require_size

_HEADERS = (("cause", "effect"), ("source", "target"), ("from", "to"), ("parent", "child"))
_TRUTH = {"": 0.0, "true": 1.0, "false": 0.0}


def read_csv(text: str) -> nx.DiGraph:
    """Read an edge list or an adjacency matrix, whichever the header shows it to be."""
    unmatched = ""
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for start, header in enumerate(rows[:20]):  # a title may stand above the header
            if header[1:] and sorted(header[1:]) == sorted(row[0] for row in rows[start + 1 :]):
                return _matrix(header[1:], rows[start + 1 :])
            words = [cell.lower() for cell in header]
            for cause, effect in _HEADERS:
                if cause in words and effect in words:
                    columns = words.index(cause), words.index(effect)
                    return _edge_list(header, rows[start + 1 :], *columns)
        if len(rows) > 1 and all(len(row) == len(rows) - 1 for row in rows) and all(rows[0]):
            labelled = [[name, *row] for name, row in zip(rows[0], rows[1:], strict=True)]
            if all(_number(cell) is not None for row in rows[1:] for cell in row):
                return _matrix(rows[0], labelled)
        if len(rows) > 1 and len(rows[0]) > 2 and not unmatched:
            odd = sorted(set(rows[0][1:]) ^ {row[0] for row in rows[1:]})
            unmatched = f" Only in one of the two: {odd!r:.200}." if odd else ""
    raise InputError(
        "This is neither an edge list, with the header cause,effect, nor an adjacency matrix, "
        "with the same names along its first row and down its first column." + unmatched
    )


def write_edge_list(graph: nx.DiGraph) -> str:
    alone = [(node, "") for node in nx.isolates(graph)]
    return _csv([("cause", "effect"), *graph.edges, *alone])


def write_adjacency(graph: nx.DiGraph) -> str:
    rows = ([a, *(int(graph.has_edge(a, b)) for b in graph)] for a in graph)
    return _csv([["", *graph], *rows]) if graph else write_edge_list(graph)


def read_tetrad(text: str) -> nx.DiGraph:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if "Graph Nodes:" not in lines or "Graph Edges:" not in lines:
        raise InputError("Tetrad's text needs the lines 'Graph Nodes:' and 'Graph Edges:'.")
    graph = nx.DiGraph()
    edges_at = lines.index("Graph Edges:")
    names = ";".join(lines[lines.index("Graph Nodes:") + 1 : edges_at])
    for name in re.findall(r"[^;,\s]+", names):
        latent = name.startswith("(") and name.endswith(")")
        graph.add_node(name[1:-1] if latent else name, **({"role": "unobserved"} if latent else {}))
    for line in lines[edges_at + 1 :]:
        if line.endswith(":") and "-" not in line:  # attributes and triples follow the edges
            break
        match = re.match(r"(?:\d+\.\s+)?(\S+)\s+(-->|<--)\s+(\S+)", line)
        if not match or match[1] not in graph or match[3] not in graph:
            raise InputError(
                f"{line[:80]!r} is not a directed edge between two listed nodes. Write A --> B."
            )
        graph.add_edge(*(match.group(1, 3) if match[2] == "-->" else match.group(3, 1)))
    return graph


def write_tetrad(graph: nx.DiGraph) -> str:
    names = (f"({n})" if role == "unobserved" else n for n, role in graph.nodes(data="role"))
    edges = (f"{number}. {a} --> {b}\n" for number, (a, b) in enumerate(graph.edges, 1))
    return f"Graph Nodes:\n{';'.join(names)}\n\nGraph Edges:\n{''.join(edges)}"


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
    return text.getvalue()


def _rows(text: str, delimiter: str) -> list[list[str]]:
    """The cells, without empty rows and columns and without the guard against formulas."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = [[_unguarded(cell.strip().strip("\0")) for cell in row] for row in reader]
    rows = [row for row in rows if any(row)]
    used = {column for row in rows for column, cell in enumerate(row) if cell}
    return [[cell for column, cell in enumerate(row) if column in used] for row in rows]


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and spreadsheet_text(cell[1:]) == cell else cell


def _edge_list(header: list[str], rows: list[list[str]], cause: int, effect: int) -> nx.DiGraph:
    graph = nx.DiGraph()
    for row in rows:
        if row == header:
            continue
        if any(row[len(header) :]) or len(row) <= min(cause, effect):
            raise InputError(
                f"The row {row!r:.100} does not fit the header {header!r:.100}. Quote a name "
                "that holds the separator."
            )
        if len(row) <= max(cause, effect):
            raise InputError(
                f"The row {row!r:.100} names no effect. Remove it, or end it with the separator "
                "if it is a variable without edges."
            )
        ends = [name for name in (row[cause], row[effect]) if name]
        if ends:
            nx.add_path(graph, ends)
    return graph


def _matrix(names: list[str], rows: list[list[str]]) -> nx.DiGraph:
    require_size(len(names), 0)
    if len(set(names)) < len(names):
        raise InputError("The matrix names a variable twice. Give each its own name.")
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    for cause, *cells in rows:
        if len(cells) != len(names):
            raise InputError(f"The row {cause!r} has {len(cells)} cells for {len(names)} names.")
        for effect, cell in zip(names, cells, strict=True):
            weight = _number(cell)
            if weight is None:
                raise InputError(f"Row {cause!r}, column {effect!r} holds {cell!r}. Use 0 or 1.")
            if weight:
                graph.add_edge(cause, effect, **({} if weight == 1 else {"weight": weight}))
    return graph


def _number(cell: str) -> float | None:
    if re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?", cell):
        return float(cell.replace(",", "."))
    return _TRUTH.get(cell.lower())
