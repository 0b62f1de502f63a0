"""How many runs of a real formatter over real code are told to be formatting only, and whether any wrongly.

    python -m tools.format_replay [--files 60] [--show] REPOSITORY…

The files are versions drawn from each repository's history. The formatters must be on PATH, and run with another
width or style than most projects use, so that they have work to do. For Python, `ast.dump` judges those runs, the
repository's own commits, and random changes of layout, most of which break the code or alter it.
"""

import argparse
import ast
import random
import re
import shlex
import subprocess
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from diffwalker.content.edits import shared_start
from diffwalker.content.formatting import is_format_only
from diffwalker.content.grammars import language_of
from diffwalker.content.tokens import tokens_of

_PRETTIER = "prettier --log-level silent --print-width 70 --write"
_CLANG_FORMAT = "clang-format --style='{BasedOnStyle: WebKit, SortIncludes: Never}' -i"
FORMATTERS = {
    "python": "ruff format --isolated --quiet --line-length 70",
    "javascript": _PRETTIER,
    "typescript": _PRETTIER,
    "tsx": _PRETTIER,
    "go": "gofmt -w",
    "rust": "rustfmt --edition 2021 --config max_width=70,reorder_imports=false,reorder_modules=false",
    "c": _CLANG_FORMAT,
    "cpp": _CLANG_FORMAT,
    "java": _CLANG_FORMAT,
}
_LARGEST_BYTES = 60_000
_MUTATIONS_EACH = 20


def git(repository: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", repository, *arguments], check=True, capture_output=True).stdout


def edits(repository: Path) -> list[tuple[str, str, str]]:
    """The path and the two blobs of each edit in the last 1,000 commits."""
    log = git(repository, "log", "-1000", "--no-merges", "--raw", "--no-abbrev", "--format=", "--diff-filter=M")
    found = re.findall(r"(?m)^:100\d+ 100\d+ (\w+) (\w+) M\t(.*)", log.decode(errors="replace"))
    return [(path, old, new) for old, new, path in found if language_of(path) in FORMATTERS]


def formatted(language: str, files: list[tuple[str, bytes]]) -> Iterator[tuple[str, bytes, bytes]]:
    """Each file that the formatter changes, before and after."""
    if language == "go":  # Gofmt has no options, and all Go code has been through it.
        files = [(path, re.sub(rb"(?m)^(\s*[\w.]+) := ", rb"  \1:=", body)) for path, body in files]
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, f"{number}{Path(path).suffix}") for number, (path, _) in enumerate(files)]
        for copy, (_, body) in zip(copies, files, strict=True):
            copy.write_bytes(body)
        subprocess.run([*shlex.split(FORMATTERS[language]), *copies], capture_output=True, timeout=300)
        for copy, (path, body) in zip(copies, files, strict=True):
            if copy.read_bytes() != body:
                yield path, body, copy.read_bytes()


def python_tree(body: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(body))
    except (SyntaxError, ValueError):
        return None


def mutated(body: bytes, chance: random.Random) -> bytes:
    """A text with one piece of layout added, taken out or replaced."""
    pattern, replacements = chance.choice(
        [
            (rb"\(([^()]*)\)", [rb"\1", rb" \1 ", rb"(\1,)", rb"((\1))"]),
            (rb"\[([^\[\]]*)\]", [rb"[\1,]", rb"[(\1)]"]),
            (rb"(\w+(?:,| \S+) \w+)", [rb"(\1)"]),
            (rb"\n    ", [rb"\n", rb"\n     ", rb"\n        ", rb"\n\t", rb" ", rb"; "]),
            (rb" ", [rb"", rb"\n", rb"  ", rb" \\\n"]),
            (rb",", [rb"", rb",\n"]),
            (rb'"([^"\n]*)"', [rb"'\1'", rb'"\1 "']),
        ]
    )
    places = list(re.finditer(pattern, body))
    if not places:
        return body
    place = chance.choice(places)
    return body[: place.start()] + place.expand(chance.choice(replacements)) + body[place.end() :]


def moves_instruction(path: str, before: bytes, after: bytes) -> bool:
    """Whether the two differ only in a tool's comment or the code that it is about, which is never formatting."""
    old, new = tokens_of(path, before), tokens_of(path, after)
    if old is None or new is None or len(old) != len(new):
        return False
    differing = [one for one, other in zip(old, new, strict=True) if one.meaning != other.meaning]
    return bool(differing) and all(each.is_comment and each.key.startswith(b"!") for each in differing)


def first_difference(path: str, before: bytes, after: bytes) -> str:
    old, new = tokens_of(path, before), tokens_of(path, after)
    if old is None or new is None:
        return "does not parse"
    for one, other in zip(old, new, strict=False):
        if one.meaning != other.meaning:
            texts = before[max(one.start - 30, 0) : one.start + 40], after[max(other.start - 30, 0) : other.start + 40]
            return "\n    ".join(["", *(repr(each)[:160] for each in (*texts, one.meaning, other.meaning))])
    start = max(shared_start(before, after) - 60, 0)
    return f"{before[start : start + 140]!r} {after[start : start + 140]!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--files", type=int, default=60, help="for each language of each repository")
    parser.add_argument("--show", action="store_true", help="say why each miss was missed")
    options = parser.parse_args()
    totals: dict[str, Counter[str]] = defaultdict(Counter)

    def judge(row: str, path: str, before: bytes, after: bytes) -> None:
        is_python = language_of(path) == "python"
        if is_python and python_tree(before) is None:
            return
        is_true = python_tree(before) == python_tree(after) if is_python else True
        is_folded = is_format_only(path, before, after)
        if is_true and not is_folded and moves_instruction(path, before, after):
            totals[row].update(all=1, instructions=1)
            return
        totals[row].update(all=1, true=is_true, folded=is_true and is_folded, wrong=is_folded and not is_true)
        if options.show and (is_folded > is_true or (is_true > is_folded and row in FORMATTERS)):
            print(row, "WRONG" if is_folded else "missed", path, first_difference(path, before, after))

    for repository in options.repositories:
        chance = random.Random(1)
        by_language = defaultdict(list)
        for edit in edits(repository):
            by_language[language_of(edit[0]) or ""].append(edit)
        for language, found in by_language.items():
            chosen = chance.sample(found, min(options.files, len(found)))
            versions = [(path, *(git(repository, "cat-file", "blob", each) for each in ids)) for path, *ids in chosen]
            files = [(path, new) for path, _, new in versions if len(new) < _LARGEST_BYTES]
            for change in formatted(language, files):
                judge(language, *change)
            if language == "python":
                for change in versions:
                    judge("python commits", *change)
                for path, body in files:
                    for _ in range(_MUTATIONS_EACH if len(body) < _LARGEST_BYTES / 4 else 0):
                        judge("python mutations", path, body, mutated(body, chance))
    print(f"{'':18} changes  moves a tool's comment  format-only  folded  wrongly folded")
    for row, counts in sorted(totals.items()):
        share = counts["folded"] / (counts["true"] or 1)
        figures = f"{counts['all']:7} {counts['instructions']:23} {counts['true']:12} {share:7.1%} {counts['wrong']:15}"
        print(f"{row:18} {figures}")


if __name__ == "__main__":
    main()
