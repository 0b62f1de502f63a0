"""Masking what looks like a secret in prompts, commands and output, and cutting them to size.

Hooks import this. Compiling a pattern costs more than the rest of a hook's work, so each is compiled only for a text
that holds its marker.
"""

from __future__ import annotations

import re

MASK = "[masked]"

_TOKEN_PREFIXES = (
    *("AKIA", "ASIA", "AIza", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "sk-"),
    *("sk_live_", "rk_live_", "hf_", "npm_", "pypi-", "SG.", "eyJ", "AccountKey=", "Bearer ", "slack.com/services/"),
    *("whsec_", "xapp-", "GOCSPX-", "doo_v1_", "dop_v1_", "dor_v1_", "dckr_pat_", "gsk_", "hvs.", "rubygems_"),
    *("shpat_", "shpca_", "shppa_", "shpss_", "lin_api_", "sntrys_", "sntryu_", "com/api/webhooks/"),
)
# A word such as `npm_config_user_agent` has a token's prefix, but neither a digit nor a long unbroken run.
_TOKEN_BODY = r"(?=[\w./+=-]{0,64}(?:\d|[A-Za-z]{16}))[\w./+=-]{16,}"
_SECRET_NAMES = ("PASSWORD", "SECRET", "TOKEN", "_KEY")

# Each marker, and a pattern for the secret that it announces. The first group is what stays.
_PATTERNS = (
    ("PRIVATE KEY", r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----)[\s\S]*?(?=-----END|\Z)"),
    *((prefix, rf"(?<![A-Za-z0-9])(){re.escape(prefix)}{_TOKEN_BODY}") for prefix in _TOKEN_PREFIXES),
    *((name, rf"""({name}[A-Z_]{{0,30}}=["']?)(?![$\[])[^\s"']{{8,}}""") for name in _SECRET_NAMES),
    (":AA", r"(\d{8}:)AA[\w-]{33}"),  # A Telegram bot's token.
    ("@", r"(://[\w.-]{1,64}:)[^\s/@$]{1,200}(?=@)"),
)

# How much beyond a limit is masked before the cut, so that no cut leaves a part of a secret unrecognised.
_MARGIN = 8000


def masked(text: str) -> str:
    """A text with `MASK` in place of each secret."""
    for marker, pattern in _PATTERNS:
        if marker in text:
            text = re.sub(pattern, rf"\1{MASK}", text)
    return text


def masked_start(text: str, most: int) -> str:
    """The start of a text, masked, in at most so many characters."""
    start = masked(text[: most + _MARGIN])
    if len(start) <= most and len(text) <= most + _MARGIN:
        return start
    return start[: most - 1] + "…"


def masked_end(text: str, most: int) -> str:
    """The end of a text, masked, in at most so many characters."""
    end = masked(text[-(most + _MARGIN) :])
    if len(end) <= most and len(text) <= most + _MARGIN:
        return end
    return "…" + end[-(most - 1) :]
