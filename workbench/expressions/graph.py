"""An equation as a directed graph that flows from variables and constants to the result."""

import networkx as nx
import sympy

from workbench.core.errors import InputError
from workbench.expressions.writing import format_expression

_SIGNS = {"Add": "+", "Mul": "×", "Pow": "^", "Abs": "abs"}


def equation_graph(law: sympy.Expr, target: str = "y") -> nx.DiGraph:
    """A law as a directed graph of its variables, constants and operations. Repeats are shared.

    Nodes have a `kind` (variable, constant, operation or result) and a `label`. A constant has its
    `value` and an operation its `operation`. An edge's `argument` is its place among the
    operation's arguments, so the graph holds the whole law.

    Parameters
    ----------
    law : sympy.Expr
    target : str
        The name of the result's node.

    Returns
    -------
    DiGraph

    Examples
    --------
    >>> graph = equation_graph(sympy.Symbol("m") * sympy.Symbol("a"), "F")
    >>> sorted(kind for _, kind in graph.nodes(data="kind"))
    ['operation', 'result', 'variable', 'variable']
    """
    variables = {symbol.name for symbol in law.free_symbols}
    if target in variables:
        raise InputError(f"{target!r} is a variable of the law. Give its result another name.")
    graph, taken = nx.DiGraph(), {target, *variables}
    shared: dict[sympy.Expr, str] = {}

    def fresh(label: str) -> str:
        name = f"{label} #{len(graph)}"
        while name in taken:
            name += "'"
        return name

    def add(part: sympy.Expr) -> str:
        if part in shared:
            return shared[part]
        if part.is_Symbol:
            node = part.name
            graph.add_node(node, kind="variable", label=node)
        elif part.is_number:
            label = format_expression(part, 4)
            graph.add_node(node := fresh(label), kind="constant", label=label, value=float(part))
            return node
        else:
            sources = [add(argument) for argument in part.args]
            operation = type(part).__name__
            label = _SIGNS.get(operation, operation)
            graph.add_node(node := fresh(label), kind="operation", label=label, operation=operation)
            for place, source in enumerate(sources):
                if graph.has_edge(source, node):  # as in x**x, which needs a second edge
                    graph.add_node(copy := fresh("+"), kind="operation", label="+", operation="Add")
                    graph.add_edge(source, copy, argument=0)
                    source = copy
                graph.add_edge(source, node, argument=place)
        shared[part] = node
        return str(node)

    last = add(law)
    graph.add_node(target, kind="result", label=target)
    graph.add_edge(last, target, argument=0)
    return graph
