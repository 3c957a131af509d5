"""A lazy export must come from within its package."""

from workbench.core.budget import Budget

__all__ = ["Budget"]
