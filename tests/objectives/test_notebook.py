import papermill

import workbench as wb
from tests.objectives.tables import spend
from workbench.reports.catalogue import find_notebook
from workbench.reports.provenance import headline_figures


def test_the_report_takes_a_file_and_feedback_to_a_verdict(tmp_path):
    spend().to_csv(tmp_path / "spend.csv", index=False)
    parameters = {
        "data": str(tmp_path / "spend.csv"),
        "target": "spend",
        "feedback": "swap RMSE for R2 | 6 folds. add glitter",
        "planning": str(tmp_path),
    }
    out = tmp_path / "out.ipynb"
    ran = papermill.execute_notebook(
        find_notebook("objective"), out, parameters, progress_bar=False
    )
    shown, saved = out.read_text(), wb.load_objective(tmp_path)
    assert "verdict: supported" in shown
    assert "not understood:** add glitter" in shown
    assert headline_figures(ran)["feedback_not_understood"] == "add glitter"
    assert (saved.main_metric.name, saved.evaluation.k_folds) == ("r2", 6)
    assert saved.metadata.status == "evaluated"
