"""A model, chosen by the environment and reached over HTTP, at work in each widget."""

from contextlib import contextmanager

import pytest

import workbench as wb
from tests.llm.actions import graph, intervene
from tests.llm.server import serve
from tests.objectives.tables import churn
from workbench import envs, tables, widgets


@pytest.fixture
def model(monkeypatch):
    @contextmanager
    def answering(*answers):
        with serve(*answers) as server:
            for name, value in server.environment().items():
                monkeypatch.setenv(name, value)
            yield server

    return answering


def click(widget, action, **arguments):
    widget.receive({"action": action, "arguments": arguments}, lambda answer: None)
    widget.wait()
    assert not widget.error


def test_a_model_takes_a_step_in_the_lab(model):
    edge = ("Gene_A", "Gene_B")
    lab = widgets.Lab(envs.CausalWorld(3))
    with model(intervene("Gene_A", reasoning="Push A.", hypothesis=graph([edge]))) as server:
        click(lab, "step", scientist="llm")
    (entry,) = lab.content["log"]
    assert (entry["experiment"], entry["why"]) == ("do(Gene_A = 2)", "Push A.")
    assert lab.investigation.hypothesis.claim.edges == (edge,)
    assert len(server.requests) == 1


def test_a_model_proposes_on_the_board(model):
    shop, pair = tables.shop_data(400), ("ice_cream_sales", "sunscreen_sales")
    (key,) = wb.explore(shop).sweep.keys(*pair)
    proposal = {"cause_key": pair[0], "effect_key": pair[1], "supporting_artifacts": [key]}
    with model({"hypotheses": [proposal]}) as server:
        board = widgets.Board(wb.explore(shop))
    (member,) = board.hypotheses
    click(board, "decide", id=member.id, status="rejected")
    (member,) = board.hypotheses
    assert (member.proposer, member.verdict, member.status) == (
        "test-model",
        "confounded",
        "rejected",
    )
    assert key in server.requests[0].prompt


def test_a_model_revises_an_objective(model):
    revision = {
        "explanation": "Misses cost most.",
        "metrics": [{"name": "recall", "threshold": 0.8}],
    }
    with model({"explanation": "Fine as it is."}, revision) as server:
        editor = widgets.ObjectiveEditor(churn(), "churn")
        click(editor, "feedback", text="losing a customer is what hurts")
    assert editor.advisor.objective.main_metric.name == "recall"
    assert "losing a customer is what hurts" in server.requests[-1].prompt
