"""Masks secrets before text reaches a model, a ledger or a report. Line numbers are kept."""

import re

MASK = "[masked]"
_NAME = (
    r"(?:passw(?:or)?d|passphrase|pwd|secret|(?<![a-z])token|(?-i:Token)|credentials?"
    r"|(?:api|access|private|secret|signing|account)[_-]?key)(?:[_-]?(?:key|id|value))?"
)
_KEY_BLOCK = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:(?!-----)[\s\S]){0,10000}+"
    r"(?:-----END [A-Z ]{0,30}KEY-----)?"
)
# In each pattern the first group is kept, and the rest is the secret.
_PATTERNS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"""(?i)({_NAME}["']?\]?(?:: ?str)? {{0,9}}(?:==?|:|(?<=["']),) {{0,9}}[bru]?["'])"""
        r"""[^"'\n]{4,}(?=["']|$)""",
        rf"(?i)({_NAME}(?:=|: ))(?=[^\s\"'(\[]{{0,200}}[\d!@#%])[^\s\"'&,;()\[]{{6,}}",
        r"((?:PASSW(?:OR)?D|SECRET|TOKEN|_KEY)=|--(?:password|token|api-key)[= ])[^\s\"'(\[]{4,}",
        r"(?i)(^ {0,40}\w{0,40}(?:password|secret) ?[:=] ?)[\w-]{6,}$",
        r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)",
        r"(\b(?:Bearer|Basic) )(?=[\w.+/=~-]{0,200}[\d=])[\w.+/=~-]{8,}",
        r"()\b(?:sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{10,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
        r"|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}"
        r"|hf_[A-Za-z0-9]{20,}|eyJ[\w-]{8,2000}\.[\w-]{8,4000}\.[\w-]+)",
    )
]


def mask_secrets(text: str) -> str:
    """Replace whatever looks like a password, a token or a private key. Line numbers are kept.

    Parameters
    ----------
    text : str

    Returns
    -------
    str

    Examples
    --------
    >>> mask_secrets('connect(password="hunter22")')
    'connect(password="[masked]")'
    """
    text = _KEY_BLOCK.sub(lambda block: MASK + "\n" * block[0].count("\n"), text)
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text
