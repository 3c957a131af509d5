"""The limits and thresholds of causal discovery, each with its reason."""

from dataclasses import dataclass

MAX_VARIABLES = 2_000
"""Of which any may cause any other. In a whole screen, only the perturbed genes are causes."""
MAX_GENES = 100_000
MAX_PERTURBATIONS = 25_000
MAX_EFFECTS = 500_000_000
"""A whole screen's genes times its distinct labels."""


@dataclass(frozen=True)
class Settings:
    """What decides an edge, a probability or a verdict. Pass one as `learn_graph(settings=)`.

    docs/causal-method.md shows where each enters the equations.

    Attributes
    ----------
    min_effect, most_cells, resamples, offset_sizes, offset_evidence, large_batch, shown_level
        The row learner's search.
    contradiction, shortfall, misfit_cost, stand_in_share, feedback_cost, feedback_evidence
        What rules out one of its edges, and what lets go of the DAG.
    curvature, direct_share, candidates, causes_per_variable, slope_size, off_target_size
        The response learner.
    tempering, cause_position, long_series
        The course learner.
    least_conditions, compared, missed, missed_in_screen, most_excess
        The choice of a learner, and the sign of noisy readings.
    false_alarms, negligible, moved_q, useful_error, useful_share, as_good
        What counts as a clear response, a variable that moved and a good prediction.
    sure, leaning, most_by_shape, most_untested, most_by_responses, most_errors, most_doubt
        What each kind of evidence can claim.

    Examples
    --------
    >>> Settings(resamples=50).sure
    0.9
    """

    # The row learner
    min_effect: float = 0.07
    """About the least partial correlation that is worth an edge. No model is exact, so with
    enough rows every slight misfit would otherwise become one."""
    most_cells: int = 10_000_000
    """Rows times variables that the row learner holds. Effects always use every row."""
    resamples: int = 16
    """Bootstrap samples over which probabilities are averaged where nothing was perturbed. With
    16, an edge that is lost twice is no longer sure."""
    offset_sizes: tuple[float, ...] = (0.25, 1.0)
    """The sizes of offset that conditions or batches may have, in units of a row's noise."""
    offset_evidence: float = 5.0
    """Nats that offsets must earn."""
    large_batch: float = 1 / 3
    """The share of the rows from which one batch, having no offsets, must show every edge."""
    shown_level: float = 2e-5
    """The p-value under which a response fixes a pair's direction for the search."""
    most_excess: float = 1.2
    """The ratio of responses to the rows' forecast of them, above which readings are noisy."""
    contradiction: float = 4.0
    """Standard errors by which an effect must fall short of an edge's prediction to rule it out."""
    shortfall: float = 0.3
    """It must also have made less than this share of the predicted move."""
    misfit_cost: float = 0.015
    """Nats for each row that a parent pays where a mechanism is too intricate for its features."""
    stand_in_share: float = 0.15
    """The share of its gain that an edge must keep beside a richer function of the other causes."""
    feedback_cost: float = 2.0
    """Nats that a loop or a hidden cause pays beyond an edge, being rarer."""
    feedback_evidence: float = 6.0
    """Nats by which linear equations must beat the best DAG to replace it."""

    # The response learner
    curvature: float = 0.3
    """How much a slope varies between conditions. Regulation saturates, so it is large."""
    direct_share: float = 0.45
    """The prior chance that a clear response to a perturbation is a direct one."""
    most_direct: float = 0.7
    """The most that a regulator's other targets can raise that to."""
    candidates: int = 20
    """The causes that are tried for each variable."""
    causes_per_variable: float = 1.5
    """How many causes a variable is expected to have beforehand."""
    most_prior: float = 0.3
    """The most that this gives any one edge, among few variables."""
    untested_influence: float = 0.45
    """The chance that a variable which nobody perturbed would move one that responds with it."""
    idle_share: float = 0.25
    """The least that its edges keep of the usual prior, since no experiment has ruled them out."""
    shown_in_rows: float = 2.5
    """The z-score of a partial correlation that most likely edges must reach, for that to count."""
    most_from_rows: float = 3.5
    """The most nats that it then adds to the odds of a response being direct, or takes off."""
    unmoved_share: float = 0.05
    """How much of its prior an edge keeps when what should have shown it did not."""
    noise_freedom: int = 31
    unreplicated_freedom: int = 7
    """The degrees of freedom of a response's noise, which are odd. Without replicates, the errors
    are estimated from the other conditions."""
    least_error: float = 0.03
    """The misfit that any response may have, as a share of its variable's range."""
    shared_chance: float = 0.02
    fewest_sharing: int = 6
    """The prior chance that all the guides move a variable alike, as cutting DNA can. With fewer
    targets than this, they could as well all be its causes."""
    slope_size: float = 1.0
    off_target_size: float = 0.5
    """The prior sizes of a slope and of an off-target response, where each range is about 1."""
    off_target_shares: tuple[float, ...] = (0.001, 0.01, 0.05, 0.2)
    """The shares of responses that may have no cause in the graph. The evidence picks one."""
    off_target_evidence: float = 2.0
    """Nats that a larger share must earn."""

    # The course learner
    tempering: float = 0.5
    """The power of a course's likelihood: steps share a reading's noise, and slow errors."""
    cause_position: float = 0.25
    """How far into a step of a short course the causes are read."""
    rate_size: float = 1.0
    """The prior size of a cause's part in a change, in units of the noise."""
    strict_level: float = 0.001
    """The p-value under which differences between series bear an edge out."""
    long_series: int = 30
    """The readings from which a series is long: its own fluctuations then show its edges."""

    # The choice of a learner
    least_conditions: int = 8
    """With fewer, and under half of its genes perturbed, a screen's rows start with no miss."""
    compared: int = 8
    """How many variables' responses the rows must predict."""
    missed: float = 0.4
    missed_in_screen: float = 0.15
    """The share of those that they may miss: as a rule, and in a screen."""

    # Responses and verdicts
    false_alarms: float = 0.002
    """The chance that noise alone gives a table any clear response, or any missed prediction."""
    negligible: float = 0.15
    """A shift below this many of a row's standard deviations needs no explanation."""
    moved_q: float = 0.05
    """The false discovery rate under which a perturbation counts as having moved a variable."""
    forecast_error: float = 0.15
    """The relative error that is allowed a network's prediction, since no mechanism is exact."""
    untested_trust: float = 0.25
    """What a screen's network keeps of its weight in predicting a gene that was never perturbed."""
    useful_error: float = 0.6
    useful_share: float = 0.75
    """To be supported, a graph must predict `useful_share` of the clear responses with an error
    under `useful_error` of their size."""
    as_good: float = 1.05
    """The most that its error in a course may be, as a multiple of a ridge autoregression's."""
    decisive: float = 12.0
    """Nats by which a rival graph must be likelier to refute a claim."""

    # What can be claimed
    sure: float = 0.9
    """The probability from which an edge is called sure."""
    leaning: float = 0.85
    """The share of a pair's probability from which shapes count as favouring one direction."""
    most_by_shape: float = 0.7
    """Curves and noise shapes point the right way in about 70% of real pairs of variables."""
    most_untested: float = 0.8
    """The most for an edge that nothing has earned the right to be sure."""
    most_by_responses: float = 0.98
    """A response may always have come by way of something that was not measured."""
    most_errors: float = 1.0
    most_doubt: float = 0.3
    """The wrong edges and absences that a supported graph may be expected to have, and the chance
    of being wrong that any one of its edges may have."""

    def edge_chance(self, variables: int) -> float:
        """The prior chance of an edge, before anything is known of its two ends."""
        return min(self.causes_per_variable / variables, self.most_prior)

    def least_dependence(self, rows: float) -> float:
        """The correlation from which two variables count as moving together."""
        return float(max(self.contradiction / rows**0.5, self.negligible))


DEFAULTS = Settings()
