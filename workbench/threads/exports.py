"""The conversations of a ChatGPT or Claude data export, and the notes in a notebook."""

from collections.abc import Iterator, Mapping
from typing import Any

from workbench.core.records import content_id
from workbench.threads.messages import MalformedError, RawMessage

_SPOKEN = ("text", "multimodal_text")


def is_conversation(record: Any) -> bool:
    return isinstance(record, dict) and ("mapping" in record or "chat_messages" in record)


def conversation_entries(
    record: Any, place: str, problems: list[tuple[str, str]]
) -> list[RawMessage]:
    """The messages on a conversation's live branch. Those without text are passed over."""
    if not is_conversation(record):
        raise MalformedError("it has neither ChatGPT's mapping nor Claude's chat_messages")
    topic = record.get("conversation_id") or record.get("id") or record.get("uuid") or place
    nodes, read = (
        (_chatgpt_branch(record), _chatgpt_message)
        if "mapping" in record
        else (_claude_branch(record), _claude_message)
    )
    entries = []
    for key, node in nodes:
        where = f"{place}, message {key!s:.80}"
        try:
            if found := read(node):
                own_id, role, text, moment = found
                fallback = key if isinstance(key, str) else f"{topic}#{key}"
                entries.append(RawMessage(where, own_id or fallback, topic, role, text, moment))
        except MalformedError as error:
            problems.append((where, f"{error}, so it was left out"))
    return entries


def notebook_entries(
    notebook: Any, name: str, problems: list[tuple[str, str]]
) -> Iterator[RawMessage]:
    """The markdown cells. A cell is named by its id or its text, so moving it changes nothing."""
    cells = _typed(_typed(notebook, dict, "content").get("cells"), list, "cells")
    for number, cell in enumerate(cells, 1):
        place = f"{name}, cell {number}"
        if isinstance(cell, dict) and cell.get("cell_type") != "markdown":
            continue
        source = cell.get("source") if isinstance(cell, dict) else None
        lines: list[Any] = source if isinstance(source, list) else [source]
        if not all(isinstance(line, str) for line in lines):
            problems.append((place, "its source is not text, so it was left out"))
        elif (text := "".join(lines)).strip():
            key = cell.get("id") or content_id(text)
            yield RawMessage(place, f"{name}#{key}", name, "user", text)


def _chatgpt_branch(record: dict[str, Any]) -> list[tuple[Any, Any]]:
    nodes = _typed(record["mapping"], dict, "mapping")
    parents = {key: _typed(node, dict, "node").get("parent") for key, node in nodes.items()}
    leaf = record.get("current_node")
    if leaf is None and nodes:  # the branch that was written last is the one on show
        inner = set(map(str, parents.values()))
        leaves = [key for key in reversed(nodes) if key not in inner] or list(nodes)
        leaf = max(leaves, key=lambda key: _written(nodes[key]))
    if nodes and (not isinstance(leaf, str) or leaf not in nodes):
        raise MalformedError("its current_node is not in its mapping")
    return [(key, nodes[key].get("message")) for key in _ancestry(leaf, parents)]


def _claude_branch(record: dict[str, Any]) -> list[tuple[Any, Any]]:
    messages = _typed(record["chat_messages"], list, "chat_messages")
    if not messages or not all(
        isinstance(m, dict) and m.get("uuid") and m.get("parent_message_uuid") for m in messages
    ):
        return list(enumerate(messages, 1))
    nodes = {str(message["uuid"]): message for message in messages}
    parents = {key: message["parent_message_uuid"] for key, message in nodes.items()}
    if not any(str(parent) in nodes for parent in parents.values()):
        return list(nodes.items())
    leaf = str(record.get("current_leaf_message_uuid"))
    branch = _ancestry(leaf if leaf in nodes else next(reversed(nodes)), parents)
    return [(key, nodes[key]) for key in branch]


def _ancestry(leaf: Any, parents: Mapping[str, Any]) -> list[str]:
    path: dict[str, None] = {}
    while isinstance(leaf, str) and leaf in parents:
        if leaf in path:
            raise MalformedError("its messages' parents form a loop")
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def _written(node: dict[str, Any]) -> float:
    message = node.get("message")
    moment = message.get("create_time") if isinstance(message, dict) else None
    return moment if isinstance(moment, int | float) else 0


def _chatgpt_message(message: Any) -> tuple[Any, Any, str, Any] | None:
    if message is None:
        return None
    role = _typed(_typed(message, dict, "message").get("author"), dict, "author").get("role")
    content = _typed(message.get("content"), dict, "content")
    marks = _typed(message.get("metadata") or {}, dict, "metadata")
    # Custom instructions are filed under the user's role in every conversation.
    hidden = marks.get("is_visually_hidden_from_conversation") or marks.get(
        "is_user_system_message"
    )
    if hidden or content.get("content_type", "text") not in _SPOKEN:
        return None
    text = _joined(content.get("parts") or [], "content_type", "audio_transcription")
    return (message.get("id"), role, text, message.get("create_time")) if text.strip() else None


def _claude_message(message: Any) -> tuple[Any, Any, str, Any] | None:
    blocks = _typed(message, dict, "message").get("content") or []
    text = _joined(blocks, "type", "text") or _typed(message.get("text") or "", str, "text")
    found = (message.get("uuid"), message.get("sender"), text, message.get("created_at"))
    return found if text.strip() else None


def _joined(parts: Any, kind_field: str, kind: str) -> str:
    """The text among parts that may also be pictures, files or tool results."""
    texts = (
        part.get("text") if isinstance(part, dict) and part.get(kind_field) == kind else part
        for part in ([parts] if isinstance(parts, str) else _typed(parts, list, "parts"))
    )
    return "\n".join(text for text in texts if isinstance(text, str) and text)


def _typed(value: Any, kind: type, name: str) -> Any:
    if not isinstance(value, kind):
        wanted = {"dict": "an object", "list": "a list", "str": "text"}[kind.__name__]
        raise MalformedError(f"its {name} is not {wanted}")
    return value
