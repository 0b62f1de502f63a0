"""`python -m tools.key_tables` prints the table of keys as docs/keys.md must have it."""

from diffwalker.review.keys import SECTIONS


def key_tables():
    lines = []
    for section, bindings in SECTIONS.items():
        lines += [f"## {section}", "", "| Keys | Command | What it does |", "|---|---|---|"]
        lines += [f"| {' '.join(f'`{key}`' for key in b.keys)} | `{b.command}` | {b.help} |" for b in bindings]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(key_tables(), end="")
