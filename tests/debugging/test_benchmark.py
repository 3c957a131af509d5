import pandas as pd

from tests.debugging import shop
from workbench.benchmarks.debugging import accuracy, as_report, calibration, judge
from workbench.benchmarks.debugging_faults import plant_faults

FILES = {
    "sums/__init__.py": "",
    "sums/halves.py": "def halve(n):\n    return n // 2\n",
    "sums/tests/__init__.py": "",
    "sums/tests/test_halves.py": """
from sums.halves import halve
def test_it():
    assert halve(8) == 4
""",
}


def test_a_planted_fault_breaks_a_test_and_is_removed(tmp_path):
    shop.write(tmp_path, FILES)
    (fault,) = plant_faults("sums", tmp_path, 1, seed=0)
    assert (fault.file, fault.function, fault.line) == ("sums/halves.py", "halve", 2)
    assert "test_halves" in fault.output
    assert "halves" not in as_report(fault.output)
    rows = pd.DataFrame(judge(fault, tmp_path, "pytest"))
    assert accuracy(rows)["function top-1"].tolist() == [0, 1]  # an assertion has no project frame
    assert calibration(rows)["right"].iloc[0] == 1
    assert (tmp_path / fault.file).read_text() == FILES[fault.file]


def test_the_callers_environment_does_not_change_a_failure(tmp_path, monkeypatch):
    listing = "def halve(n):\n    yield n // 2\n"
    check = FILES["sums/tests/test_halves.py"].replace("halve(8) == 4", "[*halve(8)] == [4]")
    shop.write(tmp_path, FILES | {"sums/halves.py": listing, "sums/tests/test_halves.py": check})

    def printed():
        (fault,) = plant_faults("sums", tmp_path, 1, seed=0)
        return fault.output.rpartition("1 failed in")[0]

    settings = {"CI": "true", "BUILD_NUMBER": "7", "PYTHONOPTIMIZE": "1", "PYTEST_ADDOPTS": "-vv"}
    for name in settings:
        monkeypatch.delenv(name, raising=False)
    plain = printed()
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert "Use -v to get more diff" in plain
    assert printed() == plain
