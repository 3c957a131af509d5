"""Causal discovery: uncover which variables act directly on which, by intervening."""

import lazy_loader

from workbench.core.moved import keep_importable

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
keep_importable(
    __name__,
    {
        "additive": "workbench.causal.models.additive",
        "arrays": "workbench.stats.arrays",
        "baselines": "workbench.causal.scientists.baselines",
        "candidates": "workbench.causal.search.candidates",
        "columns": "workbench.causal.data.columns",
        "conditions": "workbench.causal.data.labels",
        "confounding": "workbench.causal.search.contradictions",
        "dataset": "workbench.causal.data.dataset",
        "design": "workbench.causal.inference.design",
        "gaps": "workbench.causal.data.imputation",
        "invariance": "workbench.causal.models.invariance",
        "mechanism": "workbench.causal.models.mechanism",
        "model": "workbench.causal.inference.model",
        "model_advisor": "workbench.causal.scientists.advisor",
        "model_instruments": "workbench.causal.scientists.instruments",
        "model_regression": "workbench.causal.scientists.least_squares",
        "model_scientist": "workbench.causal.scientists.language_model",
        "noise": "workbench.causal.models.noise",
        "offsets": "workbench.causal.models.offsets",
        "order_search": "workbench.causal.search.orders",
        "posterior": "workbench.causal.search.sampling",
        "regression": "workbench.stats.ridge",
        "scales": "workbench.causal.data.scales",
        "simulation": "workbench.causal.inference.simulation",
        "stand_ins": "workbench.causal.search.proxies",
        "variables": "workbench.causal.data.variables",
    },
)
