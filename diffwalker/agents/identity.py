"""The harnesses we know, and the name that a session of one goes by in a room."""

import sys

# `hashlib` loads OpenSSL, which alone would take a third of what a hook may add to Python's start.
try:
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    sha256 = __import__("hashlib").sha256

HARNESSES = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI", "opencode": "OpenCode"}


def digest(text: str) -> str:
    return str(sha256(text.encode("utf-8", "surrogatepass")).hexdigest())


def agent_id(harness: str, harness_session: str) -> str:
    return f"{harness}:{digest(harness_session)[:8]}"
