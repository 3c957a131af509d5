"""The threads bench: recurring themes in a person's messages."""

from typing import TYPE_CHECKING

from workbench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from workbench.threads.claim import Quote, ThreadClaim
    from workbench.threads.embedding import Embedder, EmbeddingError, OnnxEmbedder
    from workbench.threads.example import example_messages, score_threads
    from workbench.threads.inquiry import Suggestions, accepted_threads
    from workbench.threads.messages import History
    from workbench.threads.plots import draw_timeline
    from workbench.threads.sources import read_messages
    from workbench.threads.suggestions import suggest_threads

__getattr__, __dir__ = lazy_exports(__name__)
