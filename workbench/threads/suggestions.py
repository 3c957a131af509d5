"""The job: read a history, suggest its threads, and change nothing else."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache as once, partial
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError, MissingExtraError, require_count
from workbench.core.hypothesis import Hypothesis
from workbench.core.progress import track
from workbench.core.records import Audit, Call, RunStarted
from workbench.core.text import counted
from workbench.files.text import PathLike
from workbench.ledger.arguments import needs
from workbench.ledger.calls import Arguments, StoredCall, recorded
from workbench.ledger.ledger import FILES, Ledger, LedgerLike, Run
from workbench.llm.calls import ModelCall
from workbench.llm.model import ModelLike, resolve_model
from workbench.llm.proposing import propose
from workbench.threads import prompt
from workbench.threads.claim import ThreadClaim, ThreadSuggestion
from workbench.threads.embedding import (
    DEFAULT_MODEL,
    Embedder,
    EmbeddingError,
    OnnxEmbedder,
    Vectors,
    default_cache,
    embed_once,
)
from workbench.threads.heuristic import propose_threads
from workbench.threads.inquiry import Suggestions
from workbench.threads.messages import History
from workbench.threads.sources import Source, read_messages

LEXICAL = "lexical"
MAX_AUDITED_PROBLEMS = 1_000
_TEMPLATE_CHARACTERS = 3_000


def _files_of(messages: Any) -> list[str]:
    """The absolute paths of the messages, or none unless all of them are in files."""
    sources = messages if isinstance(messages, list | tuple) else [messages]
    if not all(isinstance(source, str | Path) for source in sources):
        return []
    return [str(Path(str(source)).expanduser().absolute()) for source in sources]


def _store(arguments: Arguments, found: Suggestions) -> Arguments | None:
    """Files are only named, by the record of the run if that says enough. Of a table, the user's
    own messages are kept.
    """
    files, dayfirst = _files_of(arguments["messages"]), arguments.get("dayfirst")
    if not files:
        return {"messages": found.history.frame()}
    if files == found.run.files and dayfirst is None and found.run.last(Call) is None:
        return None
    return {"messages": files, "dayfirst": dayfirst}


def _reopen(call: StoredCall) -> Suggestions:
    """Nothing is proposed again, so no embedding is needed."""
    run, messages = call.run, call.arguments.setdefault("messages", call.run.files)
    if isinstance(messages, list) and not messages:
        raise needs(run, "messages", "The ledger holds only quotations from them.")
    call.require_paths("messages", "They are")
    found = Suggestions(run, read_messages(messages, dayfirst=call.arguments.get("dayfirst")))
    if not found.hypotheses and run.ledger.read(ThreadSuggestion, run.name):
        raise needs(run, "messages", "These are not the messages that it was made from.")
    return found


@recorded(afresh=True, store=_store, reopen=_reopen)
def suggest_threads(
    messages: "Source | Iterable[Source]",
    *,
    embeddings: PathLike | Embedder | None = None,
    cache: PathLike | bool | None = None,
    model: ModelLike = None,
    fallback: bool = True,
    group_characters: int = prompt.GROUP_CHARACTERS,
    dayfirst: bool | None = None,
    ledger: LedgerLike = None,
    run: str | None = None,
) -> Suggestions:
    """Suggest the threads in a table of messages, a chat export or a folder of notebooks.

    Passages are embedded, and joined by average-linkage clustering with local scaling (Conneau et
    al., "Word translation without parallel data", 2018).

    Parameters
    ----------
    messages : DataFrame, path, or a list of them
        A table has `message_id`, `topic_id`, `role`, `text` and optionally `created_at`.
    embeddings : str, path or Embedder, optional
        A model's name on the hub, its folder, an `Embedder`, or "lexical".
    cache : path or bool, optional
        The file that keeps embeddings, True for the one in the user's cache folder, or False for
        memory. By default they go to disk only if the ledger does.
    model : str or Model, optional
        A language model to propose.
    fallback : bool
        If False, a model of either kind that cannot be used raises.
    group_characters : int
        How much text each of a language model's prompts holds.
    dayfirst : bool, optional
        Whether 03/04 is the third of April.
    ledger, run : optional
        Where to record, and under which name.

    Returns
    -------
    Suggestions

    Examples
    --------
    >>> texts = ["Feeding sourdough", "Slurm queue", "Dense sourdough"]
    >>> rows = [dict(message_id=t, topic_id=t, role="user", text=t) for t in texts]
    >>> suggest_threads(rows, embeddings="lexical", model="heuristic").hypotheses[0].title
    'Sourdough'
    """
    if embeddings is not None and not isinstance(embeddings, str | os.PathLike | Embedder):
        raise InputError(f"embeddings must be a name, a folder or an Embedder, not {embeddings!r}.")
    if cache is not None and not isinstance(cache, str | os.PathLike | bool):
        raise InputError(f"cache must be a path, True or False, not {cache!r}.")
    room = require_count("group_characters", group_characters, 2_000)
    chosen, history = resolve_model(model), read_messages(messages, dayfirst=dayfirst)
    book, own = Ledger.open(ledger), list(history.messages.values())
    source = embeddings or os.environ.get("WORKBENCH_EMBEDDING_MODEL") or DEFAULT_MODEL

    @once
    def heuristic() -> list[Hypothesis[ThreadClaim]]:
        embedder = _embedder(source, found.run, fallback)
        found.method = embedder.name if embedder else LEXICAL
        return list(
            propose_threads(own, partial(embed, embedder) if embedder else None, found.method)
        )

    def embed(embedder: Embedder, texts: Sequence[str]) -> Vectors:
        vectors, new = embed_once(embedder, texts, _cache_file(cache, book))
        found.embedded += new
        return vectors

    def groups() -> Iterator[dict[str, Any]]:
        limit = min(room, chosen.max_prompt_chars - _TEMPLATE_CHARACTERS) if chosen else room
        likely = [] if prompt.fits_one_group(own, limit) else heuristic()
        parts = list(prompt.bounded_groups(own, [h.message_ids for h in likely], limit))
        return track(parts, "Asking the model")

    with book.writing_only(RunStarted, Audit, ModelCall, ThreadSuggestion):
        files = _files_of(messages)
        found = Suggestions(book.start("threads", {FILES: files} if files else {}, run), history)
        _audit_problems(history, found.run)
        if len(own) > 1:
            propose(
                found,
                model=chosen or "heuristic",
                contract=prompt.CONTRACT,
                values=groups,
                read=prompt.read_reply,
                heuristic=heuristic,
                fallback=fallback,
            )
            if chosen and not any(record.code == "fallback" for record in found.audit):
                found.method = chosen.name
    return found


def _embedder(source: PathLike | Embedder, run: Run, fallback: bool) -> Embedder | None:
    if isinstance(source, Embedder):
        return source
    cause = ""
    if source != LEXICAL:
        try:
            return OnnxEmbedder(source)
        except (MissingExtraError, EmbeddingError) as error:
            if not fallback:
                raise
            cause = f" No embedding model could be used. {error}"
    told = "The lexical method was used: it compares words, and misses threads that share none."
    run.audit("notice", "lexical_fallback" if cause else "lexical", told + cause)
    return None


def _cache_file(cache: PathLike | bool | None, ledger: Ledger) -> Path | None:
    if cache is None:
        cache = ledger.path is not None
    if isinstance(cache, bool):
        return default_cache() if cache else None
    return Path(cache).expanduser()


def _audit_problems(history: History, run: Run) -> None:
    for notice in history.notices:
        run.audit("notice", "table", notice)
    if not history.problems:
        return
    with run.ledger.transaction():
        for place, problem in history.problems[:MAX_AUDITED_PROBLEMS]:
            run.audit("dropped", "malformed_record", f"At {place}, {problem}.", {"place": place})
        place, problem = history.problems[0]
        told = f"Malformed: {counted(len(history.problems), 'record')}. At {place}, {problem}."
        run.audit("notice", "malformed_records", told)
