import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from workbench import envs
from workbench.envs.mechanisms import KINDS, MECHANISMS, NOISES

FREE = envs.Budget()
OPTIONS = [
    *({"mechanism": name} for name in MECHANISMS),
    *({"noise": name, "additive_noise": False} for name in NOISES),
    *({"values": name} for name in KINDS),
    {"graph": "scale_free", "hidden_causes": 1},
    {"interventions": "soft", "off_target": 1, "batch_effects": 0.3},
    {"measurement_noise": 0.2, "missing": 0.1, "redundant_columns": True},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_built_in_world_passes_the_checker(options):
    envs.check_env(lambda: envs.CausalWorld(6, 1, **options))
    assert nx.is_directed_acyclic_graph(envs.CausalWorld(6, 1, **options).reveal())


def rig(observe=None, intervene=None, **options):
    rng = np.random.default_rng()
    observe = observe or (lambda n: rng.normal(size=(n, 2)))
    intervene = intervene or (lambda node, value, n: np.full((n, 2), value))
    return envs.CausalSystem(["a", "b"], observe, intervene, **options)


def test_the_checker_catches_broken_systems():
    with pytest.raises(wb.InputError, match="set to 2 but reads 0"):
        envs.check_env(rig(intervene=lambda node, value, n: np.zeros((n, 2))))
    with pytest.raises(wb.InputError, match="same rows"):
        envs.check_env(lambda: rig(intervene=lambda _, v, n: v + np.random.rand(n, 2) / 9))


@pytest.mark.parametrize(
    ("node", "value", "n", "message"),
    [
        ("Gene_Z9", 0, 1, "Unknown variable"),
        ("Gene_A", 2.1, 1, "from -2 to 2"),
        ("Gene_A", np.nan, 1, "finite"),
        ("Gene_A", "high", 1, "finite"),
        ("Gene_A", 0, 0, "whole number"),
        ("Gene_A", 0, 1.5, "whole number"),
        ("Gene_A", 0, 201, "200 left"),
        (["Gene_A", "Gene_B"], [0, 1], 1, "at most 1"),
    ],
)
def test_a_refused_call_costs_nothing(node, value, n, message):
    world = envs.CausalWorld()
    with pytest.raises(wb.RefusedError, match=message):
        world.do_intervention(node, value, n)
    assert world.remaining == envs.Budget(10, 200)
    assert world.observe(3).equals(envs.CausalWorld().observe(3))


def test_the_budget_counts_observations_and_joint_clamps_once():
    world = envs.CausalWorld(5, budget=envs.Budget(1, 10), max_targets=2)
    world.observe(4)
    rows = world.do_intervention({"Gene_A": 1, "Gene_B": -1}, n=2)
    assert rows[["Gene_A", "Gene_B"]].to_numpy().tolist() == [[1, -1]] * 2
    assert world.remaining == envs.Budget(0, 4)
    with pytest.raises(wb.BudgetError):
        world.do_intervention("Gene_A", 0)


def test_an_intervention_moves_descendants_only():
    chain = [("x", "y"), ("y", "z")]
    world = envs.CausalWorld(graph=chain, mechanism="linear", budget=FREE)
    means = world.do_intervention("y", 2, 4000).mean().abs()
    assert means["x"] < 0.1 < 1 < means["z"]
    assert sorted(world.reveal().edges) == chain


@pytest.mark.parametrize("graph", ["erdos_renyi", "scale_free"])
def test_name_variance_and_r2_give_no_clue_to_the_order(graph):
    agreements = []
    for seed in range(40):
        world = envs.CausalWorld(10, seed, FREE, graph=graph)
        rows = world.observe(2000)
        keys = [rows.columns, rows.var(), np.diag(np.linalg.inv(rows.corr()))]
        keys = [dict(zip(rows, key, strict=True)) for key in keys]
        agreements += [[key[a] < key[b] for key in keys] for a, b in world.reveal().edges]
    assert np.mean(agreements, axis=0) == pytest.approx([0.5] * 3, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_every_edge_can_be_detected(seed):
    """With its other parents held, the child differs somewhere along the parent's range."""
    world = envs.CausalWorld(8, seed, FREE, max_targets=5)
    truth = world.reveal()
    for cause, effect in truth.edges:
        held = dict.fromkeys(truth.pred[effect], 0.3)
        groups = [world.do_intervention(held | {cause: v}, n=100)[effect] for v in (-1.5, 0, 1.5)]
        assert stats.f_oneway(*groups).pvalue < 1e-6


def test_the_largest_world_has_distinct_names():
    assert len(set(envs.CausalWorld(200, mechanism="linear").variables)) == 200
    with pytest.raises(wb.InputError, match="from 2 to 200"):
        envs.CausalWorld(201)


def test_a_users_rows_are_matched_by_name_and_a_bad_answer_is_free():
    system = rig(observe=lambda n: pd.DataFrame({"b": [2] * n, "a": [1] * n}))
    assert system.observe(1).to_dict("list") == {"a": [1], "b": [2]}
    broken = rig(observe=lambda n: np.zeros((n, 3)))
    with pytest.raises(wb.InputError, match=r"shape \(4, 3\)"):
        broken.observe(4)
    assert broken.remaining == broken.budget
