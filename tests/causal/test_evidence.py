"""An answer is only as sure as its evidence, on any kind of table."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.search.ScoreBased.ExactSearch import bic_exact_search

import workbench as wb
from workbench import envs
from workbench.benchmarks.bayes_nets import hill_climb, sample_bif
from workbench.benchmarks.causal import large_survey
from workbench.benchmarks.screens import planted_lags
from workbench.causal import Settings, survey


def noise(count, rows=1000, seed=0):
    return np.random.default_rng(seed).normal(size=(count, rows))


def bases(fit):
    return fit.edges.set_index(["cause", "effect"]).basis.to_dict()


@pytest.mark.parametrize("method", ["bayes", "quick"])
def test_a_collider_without_hidden_causes_is_sure_and_a_chain_is_not(method):
    a, b, e, f, g = noise(5, 5000)
    c = a + b + e / 4
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": c + f / 4, "e": c + g / 4})
    assert wb.learn_graph(table, method=method).edges.probability.max() < 0.9
    fit = wb.learn_graph(table, method=method, hidden_causes=False)
    assert bases(fit) == dict.fromkeys([("a", "c"), ("b", "c"), ("c", "d"), ("c", "e")], "collider")
    assert fit.edges.probability.min() >= 0.9
    chain = wb.learn_graph(pd.DataFrame({"x": a, "y": a + b, "z": a + b + e}), method=method)
    assert set(chain.edges.kind) == {"undirected"}
    assert (len(chain.unsettled), chain.loops) == (2, [])


def test_no_fire_index_is_a_sure_cause_of_the_weather(reference_data):
    fit = wb.learn_graph(reference_data / "observed" / "algerian-forest-fires.csv")
    indices, weather = (
        ["FFMC", "DMC", "DC", "ISI", "BUI", "FWI"],
        ["Temperature", "Ws", "Rain", "RH"],
    )
    assert fit.edge_probabilities.loc[indices, weather].max().max() < 0.9


def test_a_direction_from_a_curve_is_never_sure_until_it_is_known():
    x, e = noise(2)
    table = pd.DataFrame({"x": x, "y": x**2 + e / 3})
    fit, told = wb.learn_graph(table), wb.learn_graph(table, tiers=["x", "y"])
    assert (bases(fit), fit.unsettled) == ({("x", "y"): "shape"}, [("x", "y")])
    assert 0.6 < fit.edge_probabilities.at["x", "y"] < 0.8
    assert (bases(told), told.unsettled) == ({("x", "y"): "knowledge"}, [])


def test_clean_experiments_still_give_sure_edges():
    world = envs.CausalWorld(10, 7, envs.Budget())
    fit = wb.learn_graph(survey(world, 1000))
    assert bases(fit) == dict.fromkeys(world.reveal().edges, "intervention")
    assert fit.edges.probability.min() > 0.95
    assert "Every variable was perturbed. An edge that moves" in fit.test(fit.hypothesis).reason


def test_an_edge_that_one_batch_makes_is_not_sure():
    x, e = noise(2, 1200)
    batch = np.repeat(range(6), 200)
    table = pd.DataFrame({"x": x, "y": e + 1.2 * x * (batch == 0), "plate": batch})
    options = {"batch": "plate", "tiers": ["x", "y"], "hidden_causes": False}
    plain = wb.learn_graph(table, settings=Settings(resamples=0), **options)
    bagged = wb.learn_graph(table, **options)
    assert bagged.edge_probabilities.at["x", "y"] < 0.9 < plain.edge_probabilities.at["x", "y"]


def test_resampling_on_a_cluster_gives_the_same_answer():
    distributed = pytest.importorskip("distributed")
    table = envs.CausalWorld(5).observe(60)
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp://"}
    with distributed.LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster:
        far = wb.learn_graph(table, scheduler=cluster.scheduler_address).edge_probabilities
    pd.testing.assert_frame_equal(far, wb.learn_graph(table, workers=1).edge_probabilities)


def test_a_rig_that_measures_nothing_stops_the_run():
    def broken(n):
        return np.full((n, 2), np.nan)

    with pytest.raises(wb.InputError, match="observe function returned no measurement"):
        wb.discover(envs.CausalSystem(["a", "b"], broken, lambda node, value, n: broken(n)))


def test_every_label_is_kept_and_predicted():
    rng = np.random.default_rng(0)
    city = rng.integers(12, size=4000)
    wet = rng.random(4000) < np.where(city == 11, 0.9, 0.2)
    table = pd.DataFrame(
        {"city": np.array(list("abcdefghijkl"))[city], "wet": np.where(wet, "yes", "no")}
    )
    fit = wb.learn_graph(table, tiers=["city", "wet"])
    chances = [fit.predict({"city": label})["mean"] for label in "kl"]
    assert [own["wet=yes"] for own in chances] == pytest.approx([0.2, 0.9], abs=0.06)
    assert chances[1]["wet=yes"] + chances[1]["wet=no"] == pytest.approx(1)
    assert (chances[1]["city=l"], len(chances[1])) == (1, 12 + 3)


def test_a_table_finds_parents_that_act_only_together():
    a, b, c, flip = np.random.default_rng(0).random((4, 2000)) < [[0.5], [0.5], [0.5], [0.05]]
    table = pd.DataFrame({"a": a, "b": b, "c": c, "y": a ^ b ^ c ^ flip}).replace(
        {True: "on", False: "off"}
    )
    assert set(wb.learn_graph(table, tiers=[list("abc"), "y"]).graph.edges) == {
        (n, "y") for n in "abc"
    }


def test_a_published_bayes_net_beside_hill_climbing(reference_data):
    table, truth = sample_bif(reference_data / "bayes_nets" / "alarm.bif", seed=1)
    assert wb.shd(truth, wb.learn_graph(table).graph) <= min(wb.shd(truth, hill_climb(table)), 3)


def test_planted_lags_in_any_order_of_rows():
    table, links = planted_lags(3)
    fit = wb.learn_graph(table.sample(frac=1, random_state=0))
    assert set(fit.edges[["cause", "effect", "lag"]].itertuples(index=False, name=None)) == links
    assert fit.test(fit.hypothesis).verdict == "inconclusive"


def test_a_panel_with_a_lagged_and_a_same_step_edge():
    parts = []
    for unit in range(12):
        x, e, f = noise(3, 41, unit)
        y = 0.8 * x[:-1] + e[1:]
        values = {"x": x[1:] + 3 * unit, "y": y - unit, "z": y + f[1:] + unit**2}
        parts.append(pd.DataFrame(values).assign(year=range(1980, 2020), country=f"c{unit}"))
    fit = wb.learn_graph(pd.concat(parts), time="year", batch="country")
    edges = fit.edges.set_index(["cause", "effect"])
    assert edges.lag.to_dict() == {("x", "y"): 1, ("y", "z"): 0}
    assert edges.low["x", "y"] < 0.8 < edges.high["x", "y"]
    assert fit.predict({"x": 3 * 5.5 + 1}).at["z", "effect"] == pytest.approx(0.8, abs=0.25)


def test_dated_random_walks_are_unrelated_and_undated_ones_get_a_note():
    walks = pd.DataFrame(noise(5, 500).cumsum(axis=1).T, columns=list("abcde"))
    assert wb.learn_graph(walks.set_axis(pd.date_range("2020", periods=500))).edges.empty
    assert "time=" in " ".join(wb.learn_graph(walks, method="quick").notices)


def test_an_identifier_is_never_a_variable():
    x, y = noise(2, 100)
    table = pd.DataFrame(
        {"row": range(100), "x": np.sort(x), "y": y, "patient_id": range(0, 700, 7)}
    )
    assert list(wb.learn_graph(table).graph) == ["x", "y"]


@pytest.mark.parametrize("method", ["bayes", "pc"])
def test_a_tetrad_knowledge_file_is_obeyed(tmp_path, method):
    text = "/knowledge\naddtemporal\n1* z w\n2 y\n3 x gone\n\nforbiddirect\n\nrequiredirect\nw x\n"
    (tmp_path / "k.txt").write_text(text)
    table = pd.DataFrame(noise(4).cumsum(axis=0).T, columns=list("xyzw"))
    fit = wb.learn_graph(table, knowledge=tmp_path / "k.txt", method=method)
    assert {("z", "y"), ("y", "x"), ("w", "x")} <= set(fit.graph.edges)
    assert not fit.network.to_undirected().has_edge("z", "w")
    assert "gone" in " ".join(fit.notices)


@pytest.mark.parametrize(
    ("text", "fault"),
    [("/knowledge\nforbiddirect\nx y z\n", "Line 3 of k.txt"), ("", "k.txt is empty")],
)
def test_a_bad_knowledge_file_names_its_fault(tmp_path, text, fault):
    (tmp_path / "k.txt").write_text(text)
    with pytest.raises(wb.InputError, match=fault):
        wb.learn_graph(pd.DataFrame(noise(3).T, columns=list("xyz")), knowledge=tmp_path / "k.txt")


def test_a_prior_moves_a_doubtful_edge():
    x, e = noise(2, 150)
    table, options = pd.DataFrame({"x": x, "y": 0.3 * x + e}), {"tiers": ["x", "y"]}
    low, plain, high = (
        wb.learn_graph(table, prior=prior, **options).edge_probabilities.at["x", "y"]
        for prior in ({("x", "y"): 0.001}, None, {("x", "y"): 0.99})
    )
    assert low + 0.1 < plain < high - 0.1
    with pytest.raises(wb.InputError, match="from 0 to 1"):
        wb.learn_graph(table, prior={("x", "y"): 3})


def test_fci_finds_a_hidden_common_cause():
    hidden, a, d, e, f = noise(5, 3000)
    table = pd.DataFrame({"a": a, "b": a + hidden + e, "c": d + hidden + f, "d": d})
    fit = wb.learn_graph(table, method="fci")
    assert (fit.confounded, set(fit.graph.edges)) == ([("b", "c")], {("a", "b"), ("d", "c")})


@pytest.mark.parametrize("method", ["pc", "fci", "ges", "boss"])
def test_a_baseline_ignores_column_order_and_notes_collinear_columns(method):
    table = pd.DataFrame(noise(3).cumsum(axis=0).T, columns=list("xyz"))
    one, other = (wb.learn_graph(table[list(order)], method=method) for order in ("xyz", "zyx"))
    assert set(one.graph.edges) == set(other.graph.edges)
    copies = wb.learn_graph(table.assign(y=3 * table.x, z=-table.x), method=method)
    assert "repeats" in " ".join(copies.adjustments)


@pytest.mark.parametrize(("size", "graphs", "least"), [(5, 200, 200), (9, 5, 4)])
def test_whole_searches_reach_the_optimum_of_an_exact_search(size, graphs, least):
    """Both maximise the same BIC."""
    reached = 0
    for seed in range(graphs):
        rng = np.random.default_rng(seed)
        weights = np.triu(
            rng.uniform(0.4, 1.2, (size, size)) * (rng.random((size, size)) < 3 / size), 1
        )
        values = (rng.normal(size=(200, size)) @ np.linalg.inv(np.eye(size) - weights))[
            :, rng.permutation(size)
        ]
        values -= values.mean(axis=0)
        gram = values.T @ values

        def bic(rows, child, parents, gram=gram):
            own = [int(name) for name in (*parents, child)]
            left = 1 / np.linalg.inv(gram[np.ix_(own, own)])[-1, -1]
            return -100 * np.log(left) - len(parents) * np.log(200) / 2

        ours = wb.learn_graph(pd.DataFrame(values), score=bic, settings=Settings(resamples=0)).graph
        theirs = nx.from_numpy_array(bic_exact_search(values)[0], create_using=nx.DiGraph)
        first, second = (sum(bic(None, n, list(g.pred[n])) for n in g) for g in (ours, theirs))
        reached += first > second - 1e-6
    assert reached >= least


def test_limits_lie_beyond_a_real_screen_and_are_refused_quickly():
    values = noise(520, 520) * 0.1 - 3 * np.eye(520)
    values[0, 1] = 2
    names = [f"g{n}" for n in range(520)]
    fit = wb.learn_graph(pd.DataFrame(values, columns=names).assign(intervened=names))
    assert fit.edges.query("probability >= 0.9")[["cause", "effect"]].values.tolist() == [
        ["g0", "g1"]
    ]
    assert fit.effects.perturbation.nunique() == 520
    with pytest.raises(wb.InputError, match=r"2,001 variables. Choose some with variables="):
        wb.learn_graph(pd.DataFrame(noise(5, 2001)))


def test_a_sample_of_the_rows_finds_what_all_of_them_do():
    table, truth = large_survey(100, seed=2)
    fit = wb.learn_graph(table, settings=Settings(most_cells=100 * 1500))
    assert fit.learner == "rows"
    assert any("Mechanisms were fitted to" in notice for notice in fit.notices)
    assert wb.compare_graphs(truth, fit.graph).f1 >= 0.95


def test_the_children_of_one_hub_do_not_crowd_out_a_second_parent():
    first, second, *own = noise(123, 1500)
    columns = {"first": first, "second": second, "both": first + 0.4 * second + own.pop() / 2}
    columns |= {f"child{n}": (first, second)[n % 2] + e / 4 for n, e in enumerate(own)}
    fit = wb.learn_graph(pd.DataFrame(columns), method="quick", settings=Settings(resamples=0))
    assert set(nx.all_neighbors(fit.graph, "both")) == {"first", "second"}
