"""A diff that git cannot finish becomes a coarse one, once, and says so."""

import random
import subprocess

import pytest

from diffwalker.content import edits
from diffwalker.content.document import Document
from diffwalker.content.edits import COARSE_REMARK
from diffwalker.content.measure import line_counts
from diffwalker.content.patch import patches
from diffwalker.history.changeset import Delta
from tests.support.changes import Story, version

LINES = 300_000


def numbers(seed):
    return "[\n" + "".join(f"{n},\n" for n in random.Random(seed).choices(range(999), k=LINES)) + "0]\n"


class Bodies:
    def __init__(self, *texts):
        self.bodies = {version(text).sha256: text.encode() for text in texts}

    def read(self, version):
        return self.bodies[version.sha256]


@pytest.fixture(autouse=True)
def little_time(monkeypatch):
    monkeypatch.setattr(edits, "LARGE_PAIR_SECONDS", 0.05)


def test_a_hard_pair_is_coarse_and_tried_once_while_the_pairs_beside_it_stay_exact(caplog):
    texts = [numbers(1), numbers(2), "a\nb\nc\n", "x\nb\ny\n"]
    versions = [version(text) for text in texts]
    hard, easy = line_counts(Bodies(*texts), [versions[:2], versions[2:]])
    assert (hard, hard.coarse, easy, easy.coarse) == ((LINES, LINES), True, (2, 2), False)
    document = Document.compare(texts[0].encode(), texts[1].encode())
    assert (document.edits, document.remarks) == ([(1, LINES + 1, 1, LINES + 1)], (COARSE_REMARK,))
    assert caplog.text.count("did not finish") == 1


def test_a_coarse_patch_says_so_and_still_applies(tmp_path):
    old, new, story = numbers(3), numbers(4), Story()
    story.write("n.json", old)
    patch = b"".join(patches([Delta.of(story.write("n.json", new))], Bodies(old, new).read))
    (tmp_path / "n.json").write_text(old)
    subprocess.run(["git", "apply"], input=patch, cwd=tmp_path, check=True)
    assert (tmp_path / "n.json").read_text() == new
    assert b" @@ coarse diff" in patch[:200]
