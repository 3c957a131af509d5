"""From any table to cited hypotheses, judged by a referee that is hard to fool."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
