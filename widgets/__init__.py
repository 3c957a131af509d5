"""Views for JupyterLab. They hold no science: whatever a click does, code can do."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.widgets.board import Board
    from workbench.widgets.editor import GraphEditor
    from workbench.widgets.lab import Lab
    from workbench.widgets.objective import ObjectiveEditor
    from workbench.widgets.relay import Relay

__getattr__, __dir__ = lazy_exports(__name__)
