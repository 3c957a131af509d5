"""What the referee asks about a study, and what each answer would set."""

from workbench.tables.claim import Question

_ROLES = {
    "groups": "Does {column} name groups of rows, such as subjects or sites?",
    "event": "Does {column} mark the rows whose {effect} ended in the event, and was not censored?",
    "censored": "Does {column} mark the rows whose {effect} was censored, with no event seen?",
    "entry": "Is {column} the time from which each row was at risk?",
    "exposure": "Is {column} the time, or the number at risk, over which {effect} was counted?",
}


def came_before(column: str, cause: str) -> Question:
    text = f"Did {column} come before {cause}?"
    yes, no = {"before": [column]}, {"after": [column]}
    return Question(key=f"before:{column}", text=text, column=column, yes=yes, no=no)


def randomised(cause: str) -> Question:
    text = f"Was {cause} assigned at random?"
    return Question(key="randomised", text=text, yes={"randomised": True}, no={"randomised": False})


def direction(cause: str, effect: str) -> Question:
    turned = {"directed": True, "cause_key": effect, "effect_key": cause}
    text = f"Did {cause} come before {effect}?"
    return Question(key="direction", text=text, yes={"directed": True}, no=turned)


def time(clock: str | bool) -> Question:
    column = clock if isinstance(clock, str) else ""
    text = f"Does {column} order the rows in time?" if column else "Are the rows in order of time?"
    return Question(key="time", text=text, column=column, yes={"time": clock}, no={"time": False})


def counts(column: str) -> Question:
    text = f"Does {column} count how many cases each row stands for?"
    yes, no = {"weights": column, "weighting": "frequency"}, {"weights": False}
    return Question(key="counts", text=text, column=column, yes=yes, no=no)


def weighting(column: str) -> Question:
    text = f"Does {column} count cases that were all observed, unlike a survey's weights?"
    yes, no = {"weighting": "frequency"}, {"weighting": "survey"}
    return Question(key="weights", text=text, column=column, yes=yes, no=no)


def role(field: str, column: str, effect: str = "") -> Question:
    """Whether a column is the claim's `field`, one of `_ROLES`."""
    text = _ROLES[field].format(column=column, effect=effect)
    return Question(key=field, text=text, column=column, yes={field: column}, no={field: False})
