"""The debugging bench: ranked, testable root causes."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.debugging.claim import RootCauseClaim
    from workbench.debugging.classification import Classification
    from workbench.debugging.diagnosis import Diagnosis, diagnose
    from workbench.debugging.example import example_failure
    from workbench.debugging.magic import load_ipython_extension
    from workbench.debugging.masking import mask_secrets

__getattr__, __dir__ = lazy_exports(__name__)
