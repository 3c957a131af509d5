"""`GraphEditor`: draw a causal graph by hand, and see at once what it implies."""

import base64
import importlib
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import networkx as nx
import pandas as pd

from workbench.core.errors import InputError
from workbench.core.inquiry import Inquiry
from workbench.core.pictures import figure_bytes
from workbench.core.records import Action, content_id
from workbench.files.table import TableLike, as_frame
from workbench.files.text import decode, unix_lines, write_file
from workbench.graphs import formats
from workbench.graphs.adjustment import Edge, Identification
from workbench.graphs.attributes import place_of
from workbench.graphs.convert import read_dag
from workbench.graphs.layout import Point
from workbench.ledger.ledger import Ledger, LedgerLike
from workbench.widgets import findings, sketch
from workbench.widgets.edits import GraphEdits
from workbench.widgets.findings import DataFindings, Structure
from workbench.widgets.view import action, figure_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_UPLOAD_BYTES = 5_000_000


class GraphEditor(GraphEdits):
    """An editable causal graph.

    Parameters
    ----------
    graph : DiGraph, edge list, path, text or GraphFit, optional
        The graph to start from. What `wb.learn_graph` returned makes a `NetworkEditor`, which
        shows the evidence for each edge and can learn again.
    data : DataFrame or path, optional
        The independencies that the graph implies are tested on it after each edit.
    intervened : str, optional
        The column that says which variable a row acted on.
    fixed : bool
        Whether only edges and places can be edited.
    loops : bool
        Whether edges may form feedback loops. Without it, one that would close a cycle is refused.
    seed : int
        Seeds the tests and the learner.
    ledger, name : optional
        With a file, the same call after a restart shows the same state. A graph with other edges,
        roles, marks or places starts anew; under the same `name`, Undo brings the old one back.

    Examples
    --------
    >>> GraphEditor("z -> x -> y")
    <GraphEditor: 3 variables, 2 edges>
    """

    assets: ClassVar[tuple[str, ...]] = ("canvas", "drawing", "editor")
    component = "graphEditor"
    _rules = sketch.Rules()

    def __new__(cls, graph: Any = None, **_: Any) -> Self:
        kind: Any = cls
        if cls is GraphEditor and isinstance(graph, Inquiry) and hasattr(graph, "refit"):
            kind = importlib.import_module("workbench.widgets.network").NetworkEditor
        made: Self = super().__new__(kind)
        return made

    def __init__(
        self,
        graph: Any = None,
        *,
        data: "TableLike | None" = None,
        intervened: str | None = "intervened",
        fixed: bool = False,
        loops: bool = False,
        seed: int = 0,
        ledger: LedgerLike = None,
        name: str | None = None,
    ) -> None:
        self.fixed = fixed
        self._rules = replace(self._rules, loops=loops)
        self._data = None if data is None else DataFindings(as_frame(data), intervened, seed)
        self._watched = self._paused = False
        self._cycle: list[Edge] = []
        given = nx.DiGraph() if graph is None else read_dag(graph)
        if graph is None and self._data:
            given.add_nodes_from(self._data.variables)
        self._labels = {str(node): node for node in given}
        start = sketch.snapshot(sketch.adopted(given, self._rules, self._layout))
        origin = content_id([sorted(self._labels), sorted(map(str, given.edges))])
        # The layout is left out unless it was given, since another release may draw another.
        marks = sketch.marks(start)
        places = {str(n): place for n in given if (place := place_of(given.nodes[n]))}
        store = Ledger.open(ledger)
        if not name:
            name = f"editor-{origin}"
            first = next(iter(store.read(Action, name)), None)
            if first and not _same_input(first, origin, marks, places):
                name = f"editor-{content_id([origin, marks, places])}"
        self.run = store.start("editor", {}, name)
        self._history = sketch.UndoStack(self.recorded())
        opened = self.recorded("open")[-1:]
        # A new starting graph under an old name is one more edit, so Undo brings the old back.
        self._replaced = bool(
            opened and graph is not None and not _same_input(opened[0], origin, marks, places)
        )
        if self._replaced or not opened:
            self._commit("open", graph=start, origin=origin, places=content_id(places))
        super().__init__(self.run)

    # What the graph implies

    @property
    def identification(self) -> Identification | None:
        """Paths and adjustment sets, once an exposure and an outcome are marked."""
        return findings.identification(self._structure())

    def independencies(self) -> pd.DataFrame:
        """What the graph implies and, given data, how each claim fares."""
        structure = self._structure()
        results: dict[Any, dict[str, Any]] = {}
        if self._data:
            self._data.test(structure)
            results = self._data.results(structure)
        rows = (asdict(c) | results.get(c, {}) for c in findings.independencies(structure))
        tested = ["p_value", "strength", "contradicted", "why_not", "rows"] if self._data else []
        return pd.DataFrame(rows, columns=["first", "second", "given", *tested])

    # Files

    @action(replies=True)
    def to_text(self, format: str = "dagitty") -> str:
        return formats.graph_text(self.graph, format)

    @action()
    def read_text(self, text: str, compare: bool = False) -> None:
        """Replace the graph with one written in any known format, or compare it with that."""
        if compare:
            self.compare(formats.parse_graph(text))
        else:
            self.graph = formats.parse_graph(text)

    @action(replies=True)
    def decode_upload(self, name: str, encoded: str) -> str:
        content = base64.b64decode(encoded)
        if len(content) > MAX_UPLOAD_BYTES:
            raise InputError(f"{name} is over {MAX_UPLOAD_BYTES:,} bytes. Is it a graph file?")
        return unix_lines(decode(content, name)[0])

    def save(self, path: "str | os.PathLike[str]", format: str | None = None) -> Path:
        """Write a graph file, or a picture if the format or the suffix is svg or png."""
        target = Path(path).expanduser()
        kind = format or target.suffix.lower().lstrip(".")
        if kind in ("svg", "png"):
            return write_file(target, figure_bytes(self.figure(), kind))
        return formats.save_graph(self.graph, target, format)

    def figure(self) -> "Figure":
        from workbench.widgets.portrait import portrait

        return portrait(self._working())

    # Showing

    @action()
    def watch(self) -> None:
        """Test the graph against the data after each edit. A live view asks for this."""
        self._watched, self._paused = True, False
        self.refresh()

    def follow_up(self) -> None:
        data, structure = self._data, self._structure()
        if not (data and self._watched) or self._paused or not data.outstanding(structure):
            return

        def work() -> None:
            try:
                data.test(structure)
                self.refresh()
                data.fit(structure)
            except BaseException:
                self._paused = True  # or the work that was stopped would at once begin again
                raise

        self.start("Testing against the data", work)

    def describe(self) -> dict[str, Any]:
        shown = findings.shown(self._working(), self._data, not self.fixed, self._rules.loops)
        if shown["data"]:
            shown["data"]["paused"] = self._paused
        return shown | self._controls()

    def _controls(self) -> dict[str, Any]:
        return {
            "fixed": self.fixed,
            "cycle": self._cycle,
            "can_undo": len(self._history.done) > 1,
            "can_redo": bool(self._history.undone),
            "formats": {
                key: {"title": kind.title, "suffix": (*kind.suffixes, ".csv")[0]}
                for key, kind in formats.FORMATS.items()
            },
        }

    def opening_notices(self) -> list[str]:
        changed = (
            "The graph that you gave has changed, and is shown. Undo brings the saved one back."
        )
        return [*super().opening_notices(), *([changed] if self._replaced else [])]

    def summary(self) -> str:
        graph = self._working()
        return f"{len(graph)} variables, {graph.number_of_edges()} edges"

    def picture(self) -> dict[str, str]:
        return figure_picture(self.figure())

    def _structure(self) -> Structure:
        return Structure.of(self._working())


def _same_input(opened: Action, origin: str, marks: str, places: dict[str, Point]) -> bool:
    state, given = opened.state, content_id(places)
    saved = (state["origin"], sketch.marks(state["graph"]), state.get("places", given))
    return saved == (origin, marks, given)
