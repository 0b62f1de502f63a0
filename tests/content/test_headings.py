"""Which line heads a hunk. In each sample it holds `good`, and the hunk is at `HERE`."""

import pytest

from diffwalker.content.compare import compare_file
from diffwalker.content.headings import heading

SAMPLES = {
    "nested.py": "class A:\n    def good(self):\n        if x:\n            HERE\n",
    "string.py": 'def good(\n    a,\n) -> int:\n    text = """\nat the margin\n"""\n    call(\n        HERE,\n',
    "brace.cs": "class A\n{\n    public List<int> good(int a)\n    {\n        foreach (var b in c)\n        {\n"
    "            HERE;\n",
    "property.cs": "class A\n{\n    public int good\n    {\n        get\n        {\n            HERE;\n",
    "label.c": "static int\ngood(void)\n{\n\tgoto out;\nout:\n#ifdef X\n\tHERE;\n",
    "new_label.c": "int good(void)\n{\n\tstep();\nHERE:\n\tfinish();\n",
    "access.cpp": "class good {\npublic:\n    int HERE;\n",
    "long.java": "class A {\n  @Override\n  void good(int a,\n      int b) throws E {\n    run(() -> {\n      HERE;\n",
    "spread.ts": "export async function good(\n  a,\n) {\n  for (const x of a) {\n    HERE\n",
    "method.js": "class A {\n  good(a) {\n    items.map((item) => {\n      HERE\n",
    "arrow.tsx": "function A() {\n  const good = async (event) => {\n    if (x) {\n      HERE\n",
    "spec.js": "describe('a', () => {\n  it('is good', () => {\n    HERE\n",
    "receiver.go": "func (s *Server) good() {\n\tswitch x {\n\tcase 1:\n\t\tHERE\n",
    "where.rs": "impl A {\n    pub(crate) fn good<T>()\n    where\n        T: B,\n    {\n        HERE\n",
    "block.rb": "module A\n  def good\n    items.each do |item|\n      HERE\n",
    "heredoc.sh": "good() {\n  cat <<END\nEND\n  HERE\n",
    "rule.css": "@media print {\n  #good > a {\n    HERE: 0;\n",
    "keys.yml": "jobs:\n  good:\n    - name: a\n      HERE: b\n",
    "table.toml": "[a]\n[tool.good]\nb = [\n  [1, 2],\n]\nHERE = 1\n",
    "fence.md": "# A\n## good\n````sh\n# comment\n```\n# more\n````\n#hashtag\nHERE\n",
    "underlined.md": "---\ntitle: a\n---\ngood\n====\n\n---\nHERE\n",
    "title.rst": "====\ngood\n====\n\nText.\nHERE\n",
}


@pytest.mark.parametrize("path", SAMPLES)
def test_the_heading_is_the_innermost_definition_or_section(path):
    lines = SAMPLES[path].splitlines(keepends=True)
    here = next(index for index, line in enumerate(lines) if "HERE" in line)
    assert heading(path, lines, here) == next(line.strip() for line in lines if "good" in line)


@pytest.mark.parametrize(
    ("path", "source"), [("a.py", "def f():\n    pass\n\nx = 1\n"), ("a.c", "f()\n{\n}\nint x;\n")]
)
def test_the_top_level_has_no_heading(path, source):
    assert heading(path, source.splitlines(keepends=True), 3) == ""


def test_a_document_heads_an_addition_by_the_new_text_and_a_removal_by_the_old():
    short, long = b"def f():\n    a\ndef g():\n    c\n", b"def f():\n    a\n    b\ndef g():\n    c\n"
    for document in (compare_file("a.py", short, long), compare_file("a.py", long, short)):
        assert document.heading(document.rows(0, side_by_side=False)[0]) == "def f():"


BELOW_A_STRING = {
    "a.py": 'def good():\n    a = """\ndef bad():\n"""\n    HERE()\n',
    "a.js": "function good() {\n  a = `\nfunction bad() {\n`\n  HERE()\n}\n",
    "a.go": "package a\nfunc good() {\n\ta := `\nSELECT a\n`\n\tHERE()\n}\n",
    "a.rs": 'fn good() {\n    let a = "\nfn bad() {\n";\n    HERE();\n}\n',
    "a.rb": "def good\n  a = <<E\ntext\nE\n  HERE()\nend\n",
    "a.php": "<?php\nfunction good() {\n  $a = '\ntext\n';\n  HERE();\n}\n",
    "a.sh": "good() {\n  cat <<E\nusage text\nE\n  HERE\n}\n",
}


@pytest.mark.parametrize("path", BELOW_A_STRING)
def test_the_parser_finds_the_function_below_a_string_at_the_margin(path):
    before = BELOW_A_STRING[path].encode()
    after = before.replace(b"HERE", b"there")
    document, expected = compare_file(path, before, after), next(s for s in before.splitlines() if b"good" in s)

    assert document.heading(document.rows(0, side_by_side=False)[0]) == expected.decode()
