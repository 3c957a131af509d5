"""Which names a person's observations call wrong, and which they call sound."""

import re

from workbench.debugging.symptoms import MAX_PROSE_CHARS

_CLAUSE = re.compile(r"[;\n]|[.,](?:\s|$)|\b(?:but|while|whereas)\b|\band(?= \w+ (?:is|was)\b)")
_SOUND = re.compile(r"(?i)\b(?:fine|ok|okay|correct|right|sound|valid|as expected|as intended)\b")
_WRONG = re.compile(r"(?i)\b(?:wrong|bad|none|null|undefined|missing|unset)\b")
_DENIED = re.compile(r"(?i)\b(?:not|never)\b|n't\b")


def blamed_names(observed: str, seeks_none: bool) -> dict[str, bool]:
    """For each word, whether the last clause that holds it finds fault.

    A clause that only reports a value finds fault, unless the bad value is known to be a None.
    """
    blamed: dict[str, bool] = {}
    for clause in _CLAUSE.split(observed[-MAX_PROSE_CHARS:]):
        wrong, denied = bool(_WRONG.search(clause)), bool(_DENIED.search(clause))
        fault = wrong != denied if wrong or _SOUND.search(clause) else not seeks_none
        blamed |= dict.fromkeys(re.findall(r"[^\W\d]\w*", clause), fault)
    return blamed
