"""A generated shop's daily records, whose true relationships are known."""

import numpy as np
import pandas as pd

from workbench.core.errors import require_count
from workbench.core.records import Verdict
from workbench.tables.exploration import Exploration

PLANTED = {
    ("ad_spend", "visitors"): "effect",
    ("temperature", "ice_cream_sales"): "effect",
    ("temperature", "sunscreen_sales"): "effect",
    ("discount", "basket_value"): "curved effect",
    ("layout", "queue_minutes"): "group difference",
    ("ice_cream_sales", "sunscreen_sales"): "confounded by temperature",
    ("followers", "rent"): "two unrelated trends",
}


def shop_data(days: int = 600, seed: int = 0) -> pd.DataFrame:
    """A simulated shop's daily table, with known effects and known traps.

    It holds the relationships in `PLANTED`, beside noise, a constant and an identifier.

    Parameters
    ----------
    days : int
        The number of rows, from 10 to 50,000.
    seed : int

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> shop_data(days=30).shape
    (30, 16)
    """
    days = require_count("days", days, 10, 50_000)
    rng = np.random.default_rng(require_count("seed", seed))

    def noise(scale: float) -> np.ndarray:
        return rng.normal(0, scale, days)

    ad_spend, temperature = rng.gamma(9, 20, days), 18 + noise(6)
    discount = rng.uniform(0, 40, days)
    layout = rng.choice(["aisles", "islands", "loop"], days)
    shop = {
        "date": pd.date_range("2023-01-01", periods=days),
        "report_id": [f"R{day:05}" for day in range(days)],
        "currency": "EUR",
        "ad_spend": ad_spend,
        "temperature": temperature,
        "discount": discount,
        "layout": layout,
        "visitors": 400 + 0.5 * ad_spend + noise(50),
        "ice_cream_sales": 60 + 4 * temperature + noise(18),
        "sunscreen_sales": 30 + 2 * temperature + noise(10),
        "basket_value": 48 - 0.03 * (discount - 20) ** 2 + noise(5),
        "queue_minutes": 6 + 1.5 * (layout == "loop") + noise(1.5),
        "followers": 2000 + np.cumsum(3 + noise(12)),
        "rent": 900 + np.cumsum(0.2 + noise(1)),
        "music_volume": 55 + noise(4),
        "staff_age": 34 + noise(3),
    }
    frame = pd.DataFrame(shop)
    return frame.round(dict.fromkeys(frame.select_dtypes("number"), 2))


def recovery(exploration: Exploration) -> pd.DataFrame:
    """What became of each planted relationship, and of anything else that was supported.

    Parameters
    ----------
    exploration : Exploration
        Of the table from `shop_data`.

    Returns
    -------
    DataFrame
        A row for each pair, with the truth, the verdict, and whether the two agree.

    Examples
    --------
    >>> import workbench as wb
    >>> recovery(wb.explore(shop_data(200)[["ad_spend", "visitors"]])).iloc[0, 2]
    'supported'
    """
    verdicts = {frozenset((h.cause_key, h.effect_key)): h.verdict for h in exploration.hypotheses}
    rows = []
    for pair, truth in PLANTED.items():
        verdict = verdicts.pop(frozenset(pair), "not proposed")
        real = truth.endswith(("effect", "difference"))
        rows.append(
            (" and ".join(pair), truth, str(verdict), real == (verdict == Verdict.SUPPORTED))
        )
    for names, verdict in verdicts.items():
        rows.append(
            (" and ".join(sorted(names)), "noise", str(verdict), verdict != Verdict.SUPPORTED)
        )
    return pd.DataFrame(rows, columns=["pair", "truth", "verdict", "right"])
