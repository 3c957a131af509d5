"""The limits and thresholds of causal discovery, each with its reason."""

from dataclasses import dataclass

MAX_VARIABLES = 2_000
MAX_PERTURBATIONS = 10_000


@dataclass(frozen=True)
class Settings:
    """What decides an edge, a probability or a verdict. Pass one as `learn_graph(settings=)`.

    Attributes
    ----------
    min_effect, most_cells, resamples
        The row-level model.
    curvature, direct_share, candidates
        The response-level model.
    false_alarms, negligible, decisive
        What counts as a clear response, a missed prediction and a better graph.
    sure, most_by_shape, most_untested, most_by_responses
        What each kind of evidence can claim.

    Examples
    --------
    >>> Settings(resamples=50).sure
    0.9
    """

    # The row level
    min_effect: float = 0.07
    """About the least partial correlation that is worth an edge. No model is exact, so with
    enough rows every slight misfit would otherwise become one."""
    most_cells: int = 10_000_000
    """Rows times variables that the row-level model holds. Effects always use every row."""
    resamples: int = 16
    """Bootstrap samples over which probabilities are averaged where no experiment vouches for
    the model. With 16, an edge that is lost twice is no longer sure."""

    # The response level
    curvature: float = 0.45
    """How much a slope varies between conditions. Regulation saturates, so it is large."""
    direct_share: float = 0.35
    """The prior chance that a clear response to a perturbation is a direct one."""
    candidates: int = 20
    """The causes that are tried for each variable."""

    # Both
    false_alarms: float = 0.002
    """The chance that noise alone gives a table any clear response, or any missed prediction."""
    negligible: float = 0.15
    """A shift below this many of a row's standard deviations needs no explanation."""
    sure: float = 0.9
    """The probability from which an edge is called sure."""
    most_by_shape: float = 0.7
    """Curves and noise shapes point the right way in about 70% of real pairs of variables."""
    most_untested: float = 0.8
    """The most for an edge that no experiment bears out, where experiments contradict the rows."""
    most_by_responses: float = 0.98
    """A response may always have come by way of something that was not measured."""
    decisive: float = 12.0
    """Nats by which a rival graph must be likelier to refute a claim."""


DEFAULTS = Settings()
