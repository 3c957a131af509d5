"""Real tables that installed packages ship, and a simulated one to plant leaks in."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from workbench import InputError
from workbench.benchmarks import leaks


@cache
def titanic():
    try:
        return leaks.titanic()
    except InputError as error:
        pytest.skip(str(error))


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
