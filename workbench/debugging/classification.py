"""Names the sort of error, from its type and message, or from a report's words."""

import re
from dataclasses import dataclass

from workbench.debugging.symptoms import Symptoms
from workbench.debugging.traces import BUILD_FAILURE

# The first rule that matches holds, so the particular come before the general.
_RULES = {
    "permission": r"Permission ?(?:Error|denied)|EACCES|EPERM|Access (?:is )?denied|Forbidden"
    r"|Unauthori[sz]ed|(?:HTTP|status|Error)\D{0,9}40[13]\b|Read-only file system",
    "dependency": r"ModuleNotFound|ImportError|No module named|Cannot find (?:module|package)"
    r"|ERESOLVE|No matching distribution|Could not find a version|ResolutionImpossible"
    r"|VersionConflict|module '[\w.]+' has no attribute|binary incompatib|DLL load",
    "build": rf"{BUILD_FAILURE}|^(?:Syntax|Indentation|Tab|Compile|Link)Error(?!.*JSON)"
    r"|(?:build|compilation) fail|fails? to (?:build|compile)",
    "configuration": r"Config\w*Error|ImproperlyConfigured|NoSectionError|NoOptionError|environ\b"
    r"|getenv|environment variable|FileNotFound|ENOENT|No such file|not configured"
    r"|(?-i:KeyError: '[A-Z]+_[A-Z_]+')",
    "integration": r"Connection\w*Error|Time(?:d )?out|ECONN|ENOTFOUND|HTTPError|URLError"
    r"|OperationalError|ProgrammingError|CalledProcessError|BrokenPipe|gaierror|fetch failed"
    r"|(?:HTTP|status)\D{0,9}5\d\d\b|Connection refused|SSL\w*Error",
    "state": r"UnboundLocal|NameError|ReferenceError|NotFitted|changed size during|closed file"
    r"|already (?:closed|running|started|exists)|is closed|not (?:been )?initiali[sz]ed|deadlock"
    r"|race condition|second (?:time|call|run)|\bstale\b|intermittent|\bflaky\b",
    "type": r"TypeError|AttributeError|is not a function",
    "data": r"KeyError|ValueError|Unicode\w*Error|DecodeError|ParserError|ValidationError|JSON"
    r"|IntegrityError|EmptyData|EOFError|OverflowError|LinAlgError|\bNaN\b|corrupt|malformed",
}


@dataclass(frozen=True)
class Classification:
    """What kind of failure the symptoms show.

    Attributes
    ----------
    error_type : str
        "permission", "dependency", "build", "configuration", "integration", "state", "type",
        "data" or "logic".
    signature, key_symptom : str
        What marks the failure out, and the line that says most about it.

    Examples
    --------
    >>> import workbench as wb
    >>> wb.diagnose("ModuleNotFoundError: No module named 'yaml'").classification.error_type
    'dependency'
    """

    error_type: str
    signature: str
    key_symptom: str


def classify(symptoms: Symptoms) -> Classification:
    error = symptoms.error
    opening = symptoms.title or symptoms.text.strip().partition("\n")[0][:300]
    if error is None or not error.type:
        signature = "the error is not named" if error and error.frames else "no error was raised"
        return Classification(_type_of(symptoms.prose[:600]), signature, opening)
    symptom = error.message.partition("\n")[0][:200] or error.type
    code = ""
    if error.frames and not error.cut_short:
        last = error.frames[-1]
        place = last.function or re.split(r"[\\/]", last.path)[-1]
        symptom += f", in {place}"
        code = " ".join(f.code for f in error.frames[-2:]) if error.type == "KeyError" else ""
    # An assertion's message quotes values, whose words say nothing about the sort of error.
    failed_check = error.type in ("AssertionError", "Failed")
    error_type = "logic" if failed_check else _type_of(f"{error.signature} {code}")
    if error.type in ("TypeError", "AttributeError") and error_type != "dependency":
        error_type = "integration" if error.message == "fetch failed" else "type"
    return Classification(error_type, error.signature, symptom)


def _type_of(text: str) -> str:
    matching = (name for name, rule in _RULES.items() if re.search(rule, text, re.IGNORECASE))
    return next(matching, "logic")
