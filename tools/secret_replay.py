"""Our table of secrets against gitleaks' table: what each finds of planted secrets, and what in real history.

    python -m tools.secret_replay GITLEAKS_TOML REPOSITORY…

Gitleaks' rules are run here with their keywords, entropy limits and allowed patterns. The planted secrets are
model-written. What either finds in the history of a well-kept project is printed, to be judged by reading.
"""

import base64
import json
import math
import random
import re
import string
import subprocess
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import regex

from diffwalker.content.secrets import KNOWN, LIKELY, find_secrets
from diffwalker.flags.source import Source


class Gitleaks:
    def __init__(self, path: Path) -> None:
        table = tomllib.loads(path.read_text())
        self._allowed = [table["allowlist"]]
        self._rules = [(rule, _compiled(rule["regex"])) for rule in table["rules"] if "regex" in rule]

    def find(self, path: str, text: str) -> Iterator[str]:
        lowered = text.lower()
        for rule, pattern in self._rules:
            if any(word in lowered for word in rule.get("keywords", [""])) and re.search(rule.get("path", ""), path):
                for found in pattern.finditer(text):
                    secret = next((group for group in found.groups() if group), found[0])
                    lists = [*self._allowed, *rule.get("allowlists", [])]
                    is_allowed = any(_allows(each, path, found, secret) for each in lists)
                    if _entropy(secret) > rule.get("entropy", 0) and not is_allowed:
                        yield found[0]


def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern.replace(r"\z", r"\Z"))


def _allows(allowed: dict, path: str, found: regex.Match[str], secret: str) -> bool:
    text = found.string
    line = text[text.rfind("\n", 0, found.start()) + 1 : text.find("\n", found.end() - 1)]
    target = {"match": found[0], "line": line}.get(allowed.get("regexTarget", ""), secret)
    checks = {
        "paths": lambda each: _compiled(each).search(path),
        "regexes": lambda each: _compiled(each).search(target),
        "stopwords": lambda each: each in secret.lower(),
    }
    results = [any(map(check, allowed[name])) for name, check in checks.items() if name in allowed]
    return all(results) if allowed.get("condition") == "AND" else any(results)


def _entropy(text: str) -> float:
    return -sum(count / len(text) * math.log2(count / len(text)) for count in Counter(text).values())


def ours(path: str, text: str) -> list[str]:
    least = KNOWN if Source(path, [], "other").is_test_file else LIKELY
    return [text[max(each.start - 30, 0) : each.end] for each in find_secrets(text) if each.certainty >= least]


def planted() -> Iterator[tuple[str, str]]:
    """Each with its sort. The names and forms are those of a service that has no prefix, and of three that have."""
    chance = random.Random(1)
    forms = ('SHOP_API_KEY = "{}"', "SECRET_KEY={}", "client_secret: {}", '"apiToken": "{}",', "password = '{}'")
    for form in forms * 10:
        letters = "".join(chance.choices(string.ascii_letters + string.digits, k=48))
        raw = chance.randbytes(32)
        values = {
            "prefixed": chance.choice(["ghp_" + letters[:36], "glpat-" + letters[:20], "sk_live_" + letters[:24]]),
            "letters": letters[:32],
            "short": letters[:16],
            "hex": raw.hex(),
            "base64": base64.b64encode(raw).decode(),
            "base64url": base64.urlsafe_b64encode(raw).decode(),
        }
        for sort, value in values.items():
            yield sort, form.format(value) + "\n"
            yield "escaped", json.dumps({"cell": "a\n" + form.format(value) + "\n"})


def added_text(repository: str) -> Iterator[tuple[str, str]]:
    """The lines that each of the last 500 commits added to each file."""
    command = ["git", "-C", repository, "log", "-500", "--no-merges", "-p", "-U0", "--format="]
    patch = subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace")
    for part in patch.split("\n+++ b/")[1:]:
        path, _, rest = part.partition("\n")
        yield path, "".join(line[1:2000] + "\n" for line in rest.split("\n") if line.startswith("+"))


def main() -> None:
    tables = {"ours": ours, "gitleaks": Gitleaks(Path(sys.argv[1])).find}
    for name, find in tables.items():
        found = Counter(sort for sort, text in planted() if list(find("app.py", text)))
        print(name, "finds", dict(found), "of", dict(Counter(sort for sort, _ in planted())))
    texts = [each for repository in sys.argv[2:] for each in added_text(repository)]
    for name, find in tables.items():
        alarms = {(path, " ".join(found.split())[:90]) for path, text in texts for found in find(path, text)}
        print(f"{name}: {len(alarms)} in {len(texts)} changed files", *sorted(alarms), sep="\n  ")


if __name__ == "__main__":
    main()
