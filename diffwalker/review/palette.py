"""The command palette's list: the actions that match what has been typed."""

from collections.abc import Iterable

from diffwalker.review.action import Action


def matching(actions: Iterable[Action], typed: str) -> list[Action]:
    """Those whose name, help or section holds every typed word. A match in the name comes first."""
    words = typed.casefold().replace("_", " ").split()
    found = []
    for action in actions:
        name, help = action.name.replace("_", " "), action.help.casefold()
        texts = (name, f"{name} {help}", f"{name} {help} {action.section.casefold()}")
        is_offered = "panes" in action.contexts and action.name != "palette"
        misses = [not all(word in text for word in words) for text in texts]
        if is_offered and not all(misses):
            found.append((name.split() != words, misses, action))
    return [action for *_, action in sorted(found, key=lambda each: each[:2])]
