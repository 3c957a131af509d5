import numpy as np
import pandas as pd
import pytest

from workbench import InputError
from workbench.stats.columns import stray_text, type_column, type_columns
from workbench.stats.structure import detect_groups, detect_time

STEPS = np.arange(200)


@pytest.mark.parametrize(
    ("name", "values", "kind", "unusable"),
    [
        ("x", np.sin(STEPS), "numeric", None),
        ("x", [str(v / 7) for v in STEPS], "numeric", None),
        ("x", STEPS % 2 == 0, "binary", None),
        ("x", list("abcd") * 50, "categorical", None),
        ("storeId", STEPS % 9, "categorical", None),
        ("x", pd.date_range("2020", periods=200).astype(str), "time", None),
        ("x", STEPS, "identifier", "an identifier"),
        ("x", [f"r{v}" for v in STEPS], "identifier", "an identifier"),
        ("x", [3] * 200, "constant", "constant"),
        ("x", np.where(STEPS < 20, STEPS / 7, np.nan), "numeric", "too many missing"),
        ("x", [1.5, 2, 4], "numeric", "too few rows"),
    ],
)
def test_column_kinds(name, values, kind, unusable):
    column = type_column(pd.Series(values, name=name))
    assert (column.kind, column.unusable) == (kind, unusable)


def test_time_and_groups_are_found_by_behaviour_and_measures_are_not():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(200, 5))).add_prefix("c")
    code = rng.permutation(STEPS % 20)

    def found(frame):
        columns = type_columns(frame)
        return (time := detect_time(columns)), detect_groups(columns, time)

    assert found(noise.assign(k=code, n=STEPS)) == (None, None)
    assert found(noise.add(code / 5, axis=0).assign(patient_age=code)) == (None, None)
    assert found((noise + rng.normal(size=(20, 5))[code]).assign(k=code)) == (None, "k")
    assert found(noise.cumsum().assign(n=STEPS).sample(frac=1, random_state=0)) == ("n", None)


def test_dates_that_read_two_ways_are_refused_unless_their_order_is_the_same():
    with pytest.raises(InputError, match=r"'seen'.* could have the day or the month first"):
        type_column(pd.Series(["01/02/2020", "02/01/2020", "03/04/2020"], name="seen"))
    months = pd.date_range("2020", periods=30, freq="MS").to_series()
    for spelling in ("%d/%m/%Y", "%m/%d/%Y"):
        read = type_column(months.dt.strftime(spelling))
        assert read.values.tolist() == type_column(months).values.tolist()


def test_few_numbers_are_numbers_that_can_be_taken_as_labels():
    column = type_column(pd.Series(STEPS % 4 + 1))
    assert (column.kind, column.has_few_values()) == ("numeric", True)
    assert column.as_labels().levels == ("1", "2", "3", "4")
    assert type_column(pd.Series([" a", "a", "", "b"])).levels == ("a", "b")
    assert stray_text(pd.Series([*map(str, range(20)), "n.d."])).to_dict() == {20: "n.d."}
