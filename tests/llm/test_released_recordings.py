"""Recordings that release 0.1.0 made still replay, although some prompts have been reworded."""

from pathlib import Path

import pytest

import workbench as wb
from tests.fixtures.released_calls import PROGRAMS, advise, proposed
from workbench.llm.recording import Recording

FOLDER = Path(__file__).parent.parent / "fixtures" / "calls-0.1.0"


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_model_proposes_what_it_proposed_then(name):
    path = FOLDER / f"{name}.jsonl"
    result, then = PROGRAMS[name][0](f"replay:{path}"), Recording(path)
    assert proposed(result) == then.about["proposed"] != []
    assert wb.llm.usage(result.run).calls == len(then.calls)
    reworded = name.startswith(("advise", "law"))
    assert any("in their order" in notice for notice in result.notices) == reworded
    if not name.startswith("advise"):  # an objective holds the advisor's own reworded reasons
        assert result.fingerprint == then.about["fingerprint"]


def test_a_run_with_other_settings_gets_none_of_its_replies():
    with pytest.raises(wb.llm.RecordingError, match="no reply to this prompt"):
        advise(f"replay:{FOLDER / 'advise-words.jsonl'}", None, None, direction="Predict fraud")


def test_a_recording_made_now_answers_only_the_same_prompt(tmp_path):
    settings = {"direction": "Predict churn", "planning": None}
    model = wb.llm.Model.scripted(lambda prompt: {"explanation": "Kept.", "why": "It pays."})
    advisor = wb.advise(model=model, **settings)
    advisor.feedback("Think of the night shift")
    path = wb.llm.save_recording(advisor.run, tmp_path / "calls.jsonl")
    with pytest.raises(wb.llm.RecordingError, match="no reply to this prompt"):
        wb.advise(model=f"replay:{path}", **settings).feedback("Think of the weekend")


def test_a_game_with_the_advisor_replays_although_its_advice_has_changed():
    model = f"replay:{FOLDER / 'causal-advisor.jsonl'}"
    run = wb.discover(wb.envs.CausalWorld(4), "llm", help="advisor", model=model)
    assert (run.score.shd, run.spent.samples) == (3, 40)
    assert "in their order" in run.notices[0]
