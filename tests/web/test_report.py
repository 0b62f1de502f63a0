"""`report --html`."""

import random
import string

from diffwalker.web.masking import Masks

_CHANCE = random.Random(1)
TOKEN = "ghp_" + "".join(_CHANCE.choices(string.ascii_letters, k=36))
KEY_LINES = ["".join(_CHANCE.choices(string.ascii_letters, k=64)) for _ in range(12)]
KEY = "\n".join(["-----BEGIN PRIVATE" + " KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----\n"])


def test_masking_keeps_every_line_in_its_place():
    lines = ["a = 1\r\n", f"b = '{TOKEN}'\n", *KEY.splitlines(keepends=True), "c = 3"]
    masked = Masks().lines(lines)
    assert list(map(len, masked)) == list(map(len, lines))
    assert (masked[0], masked[1], masked[-3], masked[-1]) == (
        "a = 1\r\n",
        f"b = '{'•' * 40}'\n",
        "•" * 64 + "\n",
        "c = 3",
    )


def test_the_report_has_only_the_changed_parts_and_no_secret(repo, tmp_path):
    far = "".join(f"far_away_{number} = 0\n" for number in range(20))
    repo.write("c.py", f"{far}old_token = '{TOKEN}'\nx = 1\n")
    repo.watch(quiet_window_ms=20)
    repo.edit("c.py", f"{far}old_token = '{TOKEN}'\nx = 2\ny = '{TOKEN}'\n")
    key = repo.edit("key.txt", KEY)
    repo.run("annotate", key["change_seq"], "--lines", "10-11", "-m", f"Remove this and {TOKEN}")
    repo.edit("key.txt", "removed\n")
    file = tmp_path / "report.html"
    for _ in range(2):  # An earlier report is replaced.
        assert "Masked 2 secrets" in repo.run("report", "--html", "--to", file).err
    html = file.read_text()
    assert [secret for secret in (TOKEN, TOKEN[4:20], *KEY_LINES) if secret in html] == []
    assert "GitHub token added" in html and "Remove this and •" in html and "old_token" in html
    assert "far_away_3 " not in html and "alpha" not in html and str(tmp_path) not in html
    assert [part for part in ("<script", "<link", "<button", "href=", "http:") if part in html] == []

    assert "is not a report" in repo.run("report", "--html", "--to", "a.py", expect=1).err
    assert "--to" in repo.run("report", "--html", expect=2).err
