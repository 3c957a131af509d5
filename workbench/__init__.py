"""Hypothesis Workbench: anyone may propose a hypothesis; evidence and a program decide."""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def load_ipython_extension(ipython: object) -> None:
    """`%load_ext workbench` adds the `%diagnose` magic."""
    from workbench.debugging import magic

    magic.load_ipython_extension(ipython)
