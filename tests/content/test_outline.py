"""The definitions of a file, in every language that has a grammar."""

import subprocess
import sys
import time

import pytest

from diffwalker.content import grammars
from diffwalker.content.outline import outline_of

SAMPLES = {
    "a.py": (
        "@d\nclass A:\n    async def m(self):\n        def inner():\n            pass\ndef f(): pass\n",
        "class A, method A.m, function A.m.inner, function f",
    ),
    "a.js": (
        "export class A { m() {}\n p = () => 1 }\nconst f = async () => {}\nA.prototype.n = function () {}\n"
        "list.map(x => x)\nit('adds up', () => {\n})\n",
        "class A, method A.m, method A.p, function f, method A.n, test adds up",
    ),
    "a.ts": (
        "interface I { m(): void }\ntype T = 1\nenum E { a }\nnamespace N { export function f() {} }\n",
        "interface I, method I.m, type T, enum E, module N, function N.f",
    ),
    "a.tsx": ("export default function () { return <p/> }\n", "function default"),
    "a.go": (
        "package a\ntype A[T any] struct{}\nfunc (a *A[T]) M() {}\nfunc F() {}\n",
        "struct A, method A.M, function F",
    ),
    "a.rs": (
        "struct A<T>(T);\nimpl<T> X for A<T> { fn m() {} }\ntrait X { fn m(); }\nmod b;\nmod c { fn f() {} }\n",
        "struct A, method A.m, interface X, method X.m, module c, function c.f",
    ),
    "A.java": ("class A { A() {} int m() { return 1; } enum E {} }\n", "class A, method A.A, method A.m, enum A.E"),
    "a.c": (
        "typedef struct { int a; } P;\nstatic char **f(struct q a)\n{\n}\nint g(void);\n",
        "struct P, function f",
    ),
    "a.cpp": (
        "namespace n {\nclass A { int m() {} };\nconst A& A::o() {}\ntemplate <class T> T f() {}\n}\n",
        "class A, method A.m, method A.o, function f",
    ),
    "A.cs": ("namespace N;\nclass A {\n int P { get; }\n int M() => 1;\n}\n", "class A, method A.P, method A.M"),
    "a.rb": (
        "module M\n class A\n  def m; end\n  def self.n; end\n end\nend\ndef f; end\n",
        "module M, class M.A, method M.A.m, method M.A.n, function f",
    ),
    "a.php": ("<?php\nclass A { function m() {} }\nfunction f() {}\n", "class A, method A.m, function f"),
    "a.kt": ("class A {\n fun m() = 1\n}\ninterface I\nfun f() {}\n", "class A, method A.m, interface I, function f"),
    "a.swift": (
        "struct A {\n init() {}\n var p: Int { 1 }\n}\nextension A {\n func m() {}\n}\nfunc f() {}\n",
        "struct A, method A.init, method A.p, method A.m, function f",
    ),
    "script": ("#!/usr/bin/env bash\nf() { :; }\nfunction g.h { :; }\n", "function f, function g.h"),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_are_found_with_their_kinds(path):
    text, expected = SAMPLES[path]
    outline = outline_of(path, text.encode())

    assert not outline.has_errors
    assert ", ".join(f"{each.kind} {each.qualified}" for each in outline.definitions) == expected


def test_a_definition_is_found_by_line_and_by_name():
    outline = outline_of("a.py", SAMPLES["a.py"][0].encode())

    assert [outline.at(line).name for line in range(6)] == ["A", "A", "m", "inner", "inner", "f"]
    assert outline.at(0).line == 1 and outline.at(6) is None
    assert outline.named("m") == outline.named("A.m") == [outline.at(2)]


def test_a_file_that_is_too_slow_or_in_another_language_has_none(monkeypatch):
    monkeypatch.setattr(grammars, "PARSE_SECONDS", 0.01)

    assert outline_of("slow.js", b"f(a, [1, 2]);\n" * 60_000) is None
    assert outline_of("a.lua", b"function f() end\n") is None


def test_the_parser_is_not_loaded_for_an_ordinary_edit():
    code = (
        "import sys; from diffwalker.content.formatting import is_format_only as f;"
        "assert not f('a.py', b'a < 1', b'a <= 1') and 'tree_sitter' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_thousands_of_brackets_on_one_line_take_no_time():
    started = time.thread_time()
    assert outline_of("a.py", b"x = " + b"(" * 3000 + b"a" + b")" * 3000 + b"\n").definitions == []
    assert time.thread_time() - started < 2
