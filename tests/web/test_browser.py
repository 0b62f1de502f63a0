"""Reading and reviewing in headless Chromium."""

import base64
import json
import re

import pytest
from playwright.sync_api import expect

from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tests.web.browsing import IN_A_BROWSER, PHONE, SKIPPED, go, leave_by, line, numbered, press, reload
from tests.web.client import serve

pytestmark = IN_A_BROWSER

HOSTILE = "\"'><img src=x onerror=\"document.title='ran'\"></textarea><script>document.title='ran'</script>{{7*7}}"
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def test_the_feed_follows_until_it_is_read_and_then_holds_still(repo, visit):
    page = visit(serve(repo).url)
    assert page.url.endswith("/") and page.context.cookies() == []
    expect(page.get_by_text("No changes yet")).to_be_visible()
    repo.edit("long.py", numbered("first", 120))
    repo.edit("a.py", "one\ntwo = 2\nthree\n")
    expect(line(page, "two = 2", ".added")).to_be_in_viewport()

    page.mouse.move(700, 400)
    page.mouse.wheel(0, 900)
    expect(page).to_have_url(re.compile("at=1"))
    top = line(page, "first_50 ").bounding_box()["y"]
    repo.edit("b.py", numbered("second", 30))
    expect(page.locator("#mode")).to_have_text("1 new · Follow")
    expect(line(page, "second_1 ")).to_be_attached()
    assert line(page, "first_50 ").bounding_box()["y"] == pytest.approx(top, abs=1)

    press(page, "Escape")
    expect(line(page, "second_1 ")).to_be_in_viewport()
    page.go_back()
    expect(line(page, "first_50 ")).to_be_in_viewport()
    reload(page)
    assert line(page, "first_50 ").bounding_box()["y"] == pytest.approx(top, abs=1)


def test_a_review_by_keyboard_alone_shows_in_the_terminal_and_back(repo, terminal, visit):
    pane = terminal(repo, "--web", quiet_window_ms=20).sees("session start:")
    page = visit(re.search(rb"http://\S+", pane.raw)[0].decode())
    repo.edit("a.py", "one\n2\n2.5\nthree\n")
    expect(line(page, "2.5")).to_be_visible()
    press(page, "]", "j", "m", "j", "Enter")
    page.keyboard.type("Why digits?")  # Before the editor is there, these letters must not be taken for keys.
    expect(page.locator("#editor-title")).to_have_text("Note on a.py:2-3")
    expect(page.locator("#editor-text")).to_have_value("Why digits?")
    reload(page)
    expect(page.locator("#editor-text")).to_have_value("Why digits?")
    press(page, "Escape")
    pane.sees("draft", "Why digits?")

    expect(page.locator("#editor")).to_be_hidden()
    page.locator("#send-review").press("Enter")
    expect(page.locator("#editor-text")).to_be_focused()
    page.keyboard.type("One thing")
    press(page, "Control+Enter")
    expect(page.locator(".note:not(.draft)")).to_contain_text("Why digits?")
    (note,) = repo.json("annotations")
    assert (note["line_start"], note["line_end"], note["summary"]) == (2, 3, "One thing")

    repo.reply(note["id"], "They are shorter.", "codex:1")
    expect(page.locator(".note")).to_contain_text("They are shorter.")
    press(page, "T", "c")
    expect(page.locator("#editor-title")).to_contain_text("Reply")
    page.keyboard.type("Fair enough")
    press(page, "Control+s")
    pane.sees("Fair enough")
    expect(page.locator(".note:not(.draft)")).to_contain_text("Fair enough")
    press(page, "X")
    expect(page.locator(".note.resolved")).to_be_visible()

    pane.press("M")
    expect(page.locator("header .tick")).to_have_attribute("aria-pressed", "true")
    press(page, "r")
    pane.sees(without="✓ a.py")
    expect(page.locator("header .tick")).to_have_attribute("aria-pressed", "false")


def test_a_turn_that_is_being_read_stays_when_the_next_begins(repo, visit):
    web, agent = serve(repo), Agent("claude", repo)

    def work(prompt, name):
        agent.send("UserPromptSubmit", prompt=prompt)
        agent.send("PreToolUse", **agent.edit(name))
        repo.edit(name, f"{prompt}\n")

    work("First task", "a.py")
    page = visit(web.at("/turn"))
    press(page, "j")
    expect(page).to_have_url(re.compile("turn=1"))
    work("Second task", "b.py")
    expect(page.locator("#next-turn")).to_be_visible()
    expect(page.locator(".asked")).to_have_text("First task")
    page.locator("#mode").click()
    expect(page.locator(".asked")).to_have_text("Second task")


def test_only_what_was_on_the_page_is_marked(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "seen\n")
    page = visit(web.at("/unreviewed"))
    press(page, "j")
    expect(page.locator(".line.selected")).to_be_visible()
    repo.edit("a.py", "seen\nunseen\n")
    expect(page.get_by_text("Changed again")).to_be_visible()
    expect(line(page, "unseen")).to_have_count(0)
    press(page, "r")
    expect(page.locator(".line.added")).to_have_text(["2unseen"])
    page.locator("header .tick").click()
    expect(page.get_by_text("Everything is reviewed")).to_be_visible()


def test_reading_context_layout_search_versions_blame_and_undo(repo, visit):
    text = numbered("value", 100)
    repo.write("long.py", text)
    web = serve(repo)
    repo.edit("long.py", text := text.replace("value_50 = 50", "value_50 = 51"))
    repo.edit("long.py", text := text.replace("value_90 = 90", "value_90 = needle"))
    repo.edit("b.py", "other\n")
    page = visit(web.at("/session"))
    expect(line(page, "value_50", ".added").locator(".word.number")).to_have_text("51")
    expect(line(page, "value_10 ")).to_have_count(0)
    page.locator(".gap").first.click()
    expect(line(page, "value_10 ")).to_be_attached()

    page.locator("#document").focus()
    leave_by(page, "v")
    expect(page.locator(".lines.split").first).to_be_visible()
    press(page, "/")
    expect(page.locator("#search")).to_be_focused()
    page.keyboard.type("needle")
    leave_by(page, "Enter")
    expect(page.locator("#summary")).to_contain_text("1 matching line in 1 file")
    press(page, "n")
    expect(page.locator(".line.selected .match")).to_have_text("needle")

    leave_by(page, "U")
    expect(page.locator("#summary")).to_contain_text("line 91 of changes 1-2")
    expect(line(page, "needle", ".removed")).to_be_visible()
    assert (repo.path / "long.py").read_text() == text

    go(page, f"{web.origin}/file/2")
    page.locator("#slider").fill("1")
    expect(line(page, "value_50 = 51", ".added")).to_be_visible()
    press(page, ".")
    expect(page).to_have_url(re.compile("/file/2$"))
    leave_by(page, "B")
    expect(line(page, "value_50 ").locator(".blame")).to_contain_text("#1")


def test_a_phone_selects_by_touch_and_never_scrolls_sideways(repo, visit):
    web = serve(repo)
    repo.edit(f"{'deep/' * 12}{'n' * 60}.py", f"first\nsecond = '{'x' * 300}'\nthird\n")
    page = visit(web.url, **PHONE)
    line(page, "first").tap()
    line(page, "second").tap()
    page.locator("#selection").get_by_text("Note", exact=True).tap()
    page.locator("#editor-text").fill("Too long")
    expect(page.get_by_text("Send", exact=True)).to_be_in_viewport(ratio=1)
    page.get_by_text("Send", exact=True).tap()
    expect(page.locator(".note:not(.draft)")).to_contain_text("Too long")
    assert [(note["line_start"], note["line_end"]) for note in repo.json("annotations")] == [(1, 2)]
    page.get_by_role("button", name="List").tap()
    page.locator("#list .entry").tap()
    expect(page.locator("#list")).to_be_hidden()
    for path in ("/session", "/notes", "/file/1", "/undo?changes=1", "/board"):
        assert go(page, web.origin + path).evaluate("document.documentElement.scrollWidth") == 390, path


def test_hostile_names_content_prompts_and_replies_stay_text(repo, visit, tmp_path):
    web, agent, name = serve(repo), Agent("claude", repo), HOSTILE.replace("/", "") + "\udcff\u202e.html"
    agent.send("UserPromptSubmit", prompt=HOSTILE)
    agent.send("PreToolUse", **(call := agent.shell(f"echo {HOSTILE}")))
    repo.write(name, HOSTILE + "\x1b[31m\n")
    repo.changes(at_least=1)
    repo.edit("x.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="alert(1)"/>')
    repo.edit("x.gif", PIXEL)
    agent.send("PostToolUse", **call)
    agent.send("Stop", last_assistant_message=HOSTILE)
    key = next(key for path, key in web.keys("/session").items() if path.endswith(".html"))
    note = web.note(key, HOSTILE, side="after", first=1, last=1)
    repo.reply(note, HOSTILE, agent.id)
    repo.run("report", "--html", "--to", tmp_path / "report.html")

    page = visit(web.url)
    expect(page.locator(".images img")).to_have_count(2)
    wait_for(lambda: page.evaluate("[...document.images].map((image) => image.naturalWidth).join()") == "1,9")
    paths = ("/changes", "/turn", "/notes", "/file/1?blame=1", "/undo?turn=1", "/board", f"/session?search={HOSTILE}")
    for path in (*paths, None):
        shown = go(page, web.origin + path) if path else visit((tmp_path / "report.html").as_uri())
        expect(shown.locator("main")).to_contain_text(HOSTILE)
        assert shown.title() != "ran"
        assert shown.locator("body script, [onerror], body svg").count() == 0
    expect(shown.locator("main")).to_contain_text("<0xFF><U+202E>.html")
    expect(shown.locator(".line")).to_contain_text(["␛[31m"])


def test_a_stop_a_lost_connection_and_a_reset_show_and_pass(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "before the reset\n")
    page = visit(web.url)
    repo.run("watch", "stop")
    page.get_by_text("Record again").click()
    expect(page.locator("#banner p")).to_have_count(0)

    line(page, "before the reset").locator(".n.after").click()
    expect(page.locator("#editor-text")).to_be_focused()
    web.process.terminate()
    web.process.wait()
    expect(page.locator("#trouble")).to_contain_text("connection is lost")
    page.keyboard.type("Written offline")
    again = serve(repo, "--port", web.port)
    expect(page.locator("#trouble")).to_contain_text("was restarted")
    go(page.context.new_page(), again.url).close()
    expect(page.locator("#trouble")).to_be_hidden()

    repo.run("watch", "reset")
    expect(page.locator("#reset")).to_be_visible()
    expect(line(page, "before the reset")).to_have_count(0)
    wait_for(repo.writer_pid)
    repo.edit("b.py", "after the reset\n")
    line(page, "after the reset").locator(".n.after").click()
    expect(page.locator("#editor-title")).to_have_text("Note on b.py:1")
    expect(page.locator("#editor-text")).to_have_value("Written offline")


def test_a_long_changeset_scrolls_from_end_to_end(repo, visit):
    web = serve(repo)
    for number in range(200):
        repo.write(f"many/{number:03}.txt", f"file {number}\n")
    repo.changes(at_least=200)
    web.do("mark-files", on={"url": "/session", "last_seq": 200})
    page = visit(web.at("/session"))
    assert page.locator("section").count() < 200
    last = page.locator('section[aria-label="many/199.txt"]')
    page.mouse.move(700, 400)
    wait_for(lambda: page.mouse.wheel(0, 3000) or last.count())
    leave_by(page, "g")
    expect(page.locator("section").first).to_have_attribute("aria-label", "many/000.txt")


def test_the_flag_key_goes_round_the_open_flags(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "plain\n")
    for name in "xyz":
        repo.edit(f"tests/test_{name}.py", SKIPPED.replace("_b", f"_{name}"))
    web.sees("/flags", "In the workspace 3")
    web.do(
        "dismiss-flag", on={"flag": re.findall(r'data-flag="(\w+)"', web.get("/flags").partition("test_y.py")[0])[-1]}
    )
    page = visit(web.at("/session"))
    expect(page.locator("#help kbd[data-runs=next_flag]")).to_have_text("!")
    for name in "xzx":
        leave_by(page, "!")
        expect(page.locator("#selection-place")).to_have_text(f"tests/test_{name}.py:5")
        expect(page.locator(".line.selected")).to_be_in_viewport()
        assert "/session" in page.url
    leave_by(go(page, f"{web.origin}/changes"), "!")
    expect(page).to_have_url(re.compile(r"/file/\d\?line=5"))
    expect(page.locator(".line.selected")).to_contain_text("mark.skip")
    assert json.loads(web.get("/next-flag/session"))["message"].startswith("Flag 1 of 2.")
    assert json.loads(web.get("/next-flag/session?filter=!tests"))["message"].startswith("No flags here.")


def test_unreviewed_opens_with_flagged_files_first_and_keeps_its_order(repo, visit):
    web = serve(repo)
    repo.edit("src/plain.py", "plain\n")
    repo.edit("tests/test_x.py", SKIPPED)
    web.sees("/flags", "In the workspace 1")
    page = visit(web.at("/unreviewed"))
    paths = page.locator("section .path")
    expect(paths).to_have_text(["tests/test_x.py", "src/plain.py"])
    repo.edit("tests/test_y.py", SKIPPED.replace("_b", "_y"))
    expect(page.locator("#tab-flags .number")).to_have_text("2")
    repo.edit("z.py", "last\n")
    expect(paths).to_have_text(["tests/test_x.py", "src/plain.py", "tests/test_y.py", "z.py"])
    page.reload()
    expect(paths).to_have_text(["tests/test_x.py", "tests/test_y.py", "src/plain.py", "z.py"])
    assert list(web.keys("/session")) == ["src/plain.py", "tests/test_x.py", "tests/test_y.py", "z.py"]


def test_the_editor_does_not_cover_the_line_being_noted(repo, visit):
    web = serve(repo)
    repo.edit("long.py", numbered("value", 60))
    page = visit(web.at("/session"), viewport={"width": 1280, "height": 800})
    press(page, *"j" * 26)
    expect(page.locator("#selection-place")).to_have_text("long.py:26")
    press(page, "Enter")
    expect(page.locator("#editor-text")).to_be_focused()

    def is_in_view():
        noted, dock = page.locator(".line.selected").bounding_box(), page.locator("#dock").bounding_box()
        return 0 < noted["y"] <= dock["y"] - noted["height"]

    # The editor has its full height once it names its recipient.
    expect(page.locator("#editor select")).to_be_visible()
    wait_for(is_in_view)


def test_cancelling_a_review_keeps_its_drafts(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "changed\n")
    repo.run("annotate", 1, "-m", "Keep me", "--draft")
    page = visit(web.url)
    page.locator("#send-review").click()
    page.locator("#editor").get_by_text("Cancel").click()
    expect(page.locator("#editor")).to_be_hidden()
    page.locator(".note.draft", has_text="Keep me").get_by_text("Edit").click()
    expect(page.locator("#editor").get_by_text("Discard")).to_be_visible()


def test_a_long_quotation_offers_its_rest(repo, visit):
    web = serve(repo)
    repo.edit("long.py", numbered("value", 20))
    repo.run("annotate", 1, "--lines", "1-20", "-m", "All of this")
    page = visit(web.at("/notes"))
    expect(page.get_by_text("value_7 ")).to_be_visible()
    expect(page.get_by_text("value_19 ")).to_be_hidden()
    page.get_by_text("… more").click()
    expect(page.get_by_text("value_19 ")).to_be_visible()


def test_a_phone_shows_the_selected_line_number_and_that_a_draft_is_saved(repo, visit):
    web = serve(repo)
    repo.edit("src/a_package/in_a_folder/and_another/with_a_rather/long_name.py", "first\nsecond\n")
    page = visit(web.url, **PHONE)
    line(page, "second").tap()
    expect(page.locator("#selection-place")).to_contain_text(":2")
    place, text = (page.locator(name).bounding_box() for name in ("#selection-place", "#selection-place bdi"))
    assert text["width"] > place["width"]
    assert text["x"] + text["width"] == pytest.approx(place["x"] + place["width"], abs=1)
    page.locator("#selection").get_by_text("Note", exact=True).tap()
    page.locator("#editor-text").fill("Why?")
    expect(page.locator("#editor-state")).to_have_text("Draft saved")
    for name in ("#editor-state", "#editor-title"):
        assert page.locator(name).evaluate("(element) => element.scrollWidth <= element.clientWidth"), name
