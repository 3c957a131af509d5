import numpy as np
import pytest

import workbench as wb
from tests.widgets.support import click
from workbench import envs
from workbench.widgets import Lab


def rig():
    """a → b, and c apart."""
    rng = np.random.default_rng(0)

    def intervene(node, value, n):
        rows = rng.normal(size=(n, 3))
        if node == "a":
            rows[:, 0] = value
        rows[:, 1] += 3 * rows[:, 0]
        if node in ("b", "c"):
            rows[:, "abc".index(node)] = value
        return rows

    return envs.CausalSystem(
        list("abc"), lambda n: intervene(None, 0, n), intervene, budget=envs.Budget()
    )


def test_a_game_resumes_after_a_restart_and_ends_with_the_truth(tmp_path):
    def cell():
        return Lab(envs.CausalWorld(nodes=4, seed=2), ledger=tmp_path / "game.db")

    first = cell()
    first.experiment(rows=20)
    first.experiment("Gene_A", 1.0, 5)
    first.step("random")
    first.hint()
    first.inspect(1)
    click(first, "add_edge", part="editor", cause="Gene_A", effect="Gene_B")
    assert first.score is None
    assert first.editor.content["comparison"] is None

    second = cell()
    assert second.content | {"revision": 0} == first.content | {"revision": 0}
    assert list(second.graph.edges) == [("Gene_A", "Gene_B")]
    second.editor.graph = second.world.reveal()
    second.submit()
    assert cell().score.shd == 0
    with pytest.raises(wb.InputError, match="answer has been shown"):
        cell().experiment(rows=1)


def test_a_system_has_no_truth_and_play_goes_on():
    lab = Lab(rig())
    lab.experiment(rows=60)
    lab.experiment("a", 2, 30)
    assert [(p["set"], p["moved"]) for p in lab.content["panels"]] == [
        (True, False),
        (False, True),
        (False, False),
    ]
    lab.step()
    lab.adopt()
    assert lab.graph.has_edge("a", "b")
    assert lab.submit().verdict != "untested"
    assert (lab.score, lab.finished) == (None, False)
    assert len(lab.experiment(rows=3)) == 3


def test_a_refused_experiment_is_shown_and_costs_nothing():
    lab = Lab(rig())
    click(lab, "experiment", node="a", value="high", rows=5)
    assert "from -2 to 2" in lab.error
    assert lab.content["spent"] == {"interventions": 0, "samples": 0}


def test_a_scientist_of_your_own_can_step():
    class Watcher:
        def next_experiment(self, state):
            return None if state.trials else envs.observe(7)

        def hypothesis(self, state):
            return None

    lab = Lab(rig(), scientists={"mine": Watcher()})
    assert [lab.step("mine"), lab.step("mine")] == [True, False]
    assert (lab.world.spent.samples, lab.content["declined"]) == (7, "mine")


def test_the_variables_of_a_lab_are_fixed():
    with pytest.raises(wb.InputError, match="fixed"):
        Lab(rig()).editor.remove_node("a")


def test_a_table_is_not_a_world():
    with pytest.raises(wb.InputError, match="cannot be experimented on"):
        Lab([1, 2])


def test_copying_a_scientists_graph_is_one_undo():
    lab = Lab(rig())
    lab.experiment(rows=60)
    lab.step()
    before = lab.editor.positions
    lab.adopt()
    assert lab.graph.edges
    lab.editor.undo()
    assert (list(lab.graph.edges), lab.editor.positions) == ([], before)


def test_each_lab_shows_its_rigs_warning():
    for _ in range(2):  # Python itself would show it once
        far = envs.CausalSystem(["a", "b"], lambda n: np.arange(2.0 * n).reshape(n, 2) + 500, print)
        lab = Lab(far)
        click(lab, "experiment", rows=5)
        assert "Pass bounds=" in lab.warnings[0]


def test_a_circuits_loops_are_drawn_scored_and_pictured(tmp_path):
    def cell():
        return Lab(envs.GeneCircuit(8, seed=1), ledger=tmp_path / "game.db")

    lab = cell()
    truth = lab.world.reveal()
    (a, b), *_ = (edge for edge in truth.edges if truth.has_edge(*edge[::-1]))
    lab.editor.graph = truth
    lab.editor.remove_edge(a, b)
    lab.submit()
    assert (lab.score.shd, lab.score.missing) == (1, ((a, b),))
    again = cell()
    again.editor.undo()
    assert again.editor.content["comparison"]["missing"] == [[a, b]]
    assert again.picture()["image/png"]
