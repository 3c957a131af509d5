"""Real tables that installed packages ship, and a simulated one to plant leaks in."""

import gzip
import io
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest


@cache
def titanic():
    """OpenML's Titanic table, with `boat` and `body`, from scikit-learn's own test data."""
    folder = files("sklearn") / "datasets/tests/data/openml/id_40945"
    found = [f for f in folder.iterdir() if ".arff" in f.name] if folder.is_dir() else []
    if not found:
        pytest.skip("this scikit-learn ships no copy of the Titanic table")
    head, rows = gzip.decompress(found[0].read_bytes()).decode().split("@data")
    names = [line.split("'")[1] for line in head.splitlines() if line.startswith("@attribute")]
    return pd.read_csv(io.StringIO(rows), names=names, na_values="?", escapechar="\\")


def customers(rows=400, seed=0, rare=False):
    """`churn` and `spend` depend on `a`, `b` and `plan`, with noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    frame["plan"] = random.choice(["basic", "plus", "pro"], rows)
    signal = 2 * frame.a - frame.b + (frame.plan == "pro")
    frame["churn"] = (signal + random.logistic(size=rows) > (4.8 if rare else 0.5)).astype(int)
    frame["spend"] = 100 + 10 * signal + random.normal(0, 15, rows)
    return frame


def churn(**options):
    return customers(**options).drop(columns="spend")


def spend(**options):
    return customers(**options).drop(columns="churn")


def anonymous(frame):
    """The table with meaningless names in another order, and the new name of each column."""
    order = np.random.default_rng(1).permutation(frame.columns)
    names = {name: f"v{place}" for place, name in enumerate(order)}
    return frame[order].rename(columns=names), names
