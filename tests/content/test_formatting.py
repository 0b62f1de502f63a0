"""What counts as formatting only, and what never may."""

import ast
import itertools
import random

import pytest

from diffwalker.content.edits import Edit
from diffwalker.content.formatting import is_format_only, split_edits
from diffwalker.content.grammars import parses
from tools.format_replay import mutated, python_tree

LAYOUT = [
    ("a.py", "f(a,b)\n", "f(\n    a,\n    b,\n)\n"),
    ("a.py", "x = 'it\\'s'  #note\n", 'x = "it\'s"  # note\n'),
    ("a.py", "if (a and\n    b): return (1, 2)\n", "if a and b:\n  return 1, 2\n"),
    ("a.py", "from a import b, c\nclass A(): pass\n", "from a import (\n    b,\n    c,\n)\n\n\nclass A:\n    pass\n"),
    ("a.py", "x = 0XFF + 1. + \\\n  f'{a+b}'; y = 2\n", 'x = 0xFF + 1.0 + f"{a + b}"\ny = 2\n'),
    ("a.py", "f(\n  f'a {b}'\n  ' {c}'\n)\n", 'f(f"a {b} {{c}}")\n'),
    ("a.py", "\ufeffa=1\r\n", "\ufeffa = 1\r\n"),
    ("a.js", "const f = x => ({'a':1})\nf(new A)\n", "const f = (x) => ({\n  a: 1,\n});\nf(new A());\n"),
    ("a.js", "x = a && b || c\n", "x = (a && b) || c;\n"),
    (
        "a.ts",
        "type A = 'a' | 'b'\ninterface I { a: 1, b: 2 }\n",
        'type A =\n | "a"\n | "b";\ninterface I { a: 1; b: 2; }\n',
    ),
    ("a.tsx", "f(<p a='b'>Hi <b>x</b></p>)\n", 'f(\n  <p a="b">\n    Hi{" "}\n    <b>x</b>\n  </p>,\n);\n'),
    (
        "a.go",
        "package a\nfunc f(){ if (x) {g(1,2)}; h() }\n",
        "package a\n\nfunc f() {\n\tif x {\n\t\tg(1,\n2,\n)\n\t}\n\th()\n}\n",
    ),
    ("a.rs", "fn f(){match a{1=>b,_=>return}}\n", "fn f() {\n match a {\n 1 => {\n b\n }\n _ => return,\n }\n}\n"),
    ("A.java", "class A{int f(){return (1);}}\n", "class A {\n  int f() {\n    return 1;\n  }\n}\n"),
    ("a.c", "#define A(x) x+1\nint *f(){return 1;}\n", "#define A(x) \\\n  x + 1\nint* f()\n{\n  return 1;\n}\n"),
    ("a.cpp", "EXPORT class A:B{public:A();};\n", "EXPORT class A : B {\n public:\n  A();\n};\n"),
    ("A.cs", "class A{int[] a={1};}\n", "class A\n{\n    int[] a = { 1, };\n}\n"),
    ("a.rb", "def f(a,b)\n['x',1]\nend\n", 'def f(a, b)\n  [\n    "x",\n    1,\n  ]\nend\n'),
    ("a.php", "<?php f('a',[1]);\n", '<?php\n\nf("a", [\n    1,\n]);\n'),
    ("a.kt", "fun f(a:Int){g(a)}\n", "fun f(\n    a: Int,\n) {\n    g(a)\n}\n"),
    ("a.swift", "func f(a:Int){g([1])}\n", "func f(a: Int) {\n    g([\n        1,\n    ])\n}\n"),
    ("a.sh", "if a\nthen b>c; d  e;fi\n", "if a; then\n  b >c\n  d \\\n    e\nfi\n"),
]
BEHAVIOUR = [
    ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"),
    ("a.py", "x = 'a b'\n", "x = 'a  b'\n"),
    ("a.py", "def f():\n  '''a\n  b'''\n", "def f():\n    '''a\n    b'''\n"),
    ("a.py", "x = f'a' '{b}'\n", "x = f'a{b}'\n"),
    ("a.py", "x = '\\1' '2'\n", "x = '\\12'\n"),
    ("a.py", "x = ['a', 'b']\n", "x = ['a' 'b']\n"),
    ("a.py", "if a:\n  if b:\n    c()\n", "if a:\n  if b:\n\tc()\n"),
    ("a.py", "x = (1,)\n", "x = (1)\n"),
    ("a.py", "x[1]\n", "x[1,]\n"),
    ("a.py", "assert a, 'b'\n", "assert (a, 'b')\n"),
    ("a.py", "x = (a ^ b) & c\n", "x = a ^ b & c\n"),
    ("a.py", "x = (a +\n  b)\n", "x = a +\n  b\n"),
    ("a.py", "a()\nb()\n", "a()\n  b()\n"),
    ("a.py", "f'{a=}'\n", "f'{a = }'\n"),
    ("a.py", "r'\\''\n", 'r"\'"\n'),
    ("a.py", "f(a, b)  # type: ignore\n", "f(\n    a, b\n)  # type: ignore\n"),
    ("a.py", "#!/bin/python\na\n", "\n#!/bin/python\na\n"),
    ("a.py", "a = 1\n", "a = 1\r\n"),
    ("a.yml", "a:\n  b: 1\n", "a:\nb: 1\n"),
    ("a.js", "function f() { return a }\n", "function f() { return\n a }\n"),
    ("a.js", "function f() { throw a }\n", "function f() { throw\n a }\n"),
    ("a.js", "a;\n[1].map(f)\n", "a\n[1].map(f)\n"),
    ("a.js", "x = `a\n b`\n", "x = `a\n  b`\n"),
    ("a.js", "x = [a,]\n", "x = [a,,]\n"),
    ("a.js", "(a?.b).c\n", "a?.b.c\n"),
    ("a.js", "x = (a + b) * c\n", "x = a + b * c\n"),
    ("a.js", "'use strict'\n", "('use strict')\n"),
    ("a.js", "if (a);\nb()\n", "if (a)\nb()\n"),
    ("a.js", "for (;a;) b()\n", "for (a;;) b()\n"),
    ("a.js", "// eslint-disable-next-line\nf(a, b)\n", "// eslint-disable-next-line\nf(\n a, b)\n"),
    ("a.jsx", "x = <p>a <b/></p>\n", "x = <p>a\n<b/></p>\n"),
    ("a.go", "package a\nfunc f() {\n}\n", "package a\nfunc f()\n{\n}\n"),
    ("a.go", "package a\nvar a = f(1,\n)\n", "package a\nvar a = f(1\n)\n"),
    ("a.go", "package a\n//go:embed a\nvar a string\n", "package a\n// go:embed a\nvar a string\n"),
    ("a.rs", "fn f() -> u8 { a }\n", "fn f() -> u8 { a; }\n"),
    ("a.rs", "fn f() { let a = (1,); }\n", "fn f() { let a = (1); }\n"),
    ("a.rs", "fn f() { m!(a && b); }\n", "fn f() { m!(a & &b); }\n"),
    ("a.rs", "fn f() { stringify!(a+b); }\n", "fn f() { stringify!(a + b); }\n"),
    ("a.c", "#define A(x) x\n", "#define A (x) x\n"),
    ("a.c", "#define A 1 \\\n + 2\n", "#define A 1\n + 2\n"),
    ("a.c", "#define S(x) #x\nchar *a = S(1+2);\n", "#define S(x) #x\nchar *a = S(1 + 2);\n"),
    ("a.c", "int a = b - -c;\n", "int a = b --c;\n"),
    ("a.rb", "f(a) + 1\n", "f (a) + 1\n"),
    ("a.rb", "x = a - 1\n", "x = a\n - 1\n"),
    ("a.rb", "x = '#{a}'\n", 'x = "#{a}"\n'),
    ("a.php", "<?php f('$a');\n", '<?php f("$a");\n'),
    ("a.php", "<?php f();\n", "\n<?php f();\n"),
    ("a.php", "<?php f(); ?>\n", "<?php f(); ?>\n\n"),
    ("a.kt", "fun f() {\n val x = a - 1\n}\n", "fun f() {\n val x = a\n - 1\n}\n"),
    ("a.kt", "fun f(): Int {\n return a\n}\n", "fun f(): Int {\n return\n a\n}\n"),
    ("a.swift", "let x = a - b\n", "let x = a -b\n"),
    ("a.sh", "a=1\n", "a = 1\n"),
    ("a.sh", "rm a \\\n b\n", "rm a\n b\n"),
    ("a.sh", "rm $a/b\n", "rm $a /b\n"),
    ("a.sh", "cat <<E\na\nE\n", "cat <<E\n a\nE\n"),
    ("a.sh", "echo '$a'\n", 'echo "$a"\n'),
]


@pytest.mark.parametrize(("path", "before", "after"), LAYOUT)
def test_a_new_layout_is_formatting_only(path, before, after):
    assert is_format_only(path, before.encode(), after.encode())
    assert split_edits(path, before.encode(), after.encode()).changed == []


@pytest.mark.parametrize(("path", "before", "after"), BEHAVIOUR)
def test_what_could_alter_behaviour_never_is(path, before, after):
    assert parses(path, before.encode()) is not False
    for old, new in itertools.permutations([before.encode(), after.encode()]):
        split = split_edits(path, old, new)
        assert not is_format_only(path, old, new) and (split is None or split.changed)


PYTHON = b"""\
from a import (b, c)
@d(e, f=(1, 2))
async def g(h, *i, j=lambda: (yield)):
    for (k, l) in m, n:
        with (o as p, (q), (r, s)):
            del (t, u), v[1, 2]
        if (w := x) and (y or z) and not (a < b) < c:
            (d): int = (await e) ** (-f)
        else:
            assert (g, "h i"), (j if k else l) if m else n
    try:
        print((o for p in q), *(r or s), f"{(t)!r:>{u}} v")
    except (A, B) as w:
        raise (x) from (y)
    return (*z, a), (b)[c], (1).d, [(e, f) for (g, h) in (i, j)]
"""


def test_python_agrees_with_whatever_is_called_formatting():
    chance, tree, folded = random.Random(1), ast.dump(ast.parse(PYTHON)), 0
    for _ in range(1000):
        after = mutated(PYTHON, chance)
        if is_format_only("a.py", PYTHON, after):
            folded += 1
            assert python_tree(after) == tree, after.decode()
    assert folded > 100


def test_a_mixed_change_is_split_into_code_and_layout():
    before = b"def f():\n    a(1,2)\n    b(3)\n    c('x')\nd = 1\n"
    after = b'def f():\n    a(\n        1,\n        2,\n    )\n    b(4)\n    c("x")\n\n\nd = 1\n'

    changed, layout = split_edits("a.py", before, after)

    assert changed == [Edit(2, 3, 5, 6)]
    assert layout == [Edit(1, 2, 1, 5), Edit(3, 4, 6, 7), Edit(4, 4, 7, 9)]


def test_a_line_put_into_a_block_is_layout_only_where_braces_say_so():
    assert split_edits("a.js", b"a()\n", b"if (b) {\n  a()\n}\n").layout == [Edit(0, 1, 1, 2)]
    assert split_edits("a.py", b"a()\n", b"if b:\n    a()\n").layout == []


def test_the_lines_outside_a_split_are_equal():
    chance = random.Random(2)
    for _ in range(60):
        after = PYTHON.replace(b"print", chance.choice([b"print", b"show"]))
        for _ in range(4):
            after = next(each for each in iter(lambda: mutated(after, chance), None) if python_tree(each))  # noqa: B023
        if split := split_edits("a.py", PYTHON, after):
            lines, new = PYTHON.splitlines(), after.splitlines()
            for edit in sorted(split.changed + split.layout, reverse=True):
                lines[edit.old_start : edit.old_end] = new[edit.new_start : edit.new_end]
            assert lines == new


def test_edits_of_which_every_line_has_new_text_are_told_without_parsing(monkeypatch):
    monkeypatch.delattr("diffwalker.content.formatting.tokens_of")
    assert split_edits("a.py", b"a = 1\nb = 2\nc = 3\n", b"a = 1\nb = 5\nc = 3\n") == ([Edit(1, 2, 1, 2)], [])
