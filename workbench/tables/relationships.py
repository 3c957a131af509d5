"""The sweep: every relationship in a table, as evidence that a hypothesis can cite."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from workbench.core.errors import InputError
from workbench.core.records import Evidence
from workbench.files.table import TableLike
from workbench.ledger.ledger import Ledger, LedgerLike
from workbench.stats.associations import associations
from workbench.tables.dataset import Clock, Dataset, Groups, Override

EVIDENCE_KIND = "tables.relationship"
MAX_Q = 0.05
MIN_EFFECT = 0.1
MAX_PAIRS = 500_000


class Sweep:
    """The tests of association between a table's columns, as `sweep` returns them.

    Attributes
    ----------
    relationships : DataFrame
        Each tested pair, with its effect size, p-value and q-value (the false discovery rate).
    candidates : DataFrame
        The relationships that are worth a hypothesis.
    skipped : DataFrame
        What was not tested, and why.

    Examples
    --------
    >>> from workbench.tables import shop_data
    >>> len(sweep(shop_data(100)[["discount", "basket_value", "staff_age"]]).relationships)
    3
    """

    def __init__(
        self, dataset: Dataset, target: str | None = None, only: Collection[str] = ()
    ) -> None:
        self.target = target = None if target is None else dataset.find(target, "target")
        self.dataset = dataset = dataset.measured(target) if target else dataset
        reasons = {name: dataset.why_skipped(name) for name in only or dataset.columns}
        if target:
            if why := dataset.columns[target].unusable:
                raise InputError(f"The target {target!r} cannot be used ({why}). Choose another.")
            reasons[target] = None
        usable = [dataset.columns[name] for name, why in reasons.items() if not why]
        if not target and len(usable) * (len(usable) - 1) // 2 > MAX_PAIRS:
            raise InputError(f"The limit is {MAX_PAIRS:,} pairs. Give target=, or fewer columns.")
        pairs = associations(usable, target)
        untested = pairs["skipped"].ne("")
        self.skipped = pd.DataFrame(
            [(name, "", why) for name, why in reasons.items() if why]
            + pairs.loc[untested, ["a", "b", "skipped"]].to_numpy().tolist(),
            columns=["column", "with", "reason"],
        )
        tested = pairs[~untested].drop(columns="skipped")
        # Rounded, so that keys do not hang on the last digits of a machine's arithmetic.
        tested["effect"] = tested["effect"].round(4) + 0.0
        for name in ("p", "q"):
            tested[name] = [float(f"{value:.3g}") for value in tested[name]]
        strongest = (-tested["effect"].abs()).argsort(kind="stable")
        self._tested = tested.iloc[strongest].reset_index(drop=True)
        self._keys: dict[tuple[str, str], str] = {}

    def __len__(self) -> int:
        return len(self._tested)

    def __repr__(self) -> str:
        return f"<Sweep: {len(self)} relationships, {len(self.candidates)} candidates>"

    @cached_property
    def relationships(self) -> pd.DataFrame:
        """Every tested pair, strongest first. `key` is its evidence's id in the ledger."""
        return self._keyed(self._tested)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """The relationships worth a hypothesis. The column that names groups is not a cause."""
        pairs = self._tested
        groups = set(self.dataset.group_names) - {self.target}
        labelled = pairs["a"].isin(groups) | pairs["b"].isin(groups)
        return self._keyed(
            pairs[pairs["q"].le(MAX_Q) & pairs["effect"].abs().ge(MIN_EFFECT) & ~labelled]
        )

    def strongest(self, count: int) -> pd.DataFrame:
        """The first rows of `relationships`, without the cost of every key."""
        return self._tested.head(count).copy()

    def evidence(self) -> Iterator[Evidence]:
        return _evidence(self._tested)

    def keys(self, first: str, second: str) -> tuple[str, ...]:
        """The key of the relationship of two columns, if it was tested."""
        a, b = sorted((first, second))
        if (a, b) not in self._keys:
            self._keyed(self._tested[self._tested["a"].eq(a) & self._tested["b"].eq(b)])
        return (self._keys[a, b],) if (a, b) in self._keys else ()

    def _keyed(self, pairs: pd.DataFrame) -> pd.DataFrame:
        keyed, keys = pairs.reset_index(drop=True), [evidence.id for evidence in _evidence(pairs)]
        keyed.insert(0, "key", keys)
        self._keys.update(zip(zip(pairs["a"], pairs["b"], strict=True), keys, strict=True))
        return keyed


def sweep(
    table: TableLike,
    target: str | None = None,
    *,
    time: Clock = None,
    groups: Groups = None,
    weights: Override = None,
    ledger: LedgerLike = None,
) -> Sweep:
    """Test every pair of columns, with Benjamini and Hochberg's correction, and propose nothing.

    Parameters
    ----------
    table
        A DataFrame, or the path of a table.
    target
        If given, only its pairs are tested.
    time, groups, weights
        As for `referee`. The sweep counts frequency weights, and takes no notice of survey weights.
    ledger
        Where to write each pair as evidence.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> from workbench.tables import shop_data
    >>> len(sweep(shop_data(), "visitors"))
    12
    """
    result = Sweep(Dataset.of(table, time, groups, weights), target)
    if ledger is not None:
        Ledger.open(ledger).write(result.evidence())
    return result


def unsigned(pair: Any, dataset: Dataset) -> bool:
    """Whether a relationship has a strength but no direction, as a hump or many labels have."""
    labels = dataset.columns[pair.a].nominal or dataset.columns[pair.b].nominal
    return labels or pair.family == "non_monotone"


def _evidence(pairs: pd.DataFrame) -> Iterator[Evidence]:
    fields: dict[str, Any]
    for fields in pairs.drop(columns="function_of").to_dict("records"):
        summary = "{a} and {b}: {family}, effect {effect:+.2f}, q = {q:.2g}, n = {n:,}".format(
            **fields | {"family": fields["family"].replace("_", " ")}
        )
        yield Evidence(kind=EVIDENCE_KIND, summary=summary, details=fields)
