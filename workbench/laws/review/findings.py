"""What a check reports."""

from typing import Any

from workbench.core.records import Check, Verdict

Finding = tuple[Check, Verdict]
"""What a check found, and the verdict that this calls for."""


def finding(name: str, verdict: Verdict, sentence: str, **details: Any) -> Finding:
    """SUPPORTED is a pass, and UNTESTED a check that could not be made and does not count.

    With `remark=True`, the sentence of a pass goes into the reason.
    """
    passed = None if verdict is Verdict.UNTESTED else verdict is Verdict.SUPPORTED
    return Check(name=name, passed=passed, sentence=sentence, details=details), verdict
