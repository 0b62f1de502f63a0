"""The reader's place holds: through a reload, Back and a bookmark, and while edits land."""

import io

import pytest
import segno
from playwright.sync_api import expect

from tests.agents.players import Agent
from tests.web.browsing import (
    DESK,
    IN_A_BROWSER,
    PHONE,
    button,
    file,
    go,
    hit,
    leave_by,
    line,
    numbered,
    press,
    ready,
    reload,
)
from tests.web.client import serve

pytestmark = IN_A_BROWSER


def read_down_to(page, text):
    """Scroll a line to the middle of the screen. Returns its height there."""
    line(page, text).evaluate("(line) => line.scrollIntoView({ block: 'center' })")
    page.wait_for_function("() => scrollY > 0 && history.state?.scrollY === scrollY")
    return line(page, text).bounding_box()["y"]


def assert_returns(page, text, visit, web):
    height = read_down_to(page, text)
    assert line(reload(page), text).bounding_box()["y"] == pytest.approx(height, abs=2)
    leave_by(page, page.locator("#tab-notes"))
    page.go_back()
    expect(line(page, text)).to_be_in_viewport()
    assert line(ready(page), text).bounding_box()["y"] == pytest.approx(height, abs=2)
    bookmark = visit(f"{page.url}&token={web.token}", viewport=page.viewport_size)
    expect(line(bookmark, text)).to_be_in_viewport()
    bookmark.close()


def picture(text):
    segno.make_qr(text).save(image := io.BytesIO(), kind="png", scale=30)
    return image.getvalue()


def test_a_reload_back_and_a_bookmark_return_to_the_line_whatever_was_opened(repo, visit):
    repo.write("c_gap.py", text := numbered("kept", 300))
    repo.write("b_image.png", picture("before"))
    web = serve(repo, max_render_bytes=60_000)
    repo.edit("b_image.png", picture("after"))
    repo.edit("c_gap.py", text.replace("kept_0 ", "first_0 ").replace("kept_55 ", "second_55 "))
    repo.edit("d_long.py", numbered("long", 1300))
    repo.edit("e_large.txt", numbered("a_rather_large_file_with_long_lines", 1500))
    repo.edit("f_last.py", numbered("last", 80))
    page = visit(web.at("/session"), **DESK)

    hit(file(page, "c_gap.py").locator(".gap").first)
    assert_returns(page, "kept_25 ", visit, web)
    press(page, "F")
    assert_returns(page, "kept_200 ", visit, web)
    file(page, "d_long.py").scroll_into_view_if_needed()
    hit(button(file(page, "d_long.py"), "Show more"))
    assert_returns(page, "long_1200 ", visit, web)
    file(page, "e_large.txt").scroll_into_view_if_needed()
    hit(button(page, "Show it"))
    assert_returns(page, "long_lines_500 ", visit, web)


def test_blame_opens_at_the_line_being_read_and_a_phone_can_read_its_author(repo, visit):
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Write it")
    agent.writes("long.py", text := numbered("value", 2000))
    agent.writes("long.py", text.replace("value_1799 = 1799", "value_1799 = 0"))
    agent.runs("pytest " + "tests/a_long_name.py " * 12, exit_code=1, output="boom")
    page = visit(web.at("/changes?search=value_1799"), **PHONE)
    expect(page.locator(".line.selected")).to_contain_text("value_1799")
    expect(page.locator(".line.selected")).to_be_in_viewport()
    leave_by(page, "B")
    author = line(page, "value_1799 = 0").locator(".blame")
    expect(author).to_be_in_viewport()
    expect(author).to_contain_text("by claude")
    assert author.evaluate("(element) => element.scrollWidth <= element.clientWidth")
    for path in ("/changes", "/turn", "/board"):
        expect(go(page, web.origin + path).locator("main").get_by_text("failed (exit 1)")).to_be_in_viewport(ratio=1)


def test_nothing_closes_or_moves_on_the_page_of_a_turn_when_an_edit_lands(repo, visit):
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Work")
    agent.runs("make check", exit_code=1, output=numbered("output", 30))
    agent.writes("a.py", numbered("value", 80))
    page = visit(web.at("/turn"), **DESK)
    hit(page.locator("#summary summary"))
    output = page.locator("#summary pre")
    output.evaluate("(element) => { element.scrollTop = 40; scrollBy(0, 30); }")
    height = output.bounding_box()["y"]
    for number in range(5):
        agent.runs(f"ls {number}", output="files")
    agent.writes("0_first.py", "new\n")
    expect(file(page, "0_first.py")).to_be_attached()
    expect(output.first).to_be_visible()
    assert output.first.evaluate("(element) => element.scrollTop") == 40
    assert output.first.bounding_box()["y"] == pytest.approx(height, abs=1)
