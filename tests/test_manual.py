"""The manual says what the code does."""

import json
import re
from dataclasses import fields
from pathlib import Path

from diffwalker.base.settings import Settings
from tools.key_tables import key_tables

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def test_the_table_of_keys_is_current():
    assert (PROJECT / "docs/commands.md").read_text().endswith(key_tables())


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `([a-z_]+)` \| (.*?) \|", (PROJECT / "docs/settings.md").read_text(), re.MULTILINE))
    defaults = {setting.name: getattr(Settings(), setting.name) for setting in fields(Settings)}
    assert listed == {name: "unset" if value is None else f"`{json.dumps(value)}`" for name, value in defaults.items()}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(
                r"^#+ (.*)", (page.parent / (target or page.name)).read_text(errors="replace"), re.MULTILINE
            )
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page.name, target, anchor)
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
