"""The run that `fit_law` and `fit_dynamics` both make of a table and the user's forms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from workbench.core.errors import InputError
from workbench.core.hypothesis import Hypothesis
from workbench.core.inquiry import ClaimT
from workbench.core.records import Evidence
from workbench.laws.fitted import Fitted
from workbench.laws.fitting.curve import Curve
from workbench.laws.fitting.estimation import refit
from workbench.laws.fitting.model import checked_settings
from workbench.ledger.ledger import Run

MAX_FORMS = 20


class Forms:
    """The user's forms as text, by name, and the `settings` that were given for their parameters.

    `form` is None, one form, or a mapping from names to rivals. `as_text` reads one of them.
    """

    def __init__(self, form: Any, as_text: Callable[[Any], str], **settings: Any) -> None:
        self.texts: dict[str, str] = {}
        if isinstance(form, Mapping):
            if not 0 < len(form) <= MAX_FORMS:
                raise InputError(f"form must hold 1 to {MAX_FORMS} rivals, not {len(form)}.")
            self.texts = {str(name): as_text(each) for name, each in form.items()}
        elif form is not None:
            self.texts = {as_text(form).strip(): as_text(form)}
        checked = checked_settings(**settings)
        self.settings: dict[str, Any] = dict(zip(settings, checked, strict=False))
        if not self.texts and (given := [name for name in settings if self.settings[name]]):
            raise InputError(f"{given[0]}= is about a form. Give form= too.")

    @property
    def declared(self) -> set[str]:
        """The names that the settings take for parameters."""
        return {name for names in self.settings.values() for name in names}

    @contextmanager
    def naming(self, name: str) -> Iterator[None]:
        """Say in which form an error was found, unless that goes without saying."""
        try:
            yield
        except InputError as error:
            if len(self.texts) == 1:
                raise
            raise InputError(f"In the form {name!r}: {error}") from None


class TableRun(Fitted[ClaimT]):
    """A run whose one piece of evidence is a table's `rows`."""

    def __init__(self, run: Run, rows: Evidence) -> None:
        super().__init__(run)
        self._settings = run.started.parameters
        key = str(self._settings["rows"])
        self._rows = run.ledger.get(Evidence, [key]).get(key, rows)  # a resumed run keeps its own

    def cite(self, claim: ClaimT) -> tuple[str, ...]:
        return (self._rows.id,)

    def _search_result(self) -> tuple[Curve, Any]:
        """The search's best fit, and a mask of the rows that it was fitted to."""
        raise NotImplementedError

    def _searched(self) -> Curve | None:
        try:
            return self._search_result()[0]
        except InputError:  # the table is beyond the search's limits
            return None

    def search(self) -> Hypothesis[ClaimT]:
        """Propose the plainest law that the search finds to fit."""
        curve, used = self._search_result()
        claim = self._stage(curve, used)
        proposal = Hypothesis(
            claim,
            self.cite(claim),
            proposer="search",
            rationale=f"It is the plainest form found that fits {len(curve.sample)} rows.",
            refuted_if="It misses the readings by more than their noise.",
        )
        self.record(checked := self.screen(proposal))
        return checked

    def _begin(self, forms: Forms, notices: Sequence[str]) -> None:
        """Fit and judge the forms, or else the search's, unless the ledger has a verdict."""
        if any(hypothesis.review for hypothesis in self.hypotheses):
            return
        self.run.write(self._rows)
        self.notify("table", notices)
        for hypothesis in self._propose_rivals(forms) if forms.texts else [self.search()]:
            self.test(hypothesis)

    def _propose_rivals(self, forms: Forms) -> list[Hypothesis[ClaimT]]:
        """All are fitted under the model of the errors that suits the best, which comes last."""
        curves = []
        for name, text in forms.texts.items():
            with forms.naming(name):
                model = self._model(text, name=name, strict=False, **forms.settings)
                curves.append(self._fit(model))
        sample = min(curves, key=lambda curve: (curve.aicc, curve.rss)).sample
        curves = [refit(curve, sample) for curve in curves]
        curves.sort(key=lambda curve: (round(curve.aicc, 4), curve.rank))
        return [self._propose_fit(curve) for curve in reversed(curves)]
