import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import workbench as wb
from tests.llm.server import serve
from tests.reports.support import headline, write_notebook
from workbench import reports
from workbench.cli import main
from workbench.reports import catalogue
from workbench.reports.refresh import refresh


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_run_prints_the_figures_and_writes_an_offline_page(capsys):
    assert main(["run", "causal_discovery", "-p", "nodes", "4", "-p", "baselines", "false"]) == 0
    assert re.match(r"shd: \d+\nf1: [\d.]+\ninterventions: \d", capsys.readouterr().out)
    page = Path("workbench-runs/causal_discovery.html").read_text()
    assert "data:image/png" in page
    assert not re.search(r"""<script|(src|href)=["']?(https?:)?//""", page)
    record = nbformat.read("workbench-runs/causal_discovery.ipynb", 4).metadata.workbench
    assert (record.parameters.nodes, record.parameters.seed) == (4, 0)
    assert record.versions["hypothesis-workbench"] == wb.__version__


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "causal_discovery", "-p", "node", "3"], "Did you mean 'nodes'?"),
        (["run", "causal_discovery", "-p", "nodes", "many"], "takes a number"),
        (["run", "causal_discovry"], "Did you mean 'causal_discovery'?"),
        (["run", "absent.ipynb"], "no notebook at"),
        (["batch", "causal_discovery", "--grid", "sed=1"], "Did you mean 'seed'?"),
        (["batch", "causal_discovery", "--grid", "seed=0..99999999999"], "100,000 runs"),
        (["verify", "causal_discovery"], "records no run"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(capsys, arguments, message):
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_text_stays_text_and_a_failure_keeps_the_notebook(capsys):
    hostile = "<script>alert(1)</script> [x](http://127.0.0.1) \"'\\n{a}"
    show = (
        "import pandas as pd\nfrom workbench import reports\nreports.say('{t}', t=text)\n"
        "reports.table(pd.DataFrame({text: [text]}))\nreports.headline(text=text)"
    )
    notebook = write_notebook(
        "own.ipynb", "text: str | None = 'a=b'", show, "raise ValueError(text)"
    )
    assert main(["run", notebook, "-p", "text", hostile]) == 1
    error = capsys.readouterr().err
    assert f"ValueError: {hostile}" in error
    assert "Traceback" not in error
    assert not re.search('<script|href="http', Path("workbench-runs/own.html").read_text())


def test_verify_names_the_figure_that_changed_data_moved():
    Path("n.txt").write_text("2")
    code = "n = int(open(data).read())\nprint(n)"
    notebook = write_notebook("own.ipynb", "data = ''", code, headline("twice=2 * n, one=1"))
    report = reports.run_report(notebook, {"data": Path("n.txt")})
    assert main(["verify", str(report.html)]) == 0
    Path("n.txt").write_text("3")
    outcome = reports.verify(report.notebook)
    assert outcome.differences == (
        "twice: was 4, now 6",
        "Sums, cell 3, printed text: was '2', now '3'",
    )
    assert outcome.causes == ("data has changed.",)


def test_verify_replays_a_models_replies_with_no_server(monkeypatch):
    code = """import numpy as np, pandas as pd, workbench as wb
x, noise = np.random.default_rng(0).normal(size=(2, 200))
found = wb.explore(pd.DataFrame({"x": x, "y": x + noise}), rigor="basic")"""
    figures = headline("calls=len(found.ledger.frame('model_calls')), print=found.fingerprint")
    notebook = write_notebook("own.ipynb", "", code, figures)
    with serve({"hypotheses": []}) as server, monkeypatch.context() as patch:
        for name, value in server.environment().items():
            patch.setenv(name, value)
        report = reports.run_report(notebook)
    assert report.figures["calls"] == len(server.requests) == 1
    assert reports.verify(report.notebook).differences == ()


@pytest.mark.parametrize("name", catalogue.report_names())
def test_every_shipped_notebook_is_committed_executed(name):
    notebook = catalogue.read_notebook(catalogue.find_notebook(name))
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert "widgets" not in notebook.metadata


def test_nbval_fails_when_a_number_or_a_plot_changes():
    cells = [
        "from matplotlib.figure import Figure\nfrom workbench import reports",
        "reports.headline(shd=3)",
        "f = Figure()\nf.subplots().plot([1, 2, 4])\nreports.figure(f, 'A curve')",
        "reports.headline(f1=0.5)",
    ]
    path = Path(write_notebook("report.ipynb", "", *cells))
    refresh(path)
    path.write_text(path.read_text().replace("shd=3", "shd=4").replace("[1, 2, 4]", "[1, 4, 2]"))
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--nbval",
        "-q",
        "-rf",
        "-p",
        "no:cacheprovider",
        path,
    ]
    shown = subprocess.run(command, capture_output=True, text=True).stdout
    assert re.findall(r"FAILED report.ipynb::Cell (\d)", shown) == ["2", "3"]


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, workbench.cli\ntry: workbench.cli.main(['--help'])\n"
        "finally: print({'numpy', 'pydantic', 'pandas', 'nbformat'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("package", [wb, wb.envs, wb.llm, wb.reports, wb.widgets])
def test_every_public_name_resolves(package):
    assert all(getattr(package, name) is not None for name in dir(package))
    assert len(dir(package)) > 3


def test_verify_compares_pictures_and_names_what_it_cannot_compare():
    Path("colour.txt").write_text("red")
    picture = "from PIL import Image\nImage.new('RGB', (4, 4), open('colour.txt').read())"
    steady = "Image.new('RGB', (4, 4))"
    drawing = "import os\ndisplay({'image/svg+xml': f'<svg id=\"{os.getpid()}\"/>'}, raw=True)"
    report = reports.run_report(write_notebook("own.ipynb", "", picture, steady, drawing))
    Path("colour.txt").write_text("blue")
    outcome = reports.verify(report.notebook)
    assert outcome.differences == ("Sums, cell 3, output 1: the picture has changed",)
    assert "Sums, cell 5, output 1: not compared" in repr(outcome)


def test_a_value_given_for_a_second_parameters_cell_is_the_one_used():
    path = write_notebook("own.ipynb", "a = 1", "b = 1\nc = 2", headline("a=a, b=b, c=c"))
    notebook = nbformat.read(path, as_version=4)
    notebook.cells[2].metadata["tags"] = ["parameters"]
    nbformat.write(notebook, path)
    first = reports.run_report(path, {"a": 3, "b": 5})
    assert first.figures == {"a": 3, "b": 5, "c": 2}
    assert reports.run_report(first.notebook).figures == {"a": 1, "b": 1, "c": 2}


def test_a_computed_default_is_not_recorded_as_none():
    path = write_notebook("own.ipynb", "a = 1\nb = a + 1\nc = None", headline("b=b"))
    report = reports.run_report(path)
    assert report.figures == {"b": 2}
    record = nbformat.read(report.notebook, as_version=4).metadata["workbench"]
    assert record["parameters"] == {"a": 1, "c": None}
