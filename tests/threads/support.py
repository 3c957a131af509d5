"""A small history with two planted threads."""

import pandas as pd

ROWS = [
    ("a1", "a", "user", "My sourdough starter smells of acetone."),
    ("a2", "a", "assistant", "PRIVATE: feed the sourdough starter."),
    ("a3", "a", "user", "How often should I feed it?"),
    ("b1", "b", "user", "Why is my Slurm job pending in the queue?"),
    ("b2", "b", "tool", "PRIVATE: Slurm job queue"),
    ("c1", "c", "system", "PRIVATE: sourdough starter, Slurm job"),
    ("c2", "c", "user", "Can a sourdough starter live in the fridge?"),
    ("d1", "d", "user", "The Slurm job left the queue and was killed."),
    ("d2", "d", "user", "Thanks!"),
    ("e1", "e", "user", "Who painted the Sistine Chapel ceiling?"),
    ("f1", "f", "user", "Thanks!"),
]
THREADS = {frozenset({"a1", "a3", "c2"}), frozenset({"b1", "d1"})}


def history(*more, rows=ROWS):
    frame = pd.DataFrame([*rows, *more], columns=["message_id", "topic_id", "role", "text"])
    return frame.assign(created_at=pd.date_range("2026-03-01", periods=len(frame), freq="D"))


def members(found):
    return {frozenset(h.message_ids) for h in found.hypotheses}
