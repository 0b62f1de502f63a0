"""How often our hunk headings agree with git's own samples: python -m tools.hunk_headings GIT_CHECKOUT/t/t4018

A sample marks its changed line with `ChangeMe`, and the line that git takes for the heading with `RIGHT`.
"""

import sys
from collections import defaultdict
from pathlib import Path

from diffwalker.content.headings import heading

# A sample's name begins with its language. Where that is not the language's usual suffix:
SUFFIXES = {
    "bash": "sh",
    "csharp": "cs",
    "elixir": "ex",
    "fortran": "f90",
    "golang": "go",
    "kotlin": "kt",
    "matlab": "m",
    "perl": "pl",
    "python": "py",
    "rust": "rs",
    "scheme": "scm",
}


def main(folder):
    results = defaultdict(list)
    for sample in sorted(Path(folder).glob("*-*")):
        language = sample.name.partition("-")[0]
        if language.startswith("custom"):  # These test patterns that a user has set.
            continue
        lines = sample.read_text().splitlines(keepends=True)
        changed = next(index for index, line in enumerate(lines) if "ChangeMe" in line)
        results[language].append("RIGHT" in heading(f"a.{SUFFIXES.get(language, language)}", lines, changed))
    results["all"] = [agrees for found in results.values() for agrees in found]
    for language, found in results.items():
        print(f"{language:10} {sum(found):3} of {len(found)}")


if __name__ == "__main__":
    main(sys.argv[1])
