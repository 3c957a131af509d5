"""The structure of a Bayesian network: BIF, and bnlearn's model strings. Also old DAGitty text."""

import re
from urllib.parse import unquote

import networkx as nx

from workbench.core.errors import InputError
from workbench.graphs.attributes import one_role, place_of
from workbench.graphs.marks import with_hidden_causes

MODEL_STRING = r'\s*(?:\[1\] )?"?((?:\s*\[[^\[\]"]++\])++)"?\s*'
_OLD_ROLES = {"E": "exposure", "O": "outcome", "A": "adjusted", "U": "unobserved"}


def read_bif(text: str) -> nx.DiGraph:
    """The Bayesian Interchange Format. Nodes keep their `states`; the tables are not read."""
    text = re.sub(
        r'\bproperty\b(?:"[^"]*+"|[^;"{}])*+;|("[^"\n]*+")|//.*|/\*(?s:.*?)(?:\*/|\Z)',
        lambda match: match[1] or " ",
        text,
    )
    graph = nx.DiGraph()
    for name, body in re.findall(r'\bvariable\s++("[^"]++"|[^\s{]++)\s*+\{([^}]*+)\}', text):
        graph.add_node(name.strip('"'), states=_words(body.partition("{")[2]))
    heads = re.findall(r"\bprobability\s*+\(([^{]*+)\{", text)
    if not heads:
        raise InputError("BIF needs a `probability` block for each variable, and this has none.")
    families = [_words(head.strip().removesuffix(")")) for head in heads]
    if bare := set(graph) - {family[0] for family in families}:
        raise InputError(f"{min(bare)!r} has no `probability` block. Is the file cut short?")
    return _with_families(graph, families)


def read_model_string(text: str) -> nx.DiGraph:
    """bnlearn's `[A][B|A][C|A:B]`: each node, with its parents after a bar."""
    if not (match := re.fullmatch(MODEL_STRING, text)):
        raise InputError("A model string looks like [A][B|A][C|A:B].")
    blocks = re.findall(r"\[([^\]]*)\]", match[1])
    families = [[name.strip() for name in re.split("[|:]", block)] for block in blocks]
    return _with_families(nx.empty_graph([f[0] for f in families], nx.DiGraph), families)


def read_old_dagitty(text: str) -> nx.DiGraph:
    """A line for each variable, an empty line, and then a line of children for each parent."""
    variables, *rest = re.split(r"\n\s*\n", text.strip())
    graph = nx.DiGraph()
    for line in variables.splitlines():
        match = re.fullmatch(r"(.*?\S) ([EOAUS]+|\d+)(?: @(\S+),(\S+))?", " ".join(line.split()))
        if not match:
            raise InputError(f"{line!r:.80} is not a variable with its status, such as `age 1`.")
        name = unquote(match[1])
        fields = one_role(name, [role for code, role in _OLD_ROLES.items() if code in match[2]])
        if place := place_of({"x": match[3], "y": match[4]}):
            fields |= {"x": place[0], "y": place[1]}
        graph.add_node(name, **fields, **({"selected": True} if "S" in match[2] else {}))
    for line in "\n".join(rest).splitlines():
        parent, *children = [unquote(word) for word in line.split() if not word.startswith("@")]
        _require_declared(graph, [parent, *children])
        graph.add_edges_from((parent, child) for child in children)
    # This format writes <-> as two opposite arrows.
    pairs = [(a, b) for a, b in graph.edges if a < b and graph.has_edge(b, a)]
    graph.remove_edges_from([*pairs, *(pair[::-1] for pair in pairs)])
    return with_hidden_causes(graph, pairs)


def _words(text: str) -> list[str]:
    return [word.strip('"') for word in re.findall(r'"[^"]*"|[^\s,|]+', text)]


def _with_families(graph: nx.DiGraph, families: list[list[str]]) -> nx.DiGraph:
    for child, *parents in families:
        _require_declared(graph, [child, *parents])
        graph.add_edges_from((parent, child) for parent in parents)
    return graph


def _require_declared(graph: nx.DiGraph, names: list[str]) -> None:
    for name in names:
        if name not in graph:
            raise InputError(f"{name!r:.80} has an edge, but is not listed as a variable.")
