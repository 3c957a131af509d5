import pytest

from workbench.benchmarks.laws import SUITES, compare, summarise


def test_the_reported_laws_are_not_among_those_tuned_on():
    reported, tuned = ({w.reveal() for w in SUITES[s].worlds(0)} for s in ("sciences", "tuning"))
    assert len(reported) >= 40
    assert not reported & tuned


def test_least_squares_is_credited_with_exactly_the_power_laws(reference_data):
    assert summarise(compare(["newton"], ["log-log"]))["exact"].item() == 14


def test_operon_runs_beside_the_search(monkeypatch):
    pytest.importorskip("pyoperon")
    monkeypatch.setattr("workbench.benchmarks.laws.OPERON_EVALUATIONS", 10_000)
    errors = compare(["tuning"], ["fit_law", "operon"], every=1000).set_index("method")["error"]
    assert errors["fit_law"] < 1e-7 < errors["operon"] < 10
