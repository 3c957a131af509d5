"""Every bench takes any kind of frame, and passes on what reading a file left out."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore::workbench.TableWarning")
X = np.random.default_rng(0).uniform(1, 5, (3, 60))
NUMBERS = pd.DataFrame({"x": X[0], "y": 3 * X[0] + X[1] / 10, "z": X[2]})
TEXTS = ["Feeding sourdough", "Slurm queue", "Dense sourdough"]
MESSAGES = pd.DataFrame({"message_id": TEXTS, "topic_id": TEXTS, "role": "user", "text": TEXTS})
BENCHES = {
    "learn_graph": (NUMBERS, lambda data: wb.learn_graph(data, method="quick")),
    "fit_law": (NUMBERS, lambda data: wb.fit_law(data, "y", form="a x")),
    "explore": (NUMBERS, wb.explore),
    "referee": (NUMBERS, lambda data: wb.referee(data, "x", "y")),
    "profile": (NUMBERS, wb.profile),
    "advise": (NUMBERS, lambda data: wb.advise(data, "y", planning=None)),
    "suggest_threads": (MESSAGES, lambda data: wb.suggest_threads(data, embeddings="lexical")),
}


@pytest.mark.parametrize("name", BENCHES)
def test_a_row_that_was_left_out_is_in_the_notices(name, tmp_path):
    table, bench = BENCHES[name]
    path = tmp_path / "table.csv"
    path.write_text(table.to_csv(index=False) + "Total,1,1\n")
    for given in (path, wb.read_table(path)):
        assert sum("a summary of the others" in notice for notice in bench(given).notices) == 1


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
@pytest.mark.parametrize("name", BENCHES)
def test_other_frames_give_what_pandas_gives(name, convert):
    table, bench = BENCHES[name]
    assert str(bench(convert(table)).summary()) == str(bench(table).summary())
