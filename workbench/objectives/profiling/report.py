"""The data report: what an experimenter should know about a table before training on it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

import pandas as pd
from pydantic import PrivateAttr

from workbench.core import style
from workbench.core.pictures import png_base64
from workbench.core.records import Evidence, Schema, plain
from workbench.core.result import Display, Result
from workbench.core.text import counted, listed, markdown_table, markdown_text
from workbench.files.text import PathLike
from workbench.objectives import markdown, plots
from workbench.objectives.catalogue import label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from workbench.objectives.profiling.task import Task

Confidence: TypeAlias = Literal["low", "medium", "high"]
CONFIDENCES = ("low", "medium", "high")
REPORT_PATH = ".planning/DATA_REPORT.md"
# What stands in `Leak.column` for a leak that lies in the rows.
ROW_ORDER, DUPLICATE_ROWS = "(row order)", "(duplicate rows)"
SHARED_ROWS, SHARED_GROUPS = "(shared rows)", "(shared groups)"
_OF_ROWS = (ROW_ORDER, DUPLICATE_ROWS, SHARED_ROWS, SHARED_GROUPS)


class Leak(Schema):
    """A way to know the target without predicting it. `partners` complete a formula.

    Attributes
    ----------
    column : str
    confidence : {"low", "medium", "high"}
        A column of medium or high confidence is left out of training.
    kind, reason : str
        Which check found it, and what it saw.

    Examples
    --------
    >>> import workbench as wb
    >>> frame = pd.DataFrame({"closed": [0, 1, 1, 0] * 5, "churn": [0, 1, 0, 0] * 5})
    >>> wb.profile(frame, "churn", known_after="closed").leakage[0].column
    'closed'
    """

    column: str
    confidence: Confidence
    kind: str
    reason: str
    partners: tuple[str, ...] = ()


class ColumnSummary(Schema):
    """`outliers` lie over three interquartile ranges beyond the quartiles."""

    name: str
    type: str
    missing: int = 0
    distinct: int = 0
    outliers: int = 0


class MissingPattern(Schema):
    """So many rows lack exactly these columns."""

    columns: tuple[str, ...]
    rows: int


class Relationship(Schema):
    """A column's association with the target, as the sweep of `explore` measures it."""

    column: str
    family: str
    test: str
    effect: float
    p: float
    q: float
    n: int


class Reliance(Schema):
    """A column that carries much of the signal, and a model's `score` with it and `without`.

    Attributes
    ----------
    column, metric : str
    score, without : float
    partner : str
        A second column that can stand in for it. `without` is then the score without both.

    Examples
    --------
    >>> Reliance(column="duration", metric="roc_auc", score=0.93, without=0.77).scores()
    'ROC AUC is 0.93 with it and 0.77 without'
    """

    column: str
    metric: str
    score: float
    without: float
    partner: str = ""

    @property
    def columns(self) -> list[str]:
        return [self.column, self.partner] if self.partner else [self.column]

    def scores(self) -> str:
        them = "both" if self.partner else "it"
        score, without = f"{self.score:.3g}", f"{self.without:.3g}"
        return f"{label(self.metric)} is {score} with {them} and {without} without"

    def question(self) -> str:
        carries = f"It and {self.partner} carry" if self.partner else "It carries"
        return (
            f"When does {self.column} become known? {carries} much of the signal: in a quick "
            f"linear fit, {self.scores()}. Statistics cannot tell whether it leaks."
        )


class DataReport(Result, Schema):
    """A description of a table and of the leakage in it, as `profile` returns it.

    Attributes
    ----------
    leakage : tuple of Leak
        `leaking` names the columns that are left out of training.
    reliance : tuple of Reliance
        Each was found with those before it left out.
    classes, imbalance
        The rows in each class, and how unequal they are.
    spread, deviation : float or None
        A numeric target's standard deviation, and its mean absolute deviation.
    time, season, groups
        The column of time, the steps of it in a season, and the column that groups rows.
    possible_groups : str
        A category whose rows are alike, which is not split on unless you say so.

    Examples
    --------
    >>> import workbench as wb
    >>> report = wb.profile(pd.DataFrame({"x": range(12), "y": [0, 1] * 6}), "y")
    >>> report.task, report.imbalance
    ('classification', 'LOW')
    """

    rows: int = 0
    target: str = ""
    task: str = ""
    time: str = ""
    groups: str = ""
    group_count: int = 0
    split: str = ""
    duplicates: int = 0
    classes: dict[str, int] = {}  # noqa: RUF012
    imbalance: Literal["LOW", "MEDIUM", "HIGH"] | None = None
    spread: float | None = None
    deviation: float | None = None
    leakage: tuple[Leak, ...] = ()
    known_before: tuple[str, ...] = ()
    columns: tuple[ColumnSummary, ...] = ()
    missing_patterns: tuple[MissingPattern, ...] = ()
    relationships: tuple[Relationship, ...] = ()
    notes: tuple[str, ...] = ()
    digest: str = ""
    possible_groups: str = ""
    season: int = 0
    reliance: tuple[Reliance, ...] = ()
    _task: "Task | None" = PrivateAttr(None)
    _path: str = PrivateAttr("")

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.columns)

    @property
    def balance(self) -> float | None:
        """The rarest class's rows over the commonest's."""
        counts = self.classes.values()
        return min(counts) / max(*counts, 1) if counts else None

    @property
    def leaking(self) -> list[str]:
        """The columns that are left out of training: leaks of medium or high confidence."""
        likely = (leak.column for leak in self.leakage if leak.confidence != "low")
        return [name for name in likely if name not in _OF_ROWS]

    def overview(self) -> list[str]:
        """The report in a few sentences, and what it must ask."""
        asked = (found for found in self.reliance[:1] if found.column not in self.known_before)
        leaks = [self._leaks()] if self.target else []
        return [*self.facts(), *leaks, *(found.question() for found in asked)]

    def facts(self) -> list[str]:
        gaps = sum(column.missing > 0 for column in self.columns)
        lines = [
            f"The table has {self.rows:,} rows and {len(self.columns):,} columns, of which "
            f"{gaps or 'none'} {'has' if gaps == 1 else 'have'} missing values. "
            f"Duplicate rows: {self.duplicates:,}."
        ]
        if self.target:
            lines.append(f"The target is {self.target}, a {self.task or 'prediction'} task.")
        if self.balance is not None:
            lines.append(
                f"Class imbalance is {self.imbalance}: the rarest of {len(self.classes)} classes "
                f"has {self.balance:.2f} rows for each row of the commonest."
            )
        if self.time:
            lines.append(f"Rows are ordered in time by {self.time}.")
        if self.groups:
            lines.append(f"Rows come in groups, named by {self.groups}.")
        return lines

    def _leaks(self) -> str:
        likely = (leak.column for leak in self.leakage if leak.confidence != "low")
        of_rows = ", ".join(name.strip("()") for name in likely if name in _OF_ROWS)
        if self.leaking:
            columns = f"Columns that probably leak: {', '.join(self.leaking)}."
            return f"{columns} So do the rows ({of_rows})." if of_rows else columns
        suspects = [leak.column for leak in self.leakage if leak.column not in _OF_ROWS]
        suspects += [name for found in self.reliance[:1] for name in found.columns]
        suspects = [name for name in suspects if name not in self.known_before]
        if suspects:
            rows = f"The rows probably leak ({of_rows}). " if of_rows else ""
            return f"{rows}Columns that may leak, if they come late: {listed(suspects, 6)}."
        if of_rows:
            return f"The rows probably leak ({of_rows}), though no column does."
        return "Columns that probably leak: none found."

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each part of the report that has rows, by its title."""
        parts = {
            "Leakage": [leak.model_dump(exclude={"partners"}) for leak in self.leakage],
            "Class balance": [{"class": name, "rows": n} for name, n in self.classes.items()],
            "Relationships with the target": plain(self.relationships),
            "Columns": plain(self.columns),
            "Patterns of missing values": [
                {"missing together": ", ".join(pattern.columns), "rows": pattern.rows}
                for pattern in self.missing_patterns
            ],
            "Notes": [{"note": note} for note in self.notes],
        }
        return {title: pd.DataFrame(rows) for title, rows in parts.items() if rows}

    def evidence(self) -> Evidence:
        """What an objective cites."""
        details = self.model_dump(include={"rows", "target", "imbalance", "leakage", "digest"})
        return Evidence(
            kind="objectives.report", summary=" ".join(self.overview()), details=details
        )

    @property
    def notices(self) -> list[str]:
        return list(self.notes)

    def summary(self) -> str:
        """The overview, in a few sentences."""
        return str(self)

    def plot(self) -> "Figure":
        """The target, its strongest relationships, missing values and outliers."""
        return draw_report(self)

    def to_markdown(self) -> str:
        sections = {"Overview": "\n".join(map(markdown_text, self.overview()))}
        for title, frame in self.tables().items():
            sections[title] = markdown_table(list(frame), frame.to_numpy(object).tolist())
        front = {"format_version": markdown.FORMAT_VERSION, "data_report": plain(self)}
        return markdown.compose(front, "# Data report", sections.items())

    def save(self, path: PathLike = REPORT_PATH, *, overwrite: bool = False) -> Path:
        """Write DATA_REPORT.md. A different file there is replaced only with `overwrite`."""
        written = markdown.save(path, "DATA_REPORT.md", self.to_markdown(), overwrite)
        self._path = str(written)
        return written

    def __repr__(self) -> str:
        leaks = counted(len(self.leakage), "leak")
        return f"<DataReport: {self.rows:,} × {len(self.columns)}, {leaks}>"

    def __str__(self) -> str:
        return " ".join(self.overview())

    def _display(self) -> Display:
        source = png_base64(self.plot(), dpi=90)

        parts = [f'<img alt="Plots of the data report" src="data:image/png;base64,{source}">']
        with pd.option_context("display.max_colwidth", None):
            for title, frame in self.tables().items():
                shown = frame.to_html(index=False, border=0, max_rows=60)
                opened = " open" if title == "Leakage" else ""
                parts.append(f"<details{opened}><summary>{title}</summary>{shown}</details>")
        return Display("Data report.", str(self), parts)


def draw_report(report: DataReport) -> "Figure":
    """The target, the strongest relationships with leaks in red, missing values and outliers.

    Parameters
    ----------
    report : DataReport

    Returns
    -------
    Figure

    Examples
    --------
    >>> draw_report(DataReport(classes={"yes": 9, "no": 90})).axes[0].get_title()
    'Rows in each class'
    """
    from matplotlib.figure import Figure

    effects = {found.column: abs(found.effect) for found in report.relationships}
    panels: dict[str, Mapping[str, float]] = {
        "Rows in each class": report.classes,
        "Relation to the target": effects,
        "Missing values": {c.name: c.missing for c in report.columns if c.missing},
        "Outliers": {c.name: c.outliers for c in report.columns if c.outliers},
    }
    panels = {title: values for title, values in panels.items() if values}
    task = report._task if report.spread else None
    count = max(len(panels) + bool(task), 1)
    across = count if count < 4 else 2
    down = -(-count // across)
    figure = Figure(figsize=(min(4.6 * across, 11.5), 2.7 * down), layout="constrained")
    if task:
        axes = figure.add_subplot(down, across, 1)
        axes.hist(task.y.values[task.y.present], bins=30, color=style.BLUE)
        axes.set(title="The target", xlabel=plots.short(report.target), ylabel="rows")
    for place, (title, values) in enumerate(panels.items(), 1 + bool(task)):
        leaking = () if values is report.classes else report.leaking
        plots.bars(figure.add_subplot(down, across, place), title, values, leaking)
    return figure
