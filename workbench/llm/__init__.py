"""The one client for language models, and the model scientist that is built on it."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.llm.calls import ModelCall, ModelError, Prompt, Provider, Reply, usage
    from workbench.llm.contract import Choices, Contract
    from workbench.llm.model import Model, ModelLike, require_model, resolve_model
    from workbench.llm.proposing import propose
    from workbench.llm.recording import RecordingError, save_recording
    from workbench.llm.scientist import ModelScientist
    from workbench.llm.section import Help, Section, aligned
    from workbench.llm.turns import Turn, transcript

__getattr__, __dir__ = lazy_exports(__name__)
