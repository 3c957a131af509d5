"""The built-in scientists, the baselines, and the language model's section and instruments."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
