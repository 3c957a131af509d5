"""Systems to experiment on: worlds with a hidden answer, and the user's own."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
