import nbformat
from nbclient import NotebookClient

CELL = """
import os, time
from workbench.core import progress
os.environ["WORKBENCH_PROGRESS"], progress.QUIET_SECONDS = "1", 0.01
for _ in progress.track(range(3), "Counting"):
    time.sleep(0.15)
"""


def test_a_finished_bar_leaves_no_line_in_a_notebook():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    NotebookClient(notebook, kernel_name="python3").execute()
    assert [output.get("data") for output in notebook.cells[0].outputs] == [{"text/html": ""}]
