"""A file opens into its changed functions, and those into their uses."""

import pytest

CART = "def total(items):\n    return sum(items)\n" + "\n" * 9 + "def is_free(price):\n    return price < 10\n"
EDITED = CART.replace("total(items)", "total(items, tax)").replace("< 10", "<= 10")


@pytest.fixture
def screen(repo, pane):
    repo.git("config", "user.name", "Operator")
    repo.git("config", "user.email", "operator@example.invalid")
    repo.write("cart.py", CART)
    repo.write("shop.py", "from cart import total\n\n\ndef pay(items):\n    return total(items)\n")
    for number in range(3):
        repo.write(f"style{number}.py", f"name = {{'a':{number}}}\n")
    repo.commit()
    screen = pane(size=(180, 40))
    screen.edit("cart.py", EDITED)
    return screen


def test_a_changed_signature_leads_to_its_forgotten_caller_and_formatting_is_one_row(repo, screen):
    for number in range(3):
        screen.edit(f"style{number}.py", f'name = {{"a": {number}}}\n')
    screen.sees("≈ formatting only").press("4").sees(
        "cart.py  total, is_free", "3 files, formatting only", "file 1 of 4"
    )
    screen.press("o").sees("! total  signature changed", "~ is_free  body changed", "shop.py:5", "not changed")
    screen.press("down", "down").sees("line 5 uses the name total", "return total(items)")
    screen.type("\rAdd the tax").press("ctrl s").sees("Note saved")
    assert [(note["path"], note["line_start"]) for note in repo.json("inbox", "--wait")] == [("shop.py", 5)]


def test_a_function_is_marked_noted_committed_and_undone_alone(repo, screen):
    screen.press("3", "o", "down").sees("! total").press("r").sees("! ✓ total", "~ is_free", without="✓ cart.py")
    screen.press("enter").sees("Note on cart.py:12-13").press("esc", "ctrl k").sees("Commit is_free")
    screen.press("ctrl s").sees("Committed")
    assert repo.git("show", "HEAD:cart.py").decode() == CART.replace("< 10", "<= 10")
    screen.press("g", "down", "U").sees("Undo total").press("U").sees("takes it back")
    assert (repo.path / "cart.py").read_text() == CART.replace("< 10", "<= 10")


def test_a_key_in_any_diff_lists_the_uses_of_the_function_at_the_cursor(screen):
    screen.press("tab", "*").sees("[3:session]", "total: 2 uses (matched by name), 1 not changed", "shop.py:5")
    screen.press("*").sees(without="shop.py:5").press("#").sees("cart.py  total, is_free")


def test_hiding_formatting_leaves_the_real_edit_with_the_files_own_line_numbers(screen):
    screen.edit("cart.py", EDITED.replace("sum(items)", "sum(\n        items,\n    )").replace("<= 10", "<= 20"))
    screen.sees("+         items,").press("i").sees(
        "13    -", "15 +     return price <= 20", without="+         items,"
    )


def test_blame_leads_from_a_use_in_a_changed_file_to_the_change_that_wrote_it(repo, screen):
    screen.edit("shop.py", "# One\n# Two\n" + (repo.path / "shop.py").read_text() + "due = total([])\n")
    screen.press("3", "g", "o").sees("shop.py:8").mouse(0, screen.find("shop.py:8")).sees("line 8 uses the name")
    screen.press("J").sees("[1:changes]", "#2", "▶  8 + due = total([])")
