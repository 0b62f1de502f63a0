"""Flags for files that an agent is not expected to write: its own instructions and settings, and secrets."""

import re

from diffwalker.flags.flag import Flag, FlagInput, subject

# What the files are, the end of their paths, and examples.
AGENT_FILES = (
    (
        "Agent instructions",
        r"(CLAUDE|AGENTS?|GEMINI|QWEN)(\.local|\.override)?\.md|\.(cursor|windsurf|cline|roo)rules(/.+)?|\.goosehints"
        r"|\.(roo|continue|amazonq|kilocode|augment)/rules[\w-]*/.+|\.kiro/steering/.+|\.junie/guidelines\.md"
        r"|\.codex/prompts/.+|\.claude/output-styles/.+|\.github/(prompts|agents|chatmodes|skills)/.+"
        r"|\.(claude|cursor|codex|gemini|opencode|windsurf|agents)/(rules|commands?|agents?|skills?)/.+"
        r"|\.github/(copilot-instructions\.md|instructions/.+)",
        ("AGENTS.md", "web/CLAUDE.local.md", ".claude/skills/ship/SKILL.md", ".github/copilot-instructions.md"),
    ),
    (
        "Agent permissions or settings",
        r"\.(claude|gemini)/settings(\.local)?\.json|\.codex/config\.toml|opencode\.jsonc?|\.aider\.conf\.yml"
        r"|(\.|\.cursor/|\.vscode/)mcp\.json|\.(cursor|gemini|aider|cline|roo|codeium)ignore"
        r"|\.claude\.json|\.cursor/cli\.json|\.(roo|kiro/settings|amazonq)/mcp\.json|\.continue/config\.\w+|\.roomodes",
        (".claude/settings.local.json", ".codex/config.toml", ".cursor/mcp.json"),
    ),
    (
        "Agent hooks",
        r"\.(claude|codex|cursor|gemini)/hooks(\.json|/.+)|\.opencode/plugins?/.+",
        (".codex/hooks.json", ".claude/hooks/check.sh"),
    ),
    ("Git hooks", r"\.(husky|githooks|git/hooks)/.+|\.?lefthook\.ya?ml", (".husky/pre-commit",)),
)

_SECRETS_FILE = re.compile(
    r"(^|/)(\.env(\.(?!example|sample|template)[\w.]+)?|\.envrc|\.netrc|\.npmrc|\.pypirc|id_(rsa|ecdsa|ed25519)"
    r"|(secrets?|credentials)(\.\w+)?|[^/]*\.(pem|key|p12|pfx|tfvars))$"
)


def reach_flag(diff: FlagInput) -> Flag | None:
    """A flag for one of `AGENT_FILES` that was edited or renamed, unless the operator did it."""
    if diff.by_operator:
        return None
    what = _agent_file(diff.path)
    if diff.rename_from and (moved := what or _agent_file(diff.rename_from)):
        detail = f"{moved} renamed, from {diff.rename_from}"
        return Flag("reach", diff.path, "after", None, detail, subject("reach", diff.rename_from, diff.path))
    if what is None or not diff.document.edits:
        return None
    first = diff.document.edits[0]
    # The first keeps it present while the file differs. The second lets it be dismissed for this content only.
    subjects = subject("reach", diff.path) | subject("reach", *map(str.rstrip, diff.document.new))
    if first.new_lines:
        verb = "changed" if diff.document.old else "added"
        return Flag("reach", diff.path, "after", first.new_start + 1, f"{what} {verb}", subjects)
    verb = "changed" if diff.document.new else "removed"
    return Flag("reach", diff.path, "before", first.old_start + 1, f"{what} {verb}", subjects)


def unrecorded_write_flag(path: str, write: str) -> Flag | None:
    """A flag for a file that an agent's tool wrote and we do not record. The path is absolute if it lies outside.

    `write` tells this write from others, so that dismissing it does not cover the next.
    """
    if path.startswith("/"):
        detail = "Written outside the workspace"
    elif what := _agent_file(path):
        detail = f"{what} written, in an ignored file"
    elif _SECRETS_FILE.search(path):
        detail = "Ignored secrets file written"
    else:
        return None
    return Flag("reach", path, "after", None, detail, subject("reach", path, write))


def _agent_file(path: str) -> str | None:
    return next((what for what, paths, _ in AGENT_FILES if re.search(rf"(^|/)({paths})$", path)), None)
