"""Views for JupyterLab. They hold no science: whatever a click does, code can do."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
