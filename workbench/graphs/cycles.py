"""Feedback loops in a directed graph."""

import networkx as nx


def without_cycles(graph: nx.DiGraph) -> nx.DiGraph:
    """A DAG that keeps the edges in order of `probability`, but for any that would close a loop."""
    dag = graph.copy()
    for members in nx.strongly_connected_components(graph):
        inner = list(graph.subgraph(members).edges(data=True))
        dag.remove_edges_from(inner)
        inner.sort(key=lambda edge: (-round(edge[2].get("probability", 1), 6), str(edge[:2])))
        kept = nx.empty_graph(members, nx.DiGraph)
        for cause, effect, attributes in inner:
            if not nx.has_path(kept, effect, cause):
                kept.add_edge(cause, effect)
                dag.add_edge(cause, effect, **attributes)
    return dag
