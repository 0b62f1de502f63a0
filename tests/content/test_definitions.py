"""What changed files come to by function and class."""

import pytest

from diffwalker.content.definitions import FileVersions, changed_definitions

TOTAL = "def total(items, tax):\n    net = sum(item.price * item.count for item in items)\n    return net + net * tax\n"
CHEAP = "def is_cheap(item):\n    return item.price < LIMIT and not item.is_rare\n"
CART = (
    "class Cart:\n    size = 1\n\n    def add(self, item):\n        if item:\n            self.items.append(item)\n"
    "            self.count += 1\n\n    def clear(self):\n        pass\n"
)


def changes(*files):
    found = changed_definitions(FileVersions(path, old.encode(), new.encode()) for path, old, new in files).changed
    return [f"{each.definition.qualified} {each.how}" + " edited" * each.edited for each in found]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (TOTAL, TOTAL + CHEAP, ["is_cheap added"]),
        (TOTAL + CHEAP, CHEAP, ["total removed"]),
        (TOTAL, CHEAP, ["is_cheap added", "total removed"]),
        (CHEAP, CHEAP.replace("<", "<="), ["is_cheap body"]),
        (TOTAL, TOTAL.replace("tax)", "tax=0)"), ["total signature"]),
        (TOTAL, "@cache\n" + TOTAL, ["total signature"]),
        (TOTAL, TOTAL.replace(":\n", ":\n    # Net first.\n"), ["total body"]),
        (TOTAL, TOTAL.replace("total", "gross"), ["gross renamed"]),
        (TOTAL, TOTAL.replace("total", "gross").replace("+", "-"), ["gross renamed edited"]),
        (TOTAL + CHEAP + CART, CART + TOTAL + CHEAP, ["Cart moved"]),
        (CART, CART.replace("            self.count", "        self.count"), ["Cart.add body"]),
        (CART, CART.replace("size = 1", "size = 2"), ["Cart body"]),
        (CART, CART.replace("Cart", "Basket").replace("+=", "-="), ["Basket renamed", "Basket.add body"]),
        (CART, CART + "\n    # Why.\n    def more(self):\n        pass\n", ["Cart.more added"]),
        (
            TOTAL + CHEAP,
            TOTAL.replace("(items, tax)", "(\n  items,\n  tax,\n)") + CHEAP[:-1] + " + 1\n",
            ["is_cheap body"],
        ),
        ("x = 1\n" + TOTAL, "x = 2\n" + TOTAL, []),
    ],
)
def test_each_sort_of_change_is_named(before, after, expected):
    assert changes(("a.py", before, after)) == expected


def test_a_move_between_files_is_one_entry_that_names_its_origin():
    files = [FileVersions("a.py", (TOTAL + CART).encode(), b""), FileVersions("b.py", b"", (CART + TOTAL).encode())]
    found = changed_definitions(files).changed

    assert [(each.path, each.definition.name, each.how, each.old_path) for each in found] == [
        ("b.py", "Cart", "moved", "a.py"),
        ("b.py", "total", "moved", "a.py"),
    ]
    assert changes(("a.py", TOTAL, ""), ("b.py", "", TOTAL.replace("+", "-"))) == ["total moved edited"]


def test_overloads_are_told_apart_and_a_comment_goes_with_its_method():
    one, two = "  int f(int a) { return 1; }\n", "  /** Two. */\n  int f(String a) { return 2; }\n"
    before, after = f"class A {{\n{one}}}\n", f"class A {{\n{two}{one.replace('1', '3')}}}\n"
    assert changes(("A.java", before, after)) == ["A.f added", "A.f body"]


def test_a_file_that_does_not_parse_is_named_and_loses_no_function_by_it():
    before = "function a() {\n  b()\n}\nfunction c() {\n  d()\n}\n"
    found = changed_definitions([FileVersions("a.js", before.encode(), before.replace("b()", "b(`").encode())])
    assert found.unread == ["a.js"] and "removed" not in [each.how for each in found.changed]


def test_a_changed_constant_is_not_hidden_by_a_changed_function():
    def outside(after):
        return changed_definitions([FileVersions("a.py", f"X = 'a'\n{CHEAP}".encode(), after.encode())]).outside

    assert outside("X = 'b'\n@cache\n" + CHEAP) == ["a.py"]
    assert outside('X = "a"\n\n@cache\n' + CHEAP + TOTAL) == []
