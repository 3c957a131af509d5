"""The edits that can be made to a graph in a widget. Each is saved, and is one step of Undo."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import networkx as nx
from traitlets import Bunch

from workbench.core.errors import InputError, require_choice
from workbench.core.records import Action
from workbench.graphs import formats
from workbench.graphs.adjustment import Edge
from workbench.graphs.attributes import ROLES
from workbench.graphs.convert import read_dag
from workbench.graphs.layout import Point, layered_layout
from workbench.widgets import sketch
from workbench.widgets.findings import Structure
from workbench.widgets.view import View, action


class GraphEdits(View):
    """The half of `GraphEditor` that holds the graph and its history."""

    fixed: bool
    _rules: sketch.Rules
    _history: sketch.UndoStack
    _labels: dict[str, Any]
    _cycle: list[Edge]
    _pinned: list[list[str]] | None = None
    _open_edit: nx.DiGraph | None = None

    # Reading

    @property
    def graph(self) -> nx.DiGraph:
        """A copy of the graph. Assign to this to replace it; `observe(f, "graph")` hears edits."""
        graph = self._working()
        graph.graph.pop("reference", None)
        self._annotate(graph)
        return nx.relabel_nodes(graph, self._labels)

    @graph.setter
    def graph(self, graph: Any) -> None:
        given = self._read(graph)
        if self.fixed:
            with self.one_edit("replace") as working:
                for node in given:
                    sketch.known(working, node)
                adopted = sketch.adopted(given, self._rules, lambda _: {})
                working.clear_edges()
                for a, b, required in adopted.edges(data="required"):
                    working.add_edge(a, b, **({"required": True} if required else {}))
                if "forbidden" in given.graph:
                    working.graph["forbidden"] = adopted.graph["forbidden"]
        else:
            adopted = sketch.adopted(given, self._rules)
            self._labels |= {str(node): node for node in given}
            with self.one_edit("replace") as working:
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

    # Editing

    @action()
    def add_node(self, name: str, position: Point | None = None) -> None:
        with self.one_edit("add_node") as graph:
            self._require_new(graph, name)
            place = sketch.free_place(graph) if position is None else position
            graph.add_node(str(name))
            sketch.move(graph, {name: place})

    @action()
    def rename_node(self, old: str, new: str) -> None:
        with self.one_edit("rename_node") as graph:
            self._require_new(graph, new)
            sketch.rename(graph, sketch.known(graph, old), str(new))

    @action()
    def remove_node(self, name: str) -> None:
        self._require_free()
        with self.one_edit("remove_node") as graph:
            graph.remove_node(sketch.known(graph, name))

    @action()
    def move(self, positions: Mapping[Any, Point]) -> None:
        with self.one_edit("move") as graph:
            sketch.move(graph, dict(positions))

    @action()
    def arrange(self) -> None:
        """Lay the graph out in layers, causes above effects."""
        with self.one_edit("arrange") as graph:
            sketch.move(graph, self._layout(graph))

    @action()
    def add_edge(self, cause: str, effect: str) -> None:
        with self.one_edit("add_edge") as graph:
            sketch.connect(graph, str(cause), str(effect), self._rules)

    @action()
    def remove_edge(self, cause: str, effect: str) -> None:
        with self.one_edit("remove_edge") as graph:
            sketch.disconnect(graph, str(cause), str(effect))

    @action()
    def reverse_edge(self, cause: str, effect: str) -> None:
        with self.one_edit("reverse_edge") as graph:
            sketch.disconnect(graph, str(cause), str(effect))
            if graph.has_edge(str(effect), str(cause)):
                raise InputError(f"There is already an edge {effect} → {cause}.")
            sketch.connect(graph, str(effect), str(cause), self._rules)

    @action()
    def mark_edge(self, cause: str, effect: str, mark: str | None) -> None:
        """Make an edge "required" or "forbidden"; None puts it back as it was before."""
        require_choice("mark", mark, ["required", "forbidden", None])
        with self.one_edit("mark_edge") as graph:
            ends = sketch.known(graph, cause), sketch.known(graph, effect)
            if mark or self._history.held_unmarked(*ends):
                sketch.mark(graph, *ends, mark, self._rules)
            elif graph.has_edge(*ends) or list(ends) in graph.graph["forbidden"]:
                sketch.disconnect(graph, *ends)

    @action()
    def set_role(self, name: str, role: str | None) -> None:
        """Mark a variable "exposure", "outcome", "adjusted" or "unobserved"; None clears it."""
        require_choice("role", role, [*ROLES, None])
        with self.one_edit("set_role") as graph:
            sketch.cast(graph, name, role)

    @action()
    def adjust_for(self, names: Iterable[str]) -> None:
        """Make these the adjusted variables."""
        with self.one_edit("adjust_for") as graph:
            for node in Structure.of(graph).marked("adjusted"):
                sketch.cast(graph, node, None)
            for node in [names] if isinstance(names, str) else names:
                sketch.cast(graph, node, "adjusted")

    @action()
    def compare(self, reference: Any) -> None:
        """Show which edges are correct, missing, extra or reversed against `reference`."""
        with self.one_edit("compare") as graph:
            graph.graph.pop("reference", None)
            if reference is not None:
                other = formats.named(read_dag(reference))
                sketch.validate(other, self._rules)
                graph.graph["reference"] = [
                    [sketch.known(graph, n) for n in e] for e in other.edges
                ]

    @action()
    def undo(self) -> None:
        self._travel("undo", len(self._history.done) > 1)

    @action()
    def redo(self) -> None:
        self._travel("redo", bool(self._history.undone))

    def pin_reference(self, reference: nx.DiGraph) -> None:
        """Compare with a graph from now on, whatever is undone, as with a truth that was shown."""
        self._pinned = [[str(cause), str(effect)] for cause, effect in reference.edges]
        self.refresh()

    def _read(self, graph: Any) -> nx.DiGraph:
        """A graph that is to replace the present one, with a direction for each edge."""
        return read_dag(graph)

    def _layout(self, graph: nx.DiGraph) -> dict[Any, Point]:
        return layered_layout(graph)

    def _annotate(self, graph: nx.DiGraph) -> None:
        """Add to a copy for the user what is known of it but not stored with it."""

    def _working(self) -> nx.DiGraph:
        graph = sketch.restored(self._history.done[-1])
        if self._pinned is not None:
            graph.graph["reference"] = [*map(list, self._pinned)]
        return graph

    @contextmanager
    def one_edit(self, name: str) -> Iterator[nx.DiGraph]:
        """Make all the edits in a block one step of Undo. They are kept only if all succeed."""
        with self._lock:
            if self._open_edit is not None:
                yield self._open_edit
                return
            graph, self._cycle = self._working(), []
            before, self._open_edit = sketch.snapshot(graph), graph
            try:
                yield graph
            except sketch.CycleError as error:
                self._cycle = list(nx.utils.pairwise(error.cycle, cyclic=True))
                raise
            finally:
                self._open_edit = None
                if self._cycle:
                    self.refresh()
            sketch.drop_stale_knowledge(graph)
            sketch.validate(graph, self._rules)
            if (changed := sketch.snapshot(graph)) != before:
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
