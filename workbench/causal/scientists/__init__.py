"""The built-in scientists, the baselines, and the language model's section and instruments."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.causal.scientists.builtin import (
        SCIENTISTS,
        Bayes,
        Learner,
        Observer,
        Random,
        RoundRobin,
        best_experiment,
        left_of,
        model_of,
        table_of,
    )

__getattr__, __dir__ = lazy_exports(__name__)
