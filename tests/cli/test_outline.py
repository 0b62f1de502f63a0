"""The `outline` command, on a recorded workspace."""

SHOP = "def total(items):\n    return sum(items)\n\n\ndef is_cheap(price):\n    return price < 3\n"
CALLER = "from shop import total\n\n# The total is shown.\nprint('total price', total([1,2]))\n"


def test_it_names_what_changed_and_the_caller_that_was_only_formatted(repo):
    for name in ("kept.py", "fixed.py", "test_shop.py"):
        repo.write(name, CALLER)
    repo.write("shop.py", SHOP)
    repo.write("shop.js", "total(1)\n")
    repo.write(".gitignore", "build/\n")
    repo.write("build/old.py", CALLER)
    repo.watch(quiet_window_ms=20)
    repo.edit("shop.py", SHOP.replace("(items):", "(items, tax):").replace("<", "<="))
    repo.edit("fixed.py", CALLER.replace("2])", "2], 0)"))
    repo.edit("kept.py", CALLER.replace("[1,2]", "\n    [1, 2],\n"))

    total, cheap = repo.json("outline")

    assert [(each["path"], each["name"], each["kind"], each["line"], each["change"]) for each in (total, cheap)] == [
        ("shop.py", "total", "function", 1, "signature"),
        ("shop.py", "is_cheap", "function", 5, "body"),
    ]
    assert [(use["path"], use["changed"], use["test"]) for use in total["uses"] if use["line"] != 1] == [
        ("kept.py", False, False),
        ("test_shop.py", False, True),
        ("fixed.py", True, False),
    ]
    said = repo.run("outline").out
    assert "function total: signature changed" in said and "6 uses (matched by name), 2 not changed" in said
    assert "Formatting only: kept.py" in said and "outside any function or class: fixed.py" in said
    assert repo.json("outline", "2-3") == repo.json("outline", "--path", "kept.py") == []
