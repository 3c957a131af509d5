from pathlib import Path

import pytest
import yaml
from hypothesis import given, strategies as st

import workbench as wb
from tests.objectives.tables import churn
from workbench.objectives import Objective, ObjectiveDocument, load_report

RELEASED = Path(__file__).parents[1] / "fixtures" / "OBJECTIVE-v1.md"


def edited(folder, *swaps):
    text = RELEASED.read_text(encoding="utf-8")
    for old, new in swaps:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "edited.md").write_text(text, encoding="utf-8")
    return folder / "edited.md"


def test_format_version_1_opens_whole(tmp_path):
    """The fixture is a released file. Never regenerate it."""
    document = wb.load_objective(RELEASED)
    assert (document.locked, document.notices) == (True, ())  # so every field hashes as it did
    assert (document.metadata.version, document.metadata.status) == (1, "evaluated")
    assert [(m.name, m.threshold, m.weight) for m in document.metrics] == [
        ("f1", 0.7, 0.6),
        ("log_loss", 0.55, 0.4),
    ]
    assert (document.evaluation.k_folds, document.excluded) == (10, ("left_on",))
    assert [baseline.type for baseline in document.baselines] == ["majority", "literature"]
    assert document.falsification[-1].explanation == "Support staff find the flags useless"
    assert document.extra_sections == (("Notes", "Ask **billing** about refunds."),)
    assert document.extra_keys == {"owner": "retention team"}
    assert wb.load_objective(document.save(tmp_path)) == document


def test_the_front_matter_has_the_agreed_keys(tmp_path):
    advisor = wb.advise(churn(), "churn")
    advisor.feedback("10 folds, accept")
    path = advisor.save(tmp_path / ".planning" / "OBJECTIVE.md")
    front = yaml.safe_load(path.read_text().split("---")[1])
    assert {"hypothesis_id", "version", "created", "status", "data_report"} <= {*front["metadata"]}
    assert list(front["metrics"][0]) == ["name", "threshold", "comparison", "weight"]
    assert (front["evaluation"]["k_folds"], front["baseline_defined"]) == (10, True)
    assert front["has_falsification_criteria"] is True
    assert "k_folds: 5 → 10" in " ".join(wb.load_objective(path).decisions)
    resumed = wb.advise(churn(), objective=path)
    assert (resumed.lock, resumed.evaluate().after_the_fact) == (advisor.lock, False)
    before = path.read_text()
    with pytest.raises(wb.InputError, match="already exists"):
        resumed.save(path)
    assert path.read_text() == before
    assert wb.load_objective(resumed.save(path, overwrite=True)).metadata.status == "evaluated"


def test_hand_edits_load_and_make_a_new_version(tmp_path):
    path = edited(
        tmp_path,
        ("threshold: 0.7\n", "threshold: 65%\n"),
        ("## Non-goals\n\n", "## Non-goals\n\n* Being **fast**,\n  or cheap\n"),
        ("| 0.74 |", "| 0,6 |"),
        ("## Why\n\n", "## Why\n\nA *hunch*.\n\n"),
    )
    document = wb.load_objective(path)
    assert (document.metrics[0].threshold, document.baselines[1].value) == (0.65, 0.6)
    assert document.non_goals[0] == "Being **fast**, or cheap"
    advisor = wb.advise(churn().assign(left_on=1), objective=path)
    advisor.accept()
    assert (advisor.lock.version, advisor.evaluate().after_the_fact) == (2, True)
    text = advisor.save(tmp_path).read_text()
    assert all(kept in text for kept in ("A *hunch*.", "owner: retention", "Ask **billing**"))


@pytest.mark.parametrize(
    ("swap", "cause"),
    [
        (("format_version: 1", "format_version: 99"), "Update the workbench"),
        (("weight: 0.6", "wieght: 0.6"), "wieght"),
        (("weight: 0.6", "weight: a lot"), "weight"),
        (("weight: 0.6", "weight: 0.6\n  weight: 0.5"), "second time"),
        (("owner: retention team", "owner: a: b"), "near line"),
        (("owner: retention team", "owner: " + "[" * 50 + "]" * 50), "nested"),
        (("owner: retention team", "a: &a [1]\nb: *a"), "aliases"),
        (("owner: retention team", "owner: !!python/name:len"), "tags"),
        (("---", ""), "no front matter"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, swap, cause):
    with pytest.raises(wb.InputError, match=cause):
        wb.load_objective(edited(tmp_path, swap))


TEXT = st.lists(
    st.sampled_from(["\n", "## Why", "|", "\\", "- ", "[x] ", "```", "---", "<b>", "&lt;", "_"])
    | st.text(max_size=3),
    max_size=6,
).map("".join)


@given(text=TEXT)
def test_any_text_comes_back_as_it_went(tmp_path_factory, text):
    objective = Objective(
        why=text,
        non_goals=[text, "next"],
        excluded=[text],
        falsification=[{"metric": "f1", "explanation": text}],
    )
    path = ObjectiveDocument(objective).save(tmp_path_factory.getbasetemp(), overwrite=True)
    assert wb.load_objective(path).objective == objective


@given(place=st.integers(0, 2500), cut=st.integers(0, 30), text=TEXT)
def test_any_damage_gives_an_objective_or_a_clear_error(tmp_path_factory, place, cut, text):
    whole, path = RELEASED.read_text(encoding="utf-8"), tmp_path_factory.getbasetemp() / "bad.md"
    path.write_text(whole[:place] + text + whole[place + cut :], encoding="utf-8")
    for load in (wb.load_objective, load_report):
        try:
            outcome = load(path).to_markdown()
        except wb.InputError as error:
            outcome = str(error)
        assert outcome.startswith(("---", "bad.md"))


def test_the_planning_folder_gives_context(tmp_path):
    (tmp_path / "PROJECT.md").write_text(
        "# Keep\n\nWe want fewer cancellations.\n\n## Constraints\n- No GPU\n\n"
        "### Out of scope\n- Pricing\n"
    )
    (tmp_path / "DATA_REPORT.md").write_text(
        "# Report\n\n**Target:** churn\n- Rows: 12,000\n\n## Balance\nSeverity: HIGH\n\n## Leakage"
        "\n| Feature | Risk |\n|--|--|\n| `closed_on` | HIGH |\n"
    )
    advisor = wb.advise(planning=tmp_path)
    objective = advisor.objective
    assert objective.context.startswith("We want fewer cancellations.")
    assert (objective.constraints[0], objective.non_goals[0]) == ("No GPU", "Pricing")
    assert (objective.excluded, objective.main_metric.name) == (("closed_on",), "average_precision")
    assert (advisor.report.rows, objective.target) == (12_000, "churn")
    assert advisor.document().metadata.data_report.endswith("DATA_REPORT.md")
    (tmp_path / "DATA_REPORT.md").write_text("")
    with pytest.raises(wb.InputError, match="is empty"):
        wb.advise(planning=tmp_path)
