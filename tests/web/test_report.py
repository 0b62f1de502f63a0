"""`report --html`."""

import random
import string

from tests.agents.players import Agent
from tests.support.waiting import wait_for

_CHANCE = random.Random(1)
TOKEN = "ghp_" + "".join(_CHANCE.choices(string.ascii_letters, k=36))
KEY_LINES = ["".join(_CHANCE.choices(string.ascii_letters, k=64)) for _ in range(12)]
KEY = "\n".join(["-----BEGIN PRIVATE" + " KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----\n"])


def test_a_named_key_is_masked_wherever_its_value_stands(repo, tmp_path):
    value, agent = "".join(_CHANCE.choices(string.ascii_letters + string.digits, k=32)), Agent("claude", repo)
    repo.watch(quiet_window_ms=20)
    agent.send("UserPromptSubmit", prompt="Connect the shop")
    agent.writes("a_note.txt", f"remember {value}\n")
    agent.writes("settings.py", f'SHOP_API_KEY = "{value}"\n')
    agent.answers(f"I used {value}.")
    wait_for(lambda: "I used" in repo.run("turns").out)
    repo.run("report", "--html", "--to", tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    assert value not in html and "I used •" in html and "remember •" in html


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
