"""Each difficulty does what its briefing says, and the game passes Gymnasium's checker."""

import warnings

import networkx as nx
import numpy as np
import pytest
import statsmodels.api as sm

import workbench as wb
from workbench import envs

FREE = envs.Budget()


def linear(seed=1, **options):
    return envs.CausalWorld(15, seed, FREE, mechanism="linear", **options)


def response(world, cause, effect, held=None):
    high, low = (world.population({cause: x} | (held or {}))[effect].mean() for x in (1, -1))
    return (high - low) / 2


def test_level_one_is_the_default_world():
    plain, first = envs.CausalWorld(seed=3), envs.CausalWorld(seed=3, level=1)
    assert plain.observe(5).equals(first.observe(5))
    assert plain.budget == first.budget


@pytest.mark.parametrize("seed", range(3))
def test_level_five_is_fair(seed):
    world = envs.CausalWorld(level=5, seed=seed)
    truth, settable, about = world.reveal(), set(world.bounds), world.briefing.about
    assert world.budget.interventions < len(settable) < len(truth)
    assert world.budget.interventions * world.briefing.max_targets >= len(settable)
    assert all(settable.intersection(edge) for edge in truth.edges)
    assert all(settable.issuperset(p) for p in truth.graph["confounded"] + truth.graph["feedback"])
    assert not any(truth.to_undirected().has_edge(*pair) for pair in truth.graph["confounded"])
    assert all(word in about for word in ("weak", "cancel", "not measured", "selected", "off-"))
    assert "Gene" not in about
    with pytest.raises(wb.RefusedError, match="cannot be set"):
        world.do_intervention(min(set(truth) - settable), 1)


def test_an_argument_overrides_the_level():
    world = envs.CausalWorld(6, level=5, loops=0, unsettable=0, budget=FREE)
    assert nx.is_directed_acyclic_graph(world.reveal())
    assert (len(world.bounds), world.briefing.loops, world.budget) == (6, False, FREE)
    envs.check_env(lambda: envs.CausalWorld(5, level=5))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"level": 6}, "level"),
        ({"loops": -1}, "loops"),
        ({"selection": "much"}, "selection"),
        ({"level": 5, "values": "binary"}, "loops=0"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(wb.InputError, match=words):
        envs.CausalWorld(**options)


def test_a_weak_edge_has_a_partial_correlation_of_about_three_tenths():
    world = linear(weak_edges=2)
    truth, rows = world.reveal(), world.observe(20_000)
    for cause, effect in truth.graph["weak"]:
        t = sm.OLS(rows[effect], sm.add_constant(rows[list(truth.pred[effect])])).fit().tvalues
        assert abs(t[cause]) / np.hypot(t[cause], np.sqrt(len(rows))) == pytest.approx(
            0.3, abs=0.04
        )


def test_a_cancelling_edge_shows_only_with_its_mediator_held():
    world = linear(cancelling_edges=2)
    truth = world.reveal()
    for cause, effect in truth.graph["cancelling"]:
        others = dict.fromkeys(set(truth.pred[effect]) - {cause}, 0)
        assert response(world, cause, effect) == pytest.approx(0, abs=0.01)
        assert abs(response(world, cause, effect, others)) > 0.2


def test_each_end_of_a_loop_moves_the_other():
    world = linear(loops=1)
    ((tail, head),) = world.reveal().graph["feedback"]
    assert response(world, tail, head) * response(world, head, tail) < -0.1


def test_selection_favours_one_side_and_ends_with_a_clamp():
    selected, plain = linear(selection=2), linear()
    name = selected.reveal().graph["selected_on"]
    assert abs(selected.observe(2_000)[name].mean()) > 0.4
    held = (world.population({name: 2}).mean() for world in (selected, plain))
    assert np.allclose(*held, atol=0.1)


def test_gymnasiums_checker_finds_nothing():
    checker = pytest.importorskip("gymnasium.utils.env_checker")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        checker.check_env(envs.gym_env(level=5, nodes=6))


@pytest.mark.parametrize("action", [{"targets": [0.9, 0, 0]}, {"rows": 2.7}, {"edges": "a"}, None])
def test_an_action_outside_the_space_is_refused_and_not_rounded(action):
    pytest.importorskip("gymnasium")
    game = envs.gym_env(nodes=3)
    game.reset(seed=0)
    with pytest.raises(wb.InputError, match="action"):
        game.step(action)


def test_an_episode_scores_an_oracle_as_perfect():
    pytest.importorskip("gymnasium")
    game, twin = envs.gym_env(level=3, nodes=8), envs.CausalWorld(8, 7, level=3)
    names = game.reset(seed=7)[1]["variables"]
    assert np.array_equal(game.step({"rows": 9})[0]["rows"][:9], twin.observe(9))
    seen, *_, info = game.step({"targets": np.ones(8)})
    assert "at most 4" in info["refused"]
    assert seen["remaining"].tolist() == [2, 391, 38]
    seen = game.step({"submit": 1, "edges": nx.to_numpy_array(twin.reveal(), names)})[0]
    changes = [
        twin.population({names[i]: values[i] for i in np.flatnonzero(targets)}).mean()
        - twin.population().mean()
        for targets, values in zip(seen["quiz_targets"], seen["quiz_values"], strict=True)
    ]
    _, reward, ended, _, scores = game.step({"changes": changes})
    assert (reward, ended, scores.pop("f1")) == (1, True, 1)
    assert set(scores.values()) == {0}
    with pytest.raises(wb.InputError, match="Call reset"):
        game.step({})
