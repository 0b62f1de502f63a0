"""Generated repositories, kept between runs and put back as they were."""

import random
import shutil
import subprocess
import sys
import time
from functools import cache

FILES_PER_FOLDER = 20
IGNORED_PACKAGES = 5000

_NOUNS = "user order cache token batch index route event queue shard table frame price stock audit quota"
_VERBS = "load save parse merge check build fetch apply split count render resolve"
_SUFFIXES = ("py", "py", "ts", "go", "rs")
_SHAPES = (
    "def {verb}_{a}({b}, {c}=None):",
    "    {a}_{b} = {verb}_{c}({b}, limit={n})",
    "    if {a}.{b} > {n} and not {c}:",
    '        raise ValueError("cannot {verb} the {a} of {b} {n}")',
    "    for {a} in {b}.{verb}({c}s):",
    "        {c}s[{n}] = {a}.{verb}()",
    "    # We {verb} the {a} first, since the {b} holds its {c}.",
    "    return {{'{a}': {b}, '{c}': {n}}}\n",
)


@cache
def _stock_lines():
    chance, nouns, verbs = random.Random(0), _NOUNS.split(), _VERBS.split()
    return [
        chance.choice(_SHAPES).format(
            verb=chance.choice(verbs),
            n=chance.randrange(1000),
            **dict(zip("abc", chance.sample(nouns, 3), strict=True)),
        )
        for _ in range(20_000)
    ]


def source_name(number):
    folder = number // FILES_PER_FOLDER
    return f"pkg{folder // 25:03}/mod{folder % 25:02}/f{number:06}.{_SUFFIXES[folder % len(_SUFFIXES)]}"


def source_text(number, marker=None):
    """About 2 KB, the same each time. With a `marker`, one line near the top is replaced by a line that holds it."""
    chance = random.Random(number)
    lines = chance.choices(_stock_lines(), k=chance.randint(20, 75))
    if marker:
        lines[5] = f"    edited = {marker}"
    return "\n".join(lines) + "\n"


class Repository:
    def __init__(self, cache_folder, files):
        self.files = files
        self.path = cache_folder / f"repo-{files}"
        finished = self.path / ".git" / "generated"
        if not finished.exists():
            print(f"Generating a repository of {files:,} files…", file=sys.stderr)
            self._generate()
            finished.touch()

    def git(self, *arguments, git_dir=None, check=True):
        # Naming both places keeps git from ever finding the checkout that holds this folder.
        places = (f"--git-dir={git_dir or self.path / '.git'}", f"--work-tree={self.path}")
        return subprocess.run(["git", *places, *map(str, arguments)], cwd=self.path, check=check, capture_output=True)

    def commit_all(self, git_dir=None):
        self.git("add", "-A", git_dir=git_dir)
        self.git("commit", "-qm", "Commit", git_dir=git_dir)

    def save(self, number, marker):
        """Change one line of one file, and return the moment just before the write."""
        text = source_text(number, marker)
        saved_at = time.perf_counter()
        (self.path / source_name(number)).write_text(text)
        return saved_at

    def restore(self):
        (self.path / ".git" / "index.lock").unlink(missing_ok=True)
        if self.git("status", "--porcelain").stdout:
            self.git("reset", "-q", "--hard")
            self.git("clean", "-qfd")
            self._outlast_racy_index()

    def _generate(self):
        shutil.rmtree(self.path, ignore_errors=True)
        self._create(".gitignore", "node_modules/\n")
        for number in range(self.files - 1):  # The ignore file is the last.
            self._create(source_name(number), source_text(number))
        for package in range(IGNORED_PACKAGES):
            for folder in ("", "lib/", "lib/util/", "dist/"):
                self._create(f"node_modules/package{package}/{folder}index.js", f"module.exports = {package};\n")
        self.git("init", "-q", "-b", "main")
        self.commit_all()
        self.git("gc", "-q")
        self._outlast_racy_index()

    def _create(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def _outlast_racy_index(self):
        """Git reads a file every time while it is as young as the index, which would slow the yardsticks."""
        time.sleep(1.1)
        self.git("update-index", "--really-refresh", "--force-write-index")
