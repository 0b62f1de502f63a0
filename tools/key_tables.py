"""`python -m tools.key_tables` prints the table of keys as docs/commands.md must have it."""

from diffwalker.review.keys import Keymap


def key_tables():
    keymap, lines = Keymap({}), []
    keymap.add_operations()
    for section in keymap.sections:
        lines += [f"### {section.title}", "", "| Keys | Command | What it does |", "|---|---|---|"]
        lines += [
            f"| {' '.join(f'`{key}`' for key in each.keys)} | `{each.name}` | {each.help} |" for each in section.actions
        ]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(key_tables(), end="")
