"""What the text of a shell command proves about the files that it writes."""

import pytest

from diffwalker.recorder.shell import read_command

FILES = ("a.py", "b.py", ".env", "a b.txt", "src/a.py", "src/x.py", "src/deep/y.py")


def written(text, action="write"):
    writes = [write for write in read_command(text, "/ws").writes if write.action == action]
    return [file for file in FILES if any(write.covers(f"/ws/{file}") for write in writes)]


@pytest.mark.parametrize(
    ("text", "action", "files"),
    [
        ("echo x >> a.py", "write", ["a.py"]),
        ("> a.py", "write", ["a.py"]),
        ("cat b.py | tee -a 'a b'.txt 2>&1", "write", ["a b.txt"]),
        ("cd src && cat > x.py <<'END'\necho no > a.py\nEND\npytest", "write", ["src/x.py"]),
        ("cat <<END > b.py\n1\nEND", "write", ["b.py"]),
        ("(cd src; touch x.py); touch a.py", "touch", ["a.py", "src/x.py"]),
        ("bash -lc 'echo 1 > /ws/b.py'", "write", ["b.py"]),
        ("F=src/x.py; sleep 1 && echo > $F", "write", ["src/x.py"]),
        ("cp a.py src", "write", ["src/a.py"]),
        ("cp -r /tmp/src .", "write", ["src/a.py", "src/x.py", "src/deep/y.py"]),
        ("sed -i 's/a.py/b/' *", "edit", ["a.py", "b.py", "a b.txt"]),
        ("sed -i '' -e b.py src/{a,x}.py", "edit", ["src/a.py", "src/x.py"]),
        ('for f in src/*.py; do perl -pi -e s/a/b/ "$f"; done', "edit", ["src/a.py", "src/x.py"]),
        ("uv run ruff format a.py src", "edit", ["a.py"]),
        ("rm -rf src/deep -- .env", "remove", [".env", "src/deep/y.py"]),
        ("cd src; git clean -fd -e keep", "remove", ["src/a.py", "src/x.py", "src/deep/y.py"]),
        ("git mv src lib", "move", ["src/a.py", "src/x.py", "src/deep/y.py"]),
        ("python - <<'E'\np = Path('a.py')\np.write_text(open('b.py').read())\nE", "write", ["a.py"]),
        ("python3 -c \"open('b.py', 'a').write(open('a.py').read())\"", "write", ["b.py"]),
        ("git apply <<E\n--- a/a.py\n+++ b/a.py\nE", "write", ["a.py"]),
    ],
)
def test_a_write_is_read_from_a_redirection_or_a_known_program(text, action, files):
    assert written(text, action) == files


@pytest.mark.parametrize(
    "text",
    [
        "pytest b.py",
        "cat a.py < b.py; grep -r x src",
        "sed -n 1p a.py",
        "echo 'x > a.py'",
        "ruff format --check a.py",
        "pytest && echo passed >> a.py",
        "grep -q x a.py || echo x >> a.py",
        "if true; then rm a.py; fi",
        "cd $ELSEWHERE; rm a.py",
        "echo > '*.py'",
        "echo 'cut off > a.py",
        "(" * 3000 + "echo > a.py" + " )" * 3000,
    ],
    ids=lambda text: text[:40],
)
def test_naming_or_reading_a_file_or_perhaps_writing_it_proves_nothing(text):
    assert not any(write.covers(f"/ws/{file}") for write in read_command(text, "/ws").writes for file in FILES)


def test_a_write_knows_whether_it_comes_before_or_after_the_slow_part():
    command = read_command("echo > a.py; make; echo > b.py; make; echo > c.py", "/ws")
    assert [(write.first, write.last) for write in command.writes] == [(True, False), (False, False), (False, True)]


def test_a_command_of_known_programs_writes_nothing_else():
    assert not read_command("git status; ls | wc -l > n.txt; sleep 5", "/ws").may_write_more
    assert all(read_command(text, "/ws").may_write_more for text in ("make", "", "echo > $X", "git checkout x"))
