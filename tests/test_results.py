"""The results of all six benches display, summarise, plot and save alike."""

import json

import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

import workbench as wb
from workbench import debugging, envs, objectives, tables

LINE = pd.DataFrame({"x": [1, 2, 3, 4, 5], "y": [2.1, 3.9, 6.2, 7.9, 9.9]})
SHOP = tables.shop_data(150)[["ad_spend", "visitors"]]


def diagnosis():
    with debugging.example_failure() as (symptoms, repo):
        return wb.diagnose(symptoms, repo=repo)


def evaluated():
    advisor = wb.advise(SHOP, "visitors", planning=None)
    advisor.accept()
    advisor.evaluate(LinearRegression())
    return advisor


def law_run():
    run = wb.investigate(envs.LawSystem(lambda p: 3 * p["x"], inputs={"x": (1, 9)}))
    run.perform(envs.measure({"x": [1, 2, 4, 6, 9]}))
    run.propose("b x")
    return run


def suggestions():
    texts = ["Feeding sourdough", "Slurm queue", "Dense sourdough"]
    rows = [{"message_id": t, "topic_id": t, "role": "user", "text": t} for t in texts]
    return wb.suggest_threads(rows, embeddings="lexical")


RESULTS = {
    "learn_graph": (lambda: wb.learn_graph(SHOP), "graph.json"),
    "discover a graph": (lambda: wb.discover(envs.CausalWorld(3), "round_robin"), "graph.json"),
    "fit_law": (lambda: wb.fit_law(LINE, form="b x"), "law.json"),
    "discover a law": (law_run, "law.json"),
    "explore": (lambda: wb.explore(SHOP), "found.json"),
    "referee": (lambda: wb.referee(SHOP, "ad_spend", "visitors"), "ruling.json"),
    "advise": (lambda: wb.advise(direction="Predict churn", planning=None), "OBJECTIVE.md"),
    "advise and evaluate": (evaluated, "OBJECTIVE.md"),
    "diagnose": (diagnosis, "causes.json"),
    "suggest_threads": (suggestions, "threads.json"),
}


def displayed(result):
    bundle = DisplayFormatter().format(result)[0]
    return bundle.get("text/html") or bundle["text/markdown"]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_has_the_common_members(name, tmp_path):
    make, file = RESULTS[name]
    result = make()
    assert displayed(result)
    assert len(result.summary())
    assert isinstance(result.plot(), Figure)
    assert result.hypotheses
    assert all(isinstance(member, wb.Hypothesis) for member in result.hypotheses)
    assert all(isinstance(notice, str) for notice in result.notices)
    assert result.save(tmp_path / file) == tmp_path / file
    assert (tmp_path / file).read_text(encoding="utf-8")


def test_an_advisor_leads_with_its_verdict_and_its_parts_read_alike(tmp_path):
    advisor = evaluated()
    outcome, report = advisor.outcome, advisor.report
    assert f"<strong>{outcome.verdict}" in displayed(advisor).partition("</p>")[0]
    assert outcome.summary().equals(outcome.metrics.reset_index())
    assert json.loads(outcome.save(tmp_path / "o.json").read_text())["rows"] == outcome.rows
    assert "150 rows" in report.summary()
    assert all(isinstance(part.plot(), Figure) for part in (outcome, report))


def test_a_diagnosis_saves_to_a_file_or_under_a_folder(tmp_path):
    found = diagnosis()
    assert found.save(tmp_path / "a.md").read_text(encoding="utf-8") == found.markdown()
    assert len(pd.read_csv(found.save(tmp_path / "a.csv"))) == len(found.hypotheses)
    under = tmp_path / "v1.2" / ".debug-session" / "hypotheses.md"
    assert found.save(tmp_path / "v1.2") == found.save(folder=tmp_path / "v1.2") == under


def test_text_from_a_user_stays_text_in_a_display():
    found = suggestions()
    found.refine(found.hypotheses[0], title="<b>bread</b>")
    advisor = wb.advise(direction="Predict churn", planning=None)
    advisor.edit(what="<b>bread</b> sells.")
    assert all("&lt;b&gt;bread" in displayed(result) for result in (found, advisor))


def test_a_docstrings_sections_stay_out_of_a_models_prompt():
    described = objectives.Metric.model_json_schema()["description"]
    assert described == "A bar to clear. With no `threshold` it is qualitative."
