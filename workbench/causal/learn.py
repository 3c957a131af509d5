"""`learn_graph`: causal discovery from a table of observations and perturbations."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from workbench.causal.archive import Replace
from workbench.causal.claim import REFUTED_IF
from workbench.causal.data.roles import names_in
from workbench.causal.fit import GraphFit
from workbench.causal.inference.analysis import ScoreFunction
from workbench.causal.scientists.baselines import ALL_METHODS
from workbench.causal.settings import DEFAULTS, Settings
from workbench.core.errors import InputError, require_choice, require_count
from workbench.ledger.calls import recorded
from workbench.ledger.ledger import Ledger, LedgerLike

__all__ = ["REFUTED_IF", "GraphFit", "learn_graph"]
Names = str | Iterable[str] | None


@recorded(grows=True)
def learn_graph(
    frame: Any = None,
    intervened: Names = "intervened",
    *,
    control: Names = None,
    targets: Mapping[str, str | None] | None = None,
    actions: Mapping[str, str] | str | None = None,
    dose: str | bool | None = None,
    batch: Names = None,
    covariates: Names = None,
    depth: str | bool | None = None,
    layer: str | None = None,
    variables: Names = None,
    time: str | bool | None = None,
    lags: int | None = None,
    interventions: str = "auto",
    hidden_causes: bool = True,
    required: Any = (),
    forbidden: Any = (),
    tiers: Iterable[Iterable[str]] = (),
    knowledge: "str | os.PathLike[str] | None" = None,
    prior: Any = None,
    method: str = "bayes",
    score: ScoreFunction | None = None,
    min_effect: float = DEFAULTS.min_effect,
    settings: Settings | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    ledger: LedgerLike = None,
    run: str | None = None,
    replace: Replace = None,
) -> GraphFit:
    """Learn which variables act directly on which, with each edge's probability.

    One learner is chosen: Bayesian structure learning on the rows, by a search over orders
    (Andrews et al. 2023); a model of the responses to perturbations (after Hyttinen, Eberhardt
    and Hoyer 2012); or, for a time course, a model of each variable's rate of change. An edge is
    sure only if an experiment, or something that you vouch for, bears it out.

    Parameters
    ----------
    frame : DataFrame, path or AnnData
        A row for each cell, sample or condition. A path may be a table or an .h5ad file.
    intervened : str, list of str or None
        The column of labels: guides, drugs or the names of the variables acted on. "a+b" is two
        at once. By default it is looked for, and None says that all rows are observations.
        Several columns are joined. A column of 0s and 1s, or of doses, is one treatment.
    control : str or list of str, optional
        The labels of untreated rows. By default, the usual names such as "non-targeting".
    targets : mapping, optional
        The variable that each label acts on. None, or a name that is no column, is a cause of
        its own. By default a label such as "TP53_g2" acts on the variable that it names.
    actions : mapping or {"up", "down"}, optional
        What each label, or every label, does to its target's activity. By default that is read
        from the label, as in "MEK inhibitor", and guides lower their targets unless most rose.
    dose, depth, time : str or False, optional
        The columns of doses, of sequencing depths and of times. Each is looked for unless False.
    batch : str or list of str, optional
        Columns of plates, wells, donors or other replicates. With `time`, they name the series.
    covariates : str or list of str, optional
        Columns to adjust for, which are no variables.
    layer : str, optional
        Where an AnnData has its counts: the name of a layer, "X" or "raw". By default they are
        looked for.
    variables : list of str, optional
        The graph's variables. By default, every column that has no other role.
    lags : int, optional
        How many steps back a cause may lie in a time series. By default 3 if the series are
        long, and otherwise 1.
    interventions : {"auto", "hard", "soft"}
        Whether a target is cut off from its causes. "auto": if it holds a few set values.
    hidden_causes : bool
        False vouches that no common cause went unmeasured. An edge whose direction is forced may
        then be sure without an experiment on its cause.
    required, forbidden : graph, edge list or path
        Edges that must be there, and edges that cannot be.
    tiers : list of list of str
        No edge points back to an earlier tier.
    knowledge : path, optional
        A knowledge file of Tetrad's, with tiers and edges.
    prior : mapping or DataFrame, optional
        The prior probability of some edges, as in ``{("a", "b"): 0.8}``.
    method : {"bayes", "rows", "responses", "quick", "pc", "fci", "ges", "boss"}
        "bayes" chooses between the next two, by how well the rows predict held-out responses.
        "quick" does too, but skips the rows' refinement. The last four are causal-learn's.
    score : function, optional
        Your own local score, ``score(rows, variable, parents)``, as a log evidence.
    min_effect : float
        About the least partial correlation that is worth an edge.
    settings : Settings, optional
        Every other threshold.
    seed : int
    workers, scheduler : optional
        How many cores resampling may use, or the address of a Dask scheduler to run it on.
    ledger, run : optional
        Where to record the fit. With the name of an earlier run, the table joins its tables.
    replace : bool, int or "all", optional
        False adds the table to the run's. True puts it in the place of the one that it corrects,
        a number in the place of that table, and "all" in the place of all. By default it is
        added, unless it looks like a version of an earlier table, which is refused.

    Returns
    -------
    GraphFit

    Examples
    --------
    >>> from workbench import envs
    >>> from workbench.causal import survey
    >>> world = envs.CausalWorld(nodes=4, seed=0, budget=envs.Budget())
    >>> fit = learn_graph(survey(world, rows=400))
    >>> set(fit.graph.edges) == set(world.reveal().edges)
    True
    """
    require_choice("method", method, ["bayes", "quick", "rows", "responses", *ALL_METHODS])
    if not (isinstance(min_effect, int | float) and 0 <= min_effect < 1):
        raise InputError(f"min_effect must be a number from 0 to below 1, not {min_effect!r}.")
    if frame is None and run is None:
        raise InputError("Give a table, or the ledger= and run= of an earlier fit.")
    if not isinstance(targets, Mapping | None):
        raise InputError('Give targets as a mapping from label to variable: {"TP53_g2": "TP53"}.')
    if not isinstance(actions, Mapping | str | None):
        raise InputError('Give actions as "up" or "down", or for each label: {"sgMYC": "up"}.')
    if not isinstance(settings, Settings | None) or not (score is None or callable(score)):
        raise InputError("settings must be a workbench.causal.Settings, and score a function.")
    columns = names_in(intervened)
    arguments = {
        "intervened": columns[0] if len(columns) == 1 else columns or None,
        "control": names_in(control),
        "targets": {str(label): target for label, target in (targets or {}).items()},
        "actions": {"": actions} if isinstance(actions, str) else dict(actions or {}),
        "layer": layer,
        "hidden_causes": bool(hidden_causes),
        "dose": dose,
        "batch": names_in(batch),
        "covariates": names_in(covariates),
        "depth": depth,
        "variables": names_in(variables),
        "time": time,
        "lags": lags,
        "interventions": interventions,
        "required": required,
        "forbidden": forbidden,
        "tiers": [[tier] if isinstance(tier, str) else list(tier) for tier in tiers],
        "knowledge": knowledge,
        "prior": prior,
        "method": method,
        "score": score,
        "min_effect": min_effect,
        "settings": settings,
        "seed": require_count("seed", seed),
        "workers": workers,
        "scheduler": scheduler,
    }
    started = Ledger.open(ledger).start("causal", {"source": "tables"}, run)
    return GraphFit(started, frame, arguments, replace)
