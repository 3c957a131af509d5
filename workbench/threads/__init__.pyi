from .claim import Quote as Quote, ThreadClaim as ThreadClaim
from .embedding import (
    Embedder as Embedder,
    EmbeddingError as EmbeddingError,
    OnnxEmbedder as OnnxEmbedder,
)
from .example import example_messages as example_messages, score_threads as score_threads
from .inquiry import Suggestions as Suggestions, accepted_threads as accepted_threads
from .messages import History as History
from .plots import draw_timeline as draw_timeline
from .sources import read_messages as read_messages
from .suggestions import suggest_threads as suggest_threads
