"""Taking an edit out of a file that others have edited beside it, or laid out anew."""

import ast
import random
import subprocess
import sys
from pathlib import Path

import pytest

from diffwalker.content.merge import ConflictError, merge_texts
from diffwalker.history.selection import Selection
from tests.undo.played import Played
from tests.undo.story import by, numbered

A, B = by("claude:a", 1), by("codex:b", 2)


def undone(path, before, after, present):
    return merge_texts(after.encode(), present.encode(), before.encode(), path).decode()


# Each has a path, the file before an edit, after it and as it is now, and what is left without the edit.
PASSING = {
    "a neighbour's line in prose": ("a.md", "a\nb\nc\n", "a\nB\nc\n", "a\nB\nC\n", "a\nb\nC\n"),
    "a line added below the last": ("a.txt", "a\n", "a\nmine\n", "a\nmine\ntheirs\n", "a\ntheirs\n"),
    "a body under a changed signature": (
        "a.py",
        "def f(a):\n    return 1\n",
        "def f(a, b):\n    return 1\n",
        "def f(a, b):\n    log()\n    return 1\n",
        "def f(a):\n    log()\n    return 1\n",
    ),
    "new line endings": ("a.txt", "a\nb\n", "a\nB\nc\n", "a\r\nB\r\nc\r\n", "a\r\nb\r\n"),
    "an untidy line": (
        "a.py",
        "x=1\ny='a'\n",
        "x=1\nz = f( 1,2 )\ny='a'\n",
        'x = 1\nz = f(1, 2)\ny = "a"\n',
        'x = 1\ny = "a"\n',
    ),
    "an argument that made a call wrap": (
        "a.py",
        "def f():\n    return g(a,b)\n",
        "def f():\n    return g(a,b,very_long)\n",
        "def f():\n    return g(\n        a,\n        b,\n        very_long,\n    )\n",
        "def f():\n    return g(a, b)\n",
    ),
    "an operand that brought parentheses": (
        "a.py",
        "x = a + b\ny = 2\n",
        "x = a + b + c\ny = 2\n",
        "x = (\n    a\n    + b\n    + c\n)\ny = 2\n",
        "x = a + b\ny = 2\n",
    ),
    "a call that stays too long for one line": (
        "a.py",
        f"f({'a' * 50}, {'b' * 50})\n",
        f"f({'a' * 50}, new, {'b' * 50})\n",
        f"f(\n    {'a' * 50},\n    new,\n    {'b' * 50},\n)\n",
        f"f(\n    {'a' * 50},\n    {'b' * 50},\n)\n",
    ),
    "a removed line under a new indentation": (
        "a.py",
        "if a:\n  b()\n  gone()\n  c()\n",
        "if a:\n  b()\n  c()\n",
        "if a:\n    b()\n    c()\n",
        "if a:\n    b()\n    gone()\n    c()\n",
    ),
    "a new block around old lines": (
        "a.py",
        "def f():\n  a('x')\n  b()\n",
        "def f():\n  if c:\n    a('x')\n  b()\n",
        'def f():\n    if c:\n        a("x")\n    b()\n',
        'def f():\n    a("x")\n    b()\n',
    ),
    "a function with its blank lines and docstring": (
        "a.py",
        "import a\n\ndef g():\n  pass\n",
        'import a\n\ndef new():\n  """One.\n  Two.\n  """\n\ndef g():\n  pass\n',
        'import a\n\n\ndef new():\n    """One.\n    Two.\n    """\n\n\ndef g():\n    pass\n',
        "import a\n\n\ndef g():\n    pass\n",
    ),
    "a formatter and a neighbour": (
        "a.py",
        "a=f(1)\nc=f(3)\n",
        "a=f(1)\nb=f(2)\nc=f(3)\n",
        "a = f(10)\nb = f(2)\nb2 = f(2)\nc = f(3)\n",
        "a = f(10)\nb2 = f(2)\nc = f(3)\n",
    ),
    "semicolons and quotes": (
        "a.js",
        "function f(a){\n    return g('x',a)\n}\n",
        "function f(a,b){\n    log(b)\n    return g('x',a,b)\n}\n",
        'function f(a, b) {\n  log(b);\n  return g("x", a, b);\n}\n',
        'function f(a) {\n  return g("x", a);\n}\n',
    ),
    "an import that was sorted": (
        "a.go",
        'package a\n\nimport (\n\t"fmt"\n\t"os"\n)\n',
        'package a\n\nimport (\n\t"fmt"\n\t"os"\n\t"bytes"\n)\n',
        'package a\n\nimport (\n\t"bytes"\n\t"fmt"\n\t"os"\n)\n',
        'package a\n\nimport (\n\t"fmt"\n\t"os"\n)\n',
    ),
    "a field in Rust": (
        "a.rs",
        "struct A {a:u8}\n",
        "struct A {a:u8,b:u8}\n",
        "struct A {\n    a: u8,\n    b: u8,\n}\n",
        "struct A {a: u8}\n",
    ),
    "a statement in C": (
        "a.c",
        "int f(){\nreturn 1;\n}\n",
        "int f(){\ng( 2 );\nreturn 1;\n}\n",
        "int f() {\n  g(2);\n  return 1;\n}\n",
        "int f() {\n  return 1;\n}\n",
    ),
}

IN_DOUBT = {
    "the same line": ("a.py", "f(a, 1)\n", "g(a, 1)\n", "g(a, 2)\n"),
    "the same line, laid out anew": ("a.py", "x=1\n", "x=1\nf(a,1)\n", "x = 1\nf(a, 2)\n"),
    "a comment on the line": ("a.py", "x=1\n", "x=1\nf(a,1)\ny=2\n", "x = 1\nf(a, 1)  # Mine\ny = 2\n"),
    "spaces in a string": ("a.py", "x=1\n", "x=1\nf('a b')\n", 'x = 1\nf("a  b")\n'),
    "two claims to one place": ("a.txt", "a\ngone\nc\n", "a\nc\n", "a\nnew\nc\n"),
    "a line inside the new block": (
        "a.py",
        "def f():\n    a()\n",
        "def f():\n    a()\ndef g():\n    b()\n",
        "def f():\n    a()\ndef g():\n    b()\n    mine()\n",
    ),
    "an item under the new one": ("a.md", "- a\n", "- a\n- b\n", "- a\n- b\n  - mine\n"),
    "a block that would be empty": ("a.py", "if a:\n    b()\n", "if a:\n    b()\n    c()\n", "if a:\n    c()\n"),
    "a line that moved": (
        "a.py",
        "a()\nb()\nc()\n",
        "a()\nthe_agents_line()\nb()\nc()\n",
        "a()\nb()\nc()\nthe_agents_line()\n",
    ),
    "a line that moved and was laid out anew": (
        "a.py",
        "a\nb\nc\n",
        "a\nx=f(1)\nb\nc\n",
        "a\nb\nc\nx = f(\n    1,\n)\n",
    ),
    "no grammar": ("a.css", "a{b:c}\n", "a{b:c;d:e}\n", "a {\n  b: c;\n  d: e;\n}\n"),
}


@pytest.mark.parametrize("name", PASSING)
def test_an_edit_goes_and_the_rest_stays(name):
    *versions, expected = PASSING[name]
    assert undone(*versions) == expected


@pytest.mark.parametrize("name", IN_DOUBT)
def test_a_result_in_doubt_is_a_conflict(name):
    with pytest.raises(ConflictError):
        undone(*IN_DOUBT[name])


def test_a_new_file_goes_if_it_was_only_formatted_since(tmp_path):
    played = Played(tmp_path)
    for name in ("formatted.py", "edited.py"):
        played.write(name, "def f( a ):\n  return 'x'\n", A)
    played.write("formatted.py", 'def f(a):\n    return "x"\n')
    played.write("edited.py", 'def f(a):\n    return "y"\n')
    assert played.undo(Selection(turn=1)) == {"edited.py": "was edited since it was made"}
    assert list(played.files()) == ["edited.py"]


def test_a_conflict_names_the_one_change_that_blocks_it(tmp_path):
    played = Played(tmp_path, f=numbered(30))
    played.write("f", numbered(30, _5="agent"), A)
    edits = {"_5": "agent"}
    for line, text in [(10, "x"), (6, "beside"), (5, "on top"), (20, "y"), (25, "z")]:
        played.write("f", numbered(30, **(edits := edits | {f"_{line}": text})), B)
    (step,) = played.plan(Selection(turn=1))
    assert step.words == "f was edited since, near line 5 (blocked by change 4, by codex)"
    assert played.undo(Selection.of_changes([1, 4])) == {}
    assert played.text("f") == numbered(30, _6="beside", _10="x", _20="y", _25="z")


def test_a_conflict_names_what_took_the_files_name(tmp_path):
    played = Played(tmp_path, f="1\n")
    played.shell("mv f g", A)
    played.write("f", "another\n", B)
    (step,) = played.plan(Selection(turn=1))
    assert [change.seq for change in step.blocked_by] == [2]


def test_random_edits_pass_through_ruff_and_leave_the_tree_that_the_neighbour_alone_would_have():
    ruff = [Path(sys.executable).with_name("ruff"), "format", "--isolated", "--line-length", "50", "-"]
    rng, passed = random.Random(0), 0

    def statement(name):
        values = [f"'{name}'", f"{name}_value+1", "[1,2]", "None"]
        arguments = ",".join(rng.choice(values) for _ in range(rng.randrange(8)))
        forms = ["  {}=call( {} )\n", "  if {} :\n    run({})\n", "  {} = first_operand and second({}) or third\n"]
        return rng.choice(forms).format(name, arguments)

    def edited(name, old):
        return rng.choice([statement(name), old + statement(name), statement(name) + old, ""])

    for _ in range(60):
        parts = [statement(f"old{number}") for number in range(4)]
        own, other = rng.sample(range(4), 2)
        edits = {own: edited("own", parts[own]), other: edited("other", parts[other])}
        before, after, both, expected = (
            "def f():\n" + "".join(edits[at] if at in applied else part for at, part in enumerate(parts))
            for applied in ([], [own], [own, other], [other])
        )
        present = subprocess.run(ruff, input=both, capture_output=True, text=True, check=True).stdout
        try:
            result = undone("a.py", before, after, present)
        except ConflictError:
            continue
        passed += 1
        assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(expected)), (before, after, present)
    assert passed >= 45
