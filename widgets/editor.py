"""`GraphEditor`: draw a causal graph by hand, and see at once what it implies."""

import base64
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import pandas as pd
from traitlets import Bunch

from workbench.core.errors import InputError, require_choice
from workbench.core.ledger import Ledger, LedgerLike
from workbench.core.records import Action, content_id
from workbench.files.table import TableLike, as_frame
from workbench.files.text import decode, unix_lines, write_file
from workbench.graphs import formats
from workbench.graphs.adjustment import Edge, Identification
from workbench.graphs.attributes import ROLES, place_of
from workbench.graphs.convert import read_dag
from workbench.graphs.layout import Point, layered_layout
from workbench.widgets import findings, sketch
from workbench.widgets.findings import DataFindings, Structure
from workbench.widgets.view import View, action, figure_bytes, figure_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_UPLOAD_BYTES = 5_000_000


class GraphEditor(View):
    """An editable DAG.

    Parameters
    ----------
    graph : DiGraph, edge list, path or text, optional
        The graph to start from.
    data : DataFrame or path, optional
        The independencies that the graph implies are tested on it after each edit.
    intervened : str, optional
        The column that says which variable a row acted on.
    fixed : bool
        Whether only edges and places can be edited.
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

    assets = ("canvas", "drawing", "editor")
    component = "graphEditor"

    def __init__(
        self,
        graph: Any = None,
        *,
        data: "TableLike | None" = None,
        intervened: str | None = "intervened",
        fixed: bool = False,
        seed: int = 0,
        ledger: LedgerLike = None,
        name: str | None = None,
    ) -> None:
        self.fixed = fixed
        self._data = None if data is None else DataFindings(as_frame(data), intervened, seed)
        self._watched = self._paused = False
        self._cycle: list[Edge] = []
        given = nx.DiGraph() if graph is None else read_dag(graph)
        if graph is None and self._data:
            given.add_nodes_from(self._data.variables)
        self._labels = {str(node): node for node in given}
        start = sketch.snapshot(sketch.adopted(given))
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
        self._history = sketch.History(self.recorded())
        opened = self.recorded("open")[-1:]
        # A new starting graph under an old name is one more edit, so Undo brings the old back.
        self._replaced = bool(
            opened and graph is not None and not _same_input(opened[0], origin, marks, places)
        )
        if self._replaced or not opened:
            self._commit("open", graph=start, origin=origin, places=content_id(places))
        super().__init__(self.run)

    # Reading

    @property
    def graph(self) -> nx.DiGraph:
        """A copy of the graph. Assign to this to replace it; `observe(f, "graph")` hears edits."""
        graph = self._working()
        graph.graph.pop("reference", None)
        return nx.relabel_nodes(graph, self._labels)

    @graph.setter
    def graph(self, graph: Any) -> None:
        given = read_dag(graph)
        if self.fixed:
            for node in given:
                require_choice("variable", str(node), self._working())
            with self._editing("replace") as working:
                working.clear_edges()
                working.add_edges_from(sketch.adopted(given).edges)
        else:
            adopted = sketch.adopted(given)
            self._labels |= {str(node): node for node in given}
            with self._editing("replace") as working:
                working.clear()
                working.update(adopted)

    @property
    def positions(self) -> dict[Any, Point]:
        """Each node's (x, y), in node widths and layers. y grows downward."""
        return {node: (place["x"], place["y"]) for node, place in self.graph.nodes(data=True)}

    @positions.setter
    def positions(self, positions: Mapping[Any, Point]) -> None:
        self.move(positions)

    @property
    def roles(self) -> dict[Any, str]:
        return {node: role for node, role in self.graph.nodes(data="role") if role}

    @property
    def required(self) -> list[Edge]:
        """For `learn_graph(required=...)`."""
        return [(a, b) for a, b, required in self.graph.edges(data="required") if required]

    @property
    def forbidden(self) -> list[Edge]:
        """For `learn_graph(forbidden=...)`. These are not edges of `graph`."""
        label = self._labels.get
        return [(label(a, a), label(b, b)) for a, b in self._working().graph["forbidden"]]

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
        tested = ["p_value", "strength", "contradicted", "why_not"] if self._data else []
        return pd.DataFrame(rows, columns=["first", "second", "given", *tested])

    # Editing

    @action()
    def add_node(self, name: str, position: Point | None = None) -> None:
        with self._editing("add_node") as graph:
            self._require_new(graph, name)
            place = sketch.free_place(graph) if position is None else position
            graph.add_node(str(name))
            sketch.move(graph, {name: place})

    @action()
    def rename_node(self, old: str, new: str) -> None:
        with self._editing("rename_node") as graph:
            self._require_new(graph, new)
            sketch.rename(graph, sketch.known(graph, old), str(new))

    @action()
    def remove_node(self, name: str) -> None:
        self._require_free()
        with self._editing("remove_node") as graph:
            graph.remove_node(sketch.known(graph, name))

    @action()
    def move(self, positions: Mapping[Any, Point]) -> None:
        with self._editing("move") as graph:
            sketch.move(graph, dict(positions))

    @action()
    def arrange(self) -> None:
        """Lay the graph out in layers, causes above effects."""
        with self._editing("arrange") as graph:
            sketch.move(graph, layered_layout(graph))

    @action()
    def add_edge(self, cause: str, effect: str) -> None:
        with self._editing("add_edge") as graph:
            sketch.connect(graph, str(cause), str(effect))

    @action()
    def remove_edge(self, cause: str, effect: str) -> None:
        with self._editing("remove_edge") as graph:
            sketch.disconnect(graph, str(cause), str(effect))

    @action()
    def reverse_edge(self, cause: str, effect: str) -> None:
        with self._editing("reverse_edge") as graph:
            sketch.disconnect(graph, str(cause), str(effect))
            sketch.connect(graph, str(effect), str(cause))

    @action()
    def mark_edge(self, cause: str, effect: str, mark: str | None) -> None:
        """Make an edge "required" or "forbidden"; None leaves it an ordinary edge."""
        require_choice("mark", mark, ["required", "forbidden", None])
        with self._editing("mark_edge") as graph:
            sketch.mark(graph, sketch.known(graph, cause), sketch.known(graph, effect), mark)

    @action()
    def set_role(self, name: str, role: str | None) -> None:
        """Mark a variable "exposure", "outcome", "adjusted" or "unobserved"; None clears it."""
        require_choice("role", role, [*ROLES, None])
        with self._editing("set_role") as graph:
            sketch.cast(graph, name, role)

    @action()
    def adjust_for(self, names: Iterable[str]) -> None:
        """Make these the adjusted variables."""
        with self._editing("adjust_for") as graph:
            for node in Structure.of(graph).marked("adjusted"):
                sketch.cast(graph, node, None)
            for node in [names] if isinstance(names, str) else names:
                sketch.cast(graph, node, "adjusted")

    @action()
    def compare(self, reference: Any) -> None:
        """Show which edges are correct, missing, extra or reversed against `reference`."""
        with self._editing("compare") as graph:
            graph.graph.pop("reference", None)
            if reference is not None:
                other = formats.named(read_dag(reference))
                sketch.validate(other)
                graph.graph["reference"] = [
                    [sketch.known(graph, n) for n in e] for e in other.edges
                ]

    @action()
    def undo(self) -> None:
        self._travel("undo", len(self._history.done) > 1)

    @action()
    def redo(self) -> None:
        self._travel("redo", bool(self._history.undone))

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
            except Exception:
                self._paused = True  # or the work that was stopped would at once begin again
                raise

        self.start("Testing against the data", work)

    def describe(self) -> dict[str, Any]:
        shown = findings.shown(self._working(), self._data, implications=not self.fixed)
        if shown["data"]:
            shown["data"]["paused"] = self._paused
        return shown | {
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
        return super().opening_notices() + [changed] * self._replaced

    def summary(self) -> str:
        graph = self._working()
        return f"{len(graph)} variables, {graph.number_of_edges()} edges"

    def picture(self) -> dict[str, str]:
        return figure_picture(self.figure())

    def _working(self) -> nx.DiGraph:
        return sketch.restored(self._history.done[-1])

    def _structure(self) -> Structure:
        return Structure.of(self._working())

    @contextmanager
    def _editing(self, name: str) -> Iterator[nx.DiGraph]:
        """Yield a copy to change. It is kept only if it ends up valid and in the ledger."""
        with self._lock:
            graph, self._cycle = self._working(), []
            try:
                yield graph
            except sketch.CycleError as error:
                self._cycle = list(nx.utils.pairwise(error.cycle, cyclic=True))
                self.refresh()
                raise
            sketch.drop_stale_knowledge(graph)
            sketch.validate(graph)
            if (changed := sketch.snapshot(graph)) != self._history.done[-1]:
                self._commit(name, graph=changed)
                self._announce()

    def _travel(self, name: str, possible: bool) -> None:
        with self._lock:
            if possible:
                self._commit(name)
                self._announce()

    def _commit(self, name: str, **state: Any) -> None:
        event = Action(name=name, state=state)
        self.run.write(event)
        self._history.follow(event)

    def _announce(self) -> None:
        self.refresh()
        self.notify_change(Bunch(name="graph", old=None, new=self.graph, owner=self, type="change"))
        self.follow_up()

    def _require_free(self) -> None:
        if self.fixed:
            raise InputError("The variables here are fixed. Only edges and places can change.")

    def _require_new(self, graph: nx.DiGraph, name: str) -> None:
        self._require_free()
        if str(name) in graph:
            raise InputError(f"There is already a variable named {name!r}. Choose another name.")


def _same_input(opened: Action, origin: str, marks: str, places: dict[str, Point]) -> bool:
    state, given = opened.state, content_id(places)
    saved = (state["origin"], sketch.marks(state["graph"]), state.get("places", given))
    return saved == (origin, marks, given)
