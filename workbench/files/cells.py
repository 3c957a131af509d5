"""Gives each column of raw cells its type. One column's spelling can settle another's."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.core.errors import InputError
from workbench.files import dates, numbers
from workbench.files.notes import Notes

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "(null)", "none", "nil", "<na>", "\\n"}
    | {"-", "--", "---", "–", "—", "?", ".", "..", "missing", "(blank)"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
_MISSING_AMONG_FIGURES = frozenset({"unknown", "n/d", "nd", "n.d.", "not available", "tbd", "*"})
_PLAINLY_MISSING = frozenset({"na", "n/a", "nan", "null", "<na>", "#n/a"})
# No program writes a gap like this: these are sodium, two first names and a gene.
_NAMES = frozenset({"Na", "Nan", "Nat", "NAT"})
_REGIONS = frozenset({"EU", "EMEA", "APAC", "LATAM", "US", "UK", "ZA"})
MISSING_CODES = (-99999, -9999, -999, -200, -99, -9, -1, 99, 999, 9999, 99999, 999999)
_PROBE = 200
_FEWEST_OTHERS, _GAP_IF_REPEATED, _GAP_IF_SINGLE, _WIDE_RANGE = 5, 0.5, 2, 10
"""A code for missing lies so many times the range of the other values outside them."""
_STRAY_SAMPLE, _STRAY_SHARE = 5000, 0.2
_NAMES_A_DATE = re.compile(r"(?i)(?<![a-z])(date|datum|fecha|datetime|timestamp)(?![a-z])")
_FEWEST_COUNTRIES, _COMMON_NONE = 5, 0.2
"""NA is a label among more two-letter codes than this, and "none" in over this share of rows."""
_DEGREES = ("low", "mild", "some", "minor", "partial", "basic")
_FEW_LABELS = 20
_EXACT_IN_FLOAT = 2**53

# No-break and zero-width spaces, and the full-width forms of East Asian keyboards.
_ORDINARY = {0xA0: " ", 0x200B: ""} | {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}


@dataclass(frozen=True)
class Spelling:
    """What the user said about how cells are written. None leaves it to the file."""

    decimal: str | None = None
    dayfirst: bool | None = None
    missing: Collection[Any] = ()
    separator: str | None = None


def parse_columns(raw: dict[str, pd.Series], spelling: Spelling, notes: Notes) -> dict[str, Any]:
    """Each column as numbers, dates, truth values or tidy labels."""
    words = {name: _words(column, spelling.missing) for name, column in raw.items()}
    figures = {name: _without_missing(cells) for name, cells in words.items()}
    marks = {name: _decimal_marks(cells) for name, cells in figures.items()}
    orders = {
        name: dates.possible_orders(cells)
        for name, cells in figures.items()
        if len(cells) and dates.are_dates(cells[:_PROBE]).all() and dates.are_dates(cells).all()
    }
    typed, names = {}, _NAMES | {name for name in raw if name.lower() in MISSING}
    for name, column in raw.items():
        cells, values = figures[name], None
        if marks[name] is not None:
            values = _numbers(name, cells, marks, spelling, notes)
        elif name in orders:
            values = _dates(name, cells, orders, spelling, notes)
        elif len(cells) and (values := numbers.clock_seconds(cells)) is not None:
            notes.notice(f"{name!r} holds clock times, which are read as seconds.")
        elif len(cells) and cells.str.lower().isin(["true", "false"]).all():
            values = cells.str.lower().eq("true")
        elif len(cells):
            _point_out_strays(name, column, cells, notes)
        native = column[column.notna()].drop(words[name].index)
        named = not len(native) and words[name].isin(names).any()
        if labelled := values is None and (len(cells) or named):
            values = _labels(name, _words(column.astype("str"), spelling.missing), names, notes)
        elif len(native):
            values = pd.concat([native, cells[:0] if values is None else values]).astype(object)
            values = _one_type(name, values, notes)
        elif values is None:
            values = pd.Series(dtype=float)
        if gone := sorted(set(words[name].drop(values.index, errors="ignore")) - {""}):
            plain = not labelled and {word.lower() for word in gone} <= _PLAINLY_MISSING
            tell = notes.say if plain else notes.notice
            tell(f"In {name!r}, read as missing: {', '.join(map(repr, gone[:8]))}.")
        typed[name] = _with_gaps(_serial_dates(name, values, notes), column.index)
    return typed


def missing_codes(column: pd.Series) -> list[float]:
    """Values such as -200 or 999 that lie far outside the rest, and so may stand for "missing"."""
    if column.dtype.kind not in "if":
        return []
    values = column.to_numpy(float, na_value=np.nan)
    found = []
    for code in [code for code in MISSING_CODES if code in (column.min(), column.max())]:
        rest = values[np.isfinite(values) & (values != code)]
        if len(rest) < _FEWEST_OTHERS or np.ptp(rest) == 0:
            continue
        gap = min(abs(code - rest.min()), abs(code - rest.max()))
        repeated = np.sum(values == code) > 1
        impossible = code < 0 <= rest.min() and (
            code < -1 or (repeated and np.ptp(rest) > _WIDE_RANGE)
        )
        far = gap > (_GAP_IF_REPEATED if repeated else _GAP_IF_SINGLE) * np.ptp(rest)
        if impossible or (code != -1 and far):
            found.append(float(code))
    return found


def _words(column: pd.Series, missing: Collection[Any]) -> pd.Series:
    """The cells that are text, trimmed, with the user's own missing values made empty."""
    if column.dtype == object:
        column = column[[isinstance(cell, str) for cell in column]]
    cells = column.dropna().astype("str").str.strip()
    if cells.str.contains("[\u00a0\u200b\uff01-\uff5e]").any():
        cells = cells.str.translate(_ORDINARY).str.strip()
    return cells.mask(cells.isin([str(code) for code in missing]), "") if missing else cells


def _without_missing(cells: pd.Series) -> pd.Series:
    kept = cells[~cells.str.lower().isin(MISSING)]
    vague = kept.str.lower().isin(_MISSING_AMONG_FIGURES)
    return kept if vague.all() else kept[~vague]


def _decimal_marks(cells: pd.Series) -> set[str] | None:
    """The decimal marks under which all are numbers. Empty if it changes nothing; None if none."""
    if not len(cells):
        return None
    probe = numbers.without_signs(cells[:_PROBE])
    marks = [mark for mark in ".," if numbers.fits(probe, mark).all()]
    bare = numbers.without_signs(cells) if marks else probe
    possible = {mark for mark in marks if numbers.fits(bare, mark).all()}
    if not possible:
        return None
    return possible if bare.str.contains("[.,]").any() else set()


def _settled(options: Collection[Any]) -> Any:
    """The one reading that the unambiguous columns agree on, or None."""
    certain = {next(iter(option)) for option in options if option and len(option) == 1}
    return certain.pop() if len(certain) == 1 else None


def _numbers(
    name: str, cells: pd.Series, marks: dict[str, Any], spelling: Spelling, notes: Notes
) -> pd.Series | None:
    bare = numbers.without_signs(cells)
    decimal = next(iter(marks[name]), ".")
    if len(marks[name]) == 2:
        example = bare[bare.str.contains("[.,]")]
        decimal = spelling.decimal or _settled(marks.values())
        usual = spelling.separator == "," or (spelling.separator != ";" and "." in example.iloc[0])
        if decimal is None and not usual:
            raise InputError(
                f"In {name!r}, row {example.index[0]}, the mark in {example.iloc[0]!r} could set "
                'off decimals or thousands. Give decimal="," or decimal=".".'
            )
        decimal = decimal or "."
    plain = decimal == "." and bool(bare.str.fullmatch(numbers.PLAIN).all())
    values = numbers.convert(bare if plain else numbers.standard(bare, decimal))
    if values is None:
        notes.notice(f"{name!r} stays text: as numbers, its cells would lose digits.")
        return cells
    if not plain:
        guessed = len(marks[name]) == 2 and not spelling.decimal
        tell = notes.notice if guessed else notes.say
        tell(f"{name!r} is read with {decimal!r} as the decimal mark, less thousands marks.")
    if bare is not cells and (percent := cells.str.contains("%")).any():
        notes.notice(f"{name!r} holds percentages: 12% is read as 12.")
        if not percent[values != 0].all():
            notes.doubt(f"Only some cells of {name!r} have a percent sign. Check their scale.")
    elif bare is not cells:
        signs = set(cells.str.replace(r"[-−–+0-9.,()'’eE\s]|(?i:inf(inity)?)", "", regex=True))
        if signs := signs - {"", "\u00a0", "\u202f"}:
            tell = notes.doubt if len(signs) > 1 else notes.say
            tell(f"{name!r} is read without its currency signs: {', '.join(sorted(signs))}.")
    return values


def _dates(
    name: str, cells: pd.Series, orders: dict[str, Any], spelling: Spelling, notes: Notes
) -> pd.Series | None:
    elsewhere = _settled(orders.values())
    values, dayfirst = dates.read(cells, repr(name), spelling.dayfirst, elsewhere=elsewhere)
    if values.isna().any():
        bad = cells[values.isna()]
        notes.doubt(f"{name!r} stays text: {bad.iloc[0]!r} in row {bad.index[0]} is not a date.")
        return None
    order = f", {'day' if dayfirst else 'month'} first" if dayfirst is not None else ""
    notes.say(f"{name!r} holds dates{order}.")
    return values


def _point_out_strays(name: str, column: pd.Series, cells: pd.Series, notes: Notes) -> None:
    sample = cells[:_STRAY_SAMPLE]
    bare = numbers.without_signs(sample)
    readable = max(numbers.fits(bare, "."), numbers.fits(bare, ","), key=np.sum)
    stray = sample[~(readable | dates.are_dates(sample))]
    total = min(column.count(), _STRAY_SAMPLE) if column.dtype == object else len(sample)
    few = _STRAY_SHARE * total
    if 0 < len(stray) <= few and (len(stray) < len(sample) or len(cells) < few):
        notes.doubt(
            f"{name!r} stays text because of {stray.iloc[0]!r:.60} in row {stray.index[0]}. "
            f"Correct it, or give missing=[{stray.iloc[0]!r:.60}]."
        )


def _labels(name: str, cells: pd.Series, names: Collection[str], notes: Notes) -> pd.Series:
    """Text less its missing values. A category's variants take their most common spelling."""
    folded = cells.str.lower()
    absent = folded.isin(MISSING) & ~cells.isin(names)
    others = cells[~absent]
    # Namibia, North America, a minus beside a plus, and "none" on a scale are values.
    meant = {
        "na": (others.nunique() > _FEWEST_COUNTRIES and others.str.fullmatch("[A-Z][A-Z]?").all())
        or (others.isin(_REGIONS).any() and others.str.fullmatch("[A-Z]{2,5}").all()),
        "-": others.eq("+").any(),
        "none": folded.eq("none").mean() > _COMMON_NONE or others.str.lower().isin(_DEGREES).any(),
    }
    cells = cells[~absent | folded.isin([word for word, kept in meant.items() if kept])]
    if odd := sorted(set(cells[cells.str.lower().isin(MISSING)])):
        notes.notice(
            f"In {name!r}, kept as a label: {', '.join(map(repr, odd))}. If it marks a gap, give "
            f"missing={odd}."
        )
    counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    keys = [re.sub(r"\s+", " ", label).casefold() for label in counts.index]
    usual = dict(zip(reversed(keys), reversed(counts.index), strict=True))
    # Where case is all that tells the labels apart, as in AA, Aa and aa, it is the meaning.
    if 1 < len(usual) < len(keys) and len(usual) <= max(_FEW_LABELS, len(cells) / 2):
        notes.notice(f"In {name!r}, labels that differ only in case or spacing are merged.")
        return cells.map(dict(zip(counts.index, map(usual.get, keys), strict=True))).astype("str")
    return cells


def _serial_dates(name: str, values: pd.Series, notes: Notes) -> pd.Series:
    """A spreadsheet's day numbers, in a column whose name says that they are dates."""
    numeric = values.dtype.kind in "if" and len(values) > 0
    if numeric and _NAMES_A_DATE.search(name) and values.between(*dates.SPREADSHEET_DAYS).all():
        notes.doubt(f"{name!r} is read as a spreadsheet's date numbers. text=[{name!r}] undoes it.")
        moments = pd.to_datetime(values, unit="D", origin=dates.SPREADSHEET_EPOCH)
        return moments.dt.round("s").dt.as_unit("us")
    return values


def _one_type(name: str, values: pd.Series, notes: Notes) -> pd.Series:
    """Cells that arrived typed, from Excel or JSON. A true mixture becomes text."""
    if (seconds := numbers.clock_seconds(values)) is not None:
        notes.notice(f"{name!r} holds clock times, which are read as seconds.")
        return seconds
    inferred = values.infer_objects()
    if inferred.dtype.kind == "M":
        return inferred.dt.as_unit("us")
    return inferred.astype("str") if inferred.dtype == object else inferred


def _with_gaps(values: pd.Series, index: pd.Index) -> pd.Series:
    if len(values) < len(index):
        if values.dtype == bool:
            values = values.astype("boolean")
        elif values.dtype.kind in "iu" and values.abs().max() > _EXACT_IN_FLOAT:
            values = values.astype("Int64")
    return values.reindex(index)
