import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.fixtures.released_work import chain
from workbench.causal.archive import TableUsed, gather


def keep(run, table, replace=None):
    tables, evidence = gather(run, table, replace)
    run.write(*evidence, *(TableUsed(evidence=record.id) for record in evidence))
    return tables


@pytest.fixture
def run():
    return wb.Ledger().start("causal", {})


@pytest.mark.parametrize("columns", ["ab", "abc"])
@pytest.mark.parametrize(
    "correct",
    [
        lambda t: t.assign(a=t.a + 0.1),
        lambda t: t.assign(b=(t.b * 1.8 + 32).round(2)),
        lambda t: t.assign(b=np.exp(t.b)),
        lambda t: t.assign(a=t.a * 1000).sample(frac=0.8, random_state=0),
        lambda t: t * 2.54,
    ],
    ids=["shifted", "units", "logarithm", "shuffled", "all"],
)
def test_a_corrected_table_is_a_question(run, columns, correct):
    keep(run, table := chain()[list(columns)])
    with pytest.raises(wb.InputError, match=r"replace=True.*replace=False"):
        keep(run, correct(table))


@pytest.mark.parametrize("seed", range(5))
def test_a_replicate_of_the_same_design_is_added(run, seed):
    rng, dose = np.random.default_rng(seed), np.geomspace(0.1, 10, 40)
    for _ in range(2):
        response = 3 * dose + rng.normal(0, 0.3, 40)
        tables = keep(run, pd.DataFrame({"well": range(40), "dose": dose, "response": response}))
    assert len(tables) == 2


def test_the_user_says_whether_it_is_added_or_replaces(run):
    first, second, fixed = chain(), chain(1), chain().eval("a = a + 0.1")

    def holds(tables, *wanted):
        return len(tables) == len(wanted) and all(map(pd.DataFrame.equals, tables, wanted))

    keep(run, first), keep(run, second)
    for _ in range(2):  # the cell is run again
        assert holds(keep(run, fixed, True), fixed, second)
    assert holds(keep(run, None), fixed, second)
    assert holds(keep(run, first, False), fixed, second, first)
    with pytest.raises(wb.InputError, match=r"Which table.*3 \(120 rows\)"):
        keep(run, chain(2), True)
    assert holds(keep(run, chain(2), 2), fixed, chain(2), first)
    assert holds(keep(run, first[["a", "b"]], "all"), first[["a", "b"]])
