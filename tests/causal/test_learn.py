import networkx as nx
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench import envs
from workbench.causal.examples import survey


def experiment(nodes=6, seed=0, rows=900, **options):
    world = envs.CausalWorld(nodes, seed, envs.Budget(), **options)
    return survey(world, rows), world.reveal()


def chain(rows=600, seed=0, clamp_y=None):
    """x → y → z, linear and Gaussian, with y = 2x and z = -y."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    y = 2 * x + rng.normal(size=rows) if clamp_y is None else np.full(rows, clamp_y)
    frame = pd.DataFrame({"x": x, "y": y, "z": rng.normal(size=rows) - y})
    return frame.assign(intervened=None if clamp_y is None else "y")


def test_ten_nodes_from_a_thousand_rows():
    cases = [experiment(10, seed, 1000) for seed in range(100, 105)]
    assert np.mean([wb.shd(truth, wb.learn_graph(table).graph) for table, truth in cases]) <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"mechanism": "network"},
        {"additive_noise": False},
        {"mechanism": "linear", "noise": "heavy_tailed"},
        {"mechanism": "linear", "noise": "skewed"},
        {"interventions": "soft"},
        {"batch_effects": 0.4},
        {"off_target": 1.0},
        *({"values": kind} for kind in ("skewed", "counts", "binary", "categorical", "mixed")),
        {"missing": 0.1},
        {"measurement_noise": 0.1},
        {"redundant_columns": True},
        {"nodes": 20, "rows": 2000},
    ],
    ids=str,
)
def test_what_real_experiments_bring(options):
    table, truth = experiment(**options)
    assert wb.shd(truth, wb.learn_graph(table).graph) <= 2 < truth.number_of_edges() / 3


def test_several_targets_in_a_row_and_a_batch_column():
    world = envs.CausalWorld(5, 1, envs.Budget(), max_targets=2, batch_effects=0.4)
    parts = [world.observe(100).assign(intervened="", plate=f"p{i}") for i in range(3)]
    for pair in nx.utils.pairwise(world.variables, cyclic=True):
        rows = world.do_intervention(pair, [1.5, -1.5], 100)
        parts.append(rows.assign(intervened="; ".join(pair), plate=pair[0]))
    fit = wb.learn_graph(pd.concat(parts), batch="plate")
    assert wb.shd(world.reveal(), fit.graph) <= 1
    assert any("offset" in note for note in fit.adjustments)


def test_each_clamp_value_gets_an_offset_of_its_own():
    table, truth = experiment(8, 1, 1600, mechanism="linear", batch_effects=0.7)
    assert wb.shd(truth, wb.learn_graph(table).graph) == 0


def test_batch_effects_on_curved_mechanisms_make_no_edges():
    table, truth = experiment(10, 0, 1000, edges_per_node=2, batch_effects=0.5)
    fit = wb.learn_graph(table)
    assert wb.shd(truth, fit.graph) == 0
    assert "only rows with an offset" in " ".join(fit.notices)


@pytest.mark.parametrize("seed", range(2))
def test_siblings_with_intricate_mechanisms_get_no_edge(seed):
    a, b, *noise = np.random.default_rng(seed).normal(size=(4, 1500))
    ridge = np.tanh(3 * (a - b)) + np.tanh(3 * (a + b) - 2)
    frame = pd.DataFrame({"a": a, "b": b, "c": ridge + noise[0] / 4, "d": ridge + a + noise[1] / 4})
    fit = wb.learn_graph(frame, tiers=[["a", "b"], ["c", "d"]])
    assert set(fit.graph.edges) == {("a", "c"), ("b", "c"), ("a", "d"), ("b", "d")}
    assert "richer function" in " ".join(fit.adjustments)


def test_parents_that_act_together_are_not_taken_for_batch_effects():
    worlds = [experiment(8, seed, 1500, mechanism="network") for seed in range(3)]
    fits = [wb.learn_graph(table, method="quick") for table, _ in worlds]
    assert not any("offset" in note for fit in fits for note in fit.adjustments)


def test_order_and_units_do_not_matter():
    table, _ = experiment(5, 3, 200, values="mixed")
    other = table.sample(frac=1, random_state=0)[table.columns[::-1]]
    other[["Gene_A", "Gene_C"]] = other[["Gene_A", "Gene_C"]] * [1e90, 1e-4] + [273, 1]
    first, second = wb.learn_graph(table), wb.learn_graph(other)
    assert set(first.graph.edges) == set(second.graph.edges)
    assert (first.edge_probabilities - second.edge_probabilities).abs().max().max() < 0.02


def test_an_equivalence_class_is_unsettled_until_an_intervention(tmp_path):
    stored = {"hidden_causes": False, "ledger": tmp_path / "l", "run": "lab"}
    fit = wb.learn_graph(chain(), **stored)
    assert {frozenset(edge) for edge in fit.unsettled} == {frozenset("xy"), frozenset("yz")}
    assert fit.test(fit.hypothesis).verdict == "inconclusive"
    assert fit.next_experiments(1).iloc[0]["variable"] == "y"
    results = chain(100, 1, clamp_y=3.0)
    later = wb.learn_graph(results, **stored)
    assert (sorted(later.graph.edges), later.unsettled) == ([("x", "y"), ("y", "z")], [])
    assert later.test(later.hypothesis).verdict == "supported"
    for repeat in (None, results, pd.concat([chain(), results])):
        assert len(wb.learn_graph(repeat, **stored).table) == 700
    assert wb.learn_graph(chain()).add(results).unsettled == []


def test_a_prediction_covers_doubt_about_the_graph():
    unsure = wb.learn_graph(chain()).predict({"y": 2}).loc["z"]
    assert unsure["low"] < -1.8
    assert unsure["high"] > -0.1
    sure = wb.learn_graph(pd.concat([chain(), chain(100, 1, clamp_y=-3.0)])).predict({"y": 2})
    assert sure.at["z", "low"] < -2 < sure.at["z", "high"] < sure.at["z", "low"] + 1
    assert sure.at["x", "effect"] == 0


def test_a_batch_is_varied_and_heeds_costs_and_limits():
    fit = wb.learn_graph(envs.CausalWorld(8, 2).observe(150))
    batch = fit.next_experiments(4)
    assert batch["variable"].nunique() >= 3
    best = batch["variable"].iloc[0]
    assert fit.next_experiments(1, costs={best: 1000})["variable"].iloc[0] != best
    limited = fit.next_experiments(3, manipulable={"Gene_A": [0.5]})
    assert limited[["variable", "value"]].to_numpy().tolist() == [["Gene_A", 0.5]]


def test_a_hidden_common_cause_is_flagged_and_gets_no_edge():
    table, truth = experiment(6, 0, 1500, hidden_causes=1)
    fit = wb.learn_graph(table)
    assert fit.confounded == truth.graph["confounded"]
    assert wb.shd(truth, fit.graph) == 0
    joined = fit.propose({"edges": [*truth.edges, *fit.confounded]})
    assert fit.test(joined).verdict == "confounded"


@pytest.mark.parametrize(("nodes", "method"), [(6, "bayes"), (6, "quick"), (17, "bayes")])
def test_background_knowledge_holds_against_the_data(nodes, method):
    table, truth = experiment(nodes, rows=600)
    (a, b), banned = sorted(truth.edges)[0], sorted(truth.edges)[-1]
    last = next(n for n in truth if truth.out_degree(n) and n not in (a, b))
    tiers = [[name for name in truth if name != last], [last]]
    fit = wb.learn_graph(table, required=[(b, a)], forbidden=[banned], tiers=tiers, method=method)
    assert nx.is_directed_acyclic_graph(fit.graph)
    assert fit.graph.has_edge(b, a)
    assert not fit.graph.has_edge(*banned)
    assert fit.graph.out_degree(last) == 0
    chances = fit.edge_probabilities
    assert (chances.at[b, a], chances.at[banned], chances.loc[last].sum()) == (1, 0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("x", "y")], "forbidden": [("x", "y")]}, "x → y is also forbidden"),
        ({"required": [("x", "y")], "tiers": [["y"], ["x"]]}, "x → y points back"),
        ({"required": [("x", "y"), ("y", "x")]}, "x → y → x"),
        ({"forbidden": [("x", "w")]}, "Unknown variable 'w'"),
        ({"intervened": "target"}, "Unknown column 'target'"),
        ({"method": "ges", "required": [("x", "y")]}, "obey background"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, message):
    with pytest.raises(wb.InputError, match=message):
        wb.learn_graph(chain(50), **options)


def test_bad_cells_are_named():
    with pytest.raises(wb.InputError, match="Unknown variable 'drug'"):
        wb.learn_graph(chain(50).assign(intervened="drug"))
    table = chain(50).astype({"x": object})
    table.loc[7, "x"] = "oops"
    with pytest.raises(wb.InputError, match="'oops' in row 7"):
        wb.learn_graph(table)


@pytest.mark.parametrize("shape", [(8, 30), (3, 2), (20, 70)])
def test_more_variables_than_rows_gives_few_edges(shape):
    fit = wb.learn_graph(pd.DataFrame(np.random.default_rng(0).normal(size=shape)))
    assert len(fit.graph) == shape[1]
    assert fit.graph.number_of_edges() <= shape[1] / 2


def test_odd_columns_are_set_aside_and_said_to_be():
    table = chain(300).assign(
        copy=lambda t: 3 * t.z,
        empty=np.nan,
        sample=[f"s{i}" for i in range(300)],
        day=pd.date_range("2020-01-01", periods=300),
        sign=lambda t: np.where(t.x + np.random.default_rng(1).normal(size=300) > 0, "up", "down"),
    )
    fit = wb.learn_graph(table, ledger=wb.Ledger())
    notes = " ".join(fit.adjustments)
    assert all(word in notes for word in ("repeats", "empty", "sample", "day", "categories"))
    assert fit.graph.to_undirected().has_edge("x", "sign")


def test_rows_with_no_measurement_are_not_invented():
    table = chain()
    fit = wb.learn_graph(table.reindex(range(-40, len(table))))
    assert fit.adjustments == ["40 rows with no measurement were left out."]
    assert fit.edge_probabilities.equals(wb.learn_graph(table).edge_probabilities)


def test_a_variable_that_is_always_set_is_a_root():
    fit = wb.learn_graph(chain().assign(intervened="x"))
    assert sorted(fit.graph.edges) == [("x", "y"), ("y", "z")]


@pytest.mark.parametrize("method", ["pc", "ges", "boss"])
def test_baselines_find_a_collider_and_leave_a_pair_open(method):
    a, b, c, d, e = np.random.default_rng(1).normal(size=(5, 2000))
    table = pd.DataFrame({"e": d + e, "d": d, "c": a + b + c, "b": b, "a": a})
    fit = wb.learn_graph(table, method=method)
    assert set(fit.graph.edges) - set(fit.unsettled) == {("a", "c"), ("b", "c")}
    assert fit.edge_probabilities.at["d", "e"] == 0.5


@pytest.mark.parametrize(
    ("name", "file", "method", "most", "least_f1"),
    [
        ("sachs", "sachs.csv", "bayes", 12, 0.42),
        ("light_tunnel", "light_tunnel.csv.gz", "quick", 20, 0.7),
    ],
)
def test_real_measurements(reference_data, name, file, method, most, least_f1):
    fit = wb.learn_graph(reference_data / file, method=method)
    score = wb.compare_graphs(reference_data / f"{name}_edges.csv", fit.graph)
    assert score.shd <= most
    assert score.f1 >= least_f1


@pytest.mark.parametrize(
    "revise",
    [lambda t: t.assign(x=t.x.mask(t.index == 3, 9)), lambda t: t.drop(5), lambda t: t.round(4)],
    ids=["corrected", "shortened", "rounded"],
)
def test_another_version_of_a_table_is_not_counted_again(tmp_path, revise):
    stored = {"ledger": tmp_path / "lab.db", "run": "chain"}
    wb.learn_graph(chain(), **stored)
    with pytest.raises(wb.InputError, match="already in this run, in a table of 600"):
        wb.learn_graph(revise(chain()), **stored)
    assert len(wb.learn_graph(chain(seed=1), **stored).table) == 1200


def test_the_sign_of_an_eigenvector_does_not_change_the_advice(monkeypatch):
    table, _ = experiment(4, rows=60)
    before, eigh = wb.learn_graph(table).next_experiments(), np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda x: (eigh(x)[0], eigh(x)[1] * flips[: len(x)]))
    flips = np.resize([1, -1, -1], 99)
    pd.testing.assert_frame_equal(wb.learn_graph(table).next_experiments(), before)


def test_rounding_error_does_not_change_what_boss_finds():
    for seed in range(12):
        table, _ = experiment(10, seed, 400, edges_per_node=2)
        numbers = table.drop(columns="intervened")
        a, b = (wb.learn_graph(t, method="boss").graph for t in (numbers, numbers * 1.1 + 0.3))
        assert set(a.edges) == set(b.edges)


def test_rows_that_repeat_by_chance_are_added():
    first, second = ((chain(seed=seed)[["x", "y", "z"]] > 0).astype(int) for seed in (0, 1))
    assert len(wb.learn_graph(first).add(second).table) == 1200


def test_a_prediction_beyond_the_data_warns_and_does_not_flatten():
    fit = wb.learn_graph(pd.concat([chain(), chain(100, 1, clamp_y=3)]))
    with pytest.warns(UserWarning, match="x was seen only from"):
        far = fit.predict({"x": 30})
    assert far.loc[["y", "z"], "mean"].tolist() == pytest.approx([60, -60], rel=0.1)


def test_the_column_of_targets_is_found_by_its_content():
    table = pd.concat([chain(), chain(100, 1, clamp_y=3)])
    fit = wb.learn_graph(table.rename(columns={"intervened": "treatment"}))
    assert set(fit.graph.edges) == {("x", "y"), ("y", "z")}
    assert fit.adjustments == ["The column 'treatment' was read as the variables acted on."]
    assert fit.next_experiments(1, manipulable={"x": 2})["value"].tolist() == [2]
