"""In a browser, no slip of the hand acts, and none loses what was written."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.agents.players import Agent
from tests.web.browsing import IN_A_BROWSER, PHONE, SKIPPED, button, file, go, hit, line, numbered, press, reload
from tests.web.client import serve

pytestmark = IN_A_BROWSER


def twice(control):
    """Press one spot of the screen twice, 150 ms apart, whatever has come there in between."""
    page = control.page
    page.wait_for_timeout(450)
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    if page.evaluate("navigator.maxTouchPoints"):
        page.touchscreen.tap(*spot)
        page.wait_for_timeout(150)
        return page.touchscreen.tap(*spot)
    page.mouse.click(*spot)
    page.wait_for_timeout(150)
    page.mouse.down(click_count=2)
    return page.mouse.up(click_count=2)


def bodies(repo, status):
    drafts = "SELECT body FROM drafts WHERE discarded_at IS NULL"
    return sorted(note["body"] for note in (repo.rows(drafts) if status == "draft" else repo.json("annotations")))


def test_nothing_that_another_port_is_sent_opens_the_review(repo, visit):
    heard = {}

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.update(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    web = serve(repo)
    repo.edit("a.py", "private words\n")
    page = visit(web.at("/session"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour:
        threading.Thread(target=neighbour.serve_forever, daemon=True).start()
        with page.context.new_page() as other:
            other.goto(f"http://127.0.0.1:{neighbour.server_port}/")
            assert other.evaluate("localStorage.length + document.cookie.length") == 0
        neighbour.shutdown()
    replayed = web.request("GET", "/session", **heard | {"Host": f"127.0.0.1:{web.port}", "X_Token": None})
    assert heard and replayed.status == 401 and "private" not in replayed.text

    go(page, f"{web.origin}/changes?token=an-old-one")  # A bookmark of an earlier server's address.
    expect(line(page, "private words")).to_be_visible()
    with page.context.browser.new_page() as stranger:
        stranger.goto(f"{web.origin}/session")
        expect(stranger.get_by_text("Open the address that diffwalker printed")).to_be_visible()


def test_mark_all_leaves_what_changed_since_it_was_shown(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "seen\n")
    repo.edit("b.py", numbered("value", 200))
    page = visit(web.at("/unreviewed"))
    press(page, "j")
    expect(page.locator(".line.selected")).to_be_visible()
    repo.edit("a.py", "seen\nunseen\n")
    repo.edit("z.py", "far below\n")
    expect(page.get_by_text("Changed again")).to_have_count(3)
    expect(file(page, "a.py").get_by_text("Changed again")).to_be_visible()
    hit(button(page, "Mark all"))
    expect(page.locator(".line.added")).to_have_text(["2unseen", "1far below"])


def test_a_double_click_acts_once_and_can_be_taken_back(repo, visit):
    web = serve(repo)
    for name in "xy":
        repo.edit(f"tests/test_{name}.py", SKIPPED.replace("_b", f"_{name}"))
    for number in (1, 2):
        repo.run("annotate", number, "-m", f"Draft {number}", "--draft")
        repo.run("annotate", number, "-m", f"Note {number}")
    page = visit(web.at("/unreviewed"))
    for path, words, items in (
        ("/unreviewed", "Reviewed", "section"),
        ("/flags", "Dismiss", '[data-item="flag"]'),
        ("/notes", "Discard", ".note.draft"),
        ("/notes", "Resolve", ".note:not(.draft, .resolved)"),
        ("/notes", "Withdraw", ".note:not(.draft)"),
    ):
        left = go(page, web.origin + path).locator(items)
        expect(left).to_have_count(2)
        twice(left.first.locator("button", has_text=words).first)
        expect(left).to_have_count(1)
        hit(button(page, "Take back"))
        expect(left if words != "Withdraw" else page.locator(".note.draft")).to_have_count(2 + (words == "Withdraw"))
    assert sorted(bodies(repo, "draft") + bodies(repo, "sent")) == ["Draft 1", "Draft 2", "Note 1", "Note 2"]


def test_a_double_tap_and_the_keys_that_ask_send_nothing_unseen(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "first\nsecond\n")
    repo.run("annotate", 1, "-m", "A draft", "--draft")
    page = visit(web.url, **PHONE)
    twice(page.locator("#send-review"))
    expect(page.locator("#editor-title")).to_have_text("Send all drafts as one review")
    hit(button(page, "Cancel"))
    hit(line(page, "second", ".added"))
    twice(button(page, "Ask why"))
    expect(page.locator("#editor-text")).not_to_have_value("")
    press(page, "Escape")
    expect(page.locator("#editor")).to_be_hidden()
    press(page, "u")
    expect(page.locator("#editor-text")).to_have_value("Please undo this change.")
    press(page, "Escape")
    expect(page.locator("#editor")).to_be_hidden()
    assert (bodies(repo, "draft"), bodies(repo, "sent")) == (["A draft"], [])


def test_every_key_typed_for_a_note_goes_into_it(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "some_name = 1\n")
    page = visit(web.url)
    held = []
    page.route("**/do/open-note", lambda route: held.append(route))  # A slow link.
    line(page, "some_name").locator(".n.after").click()
    page.keyboard.type("Nop")
    press(page, "Backspace", "Enter")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator("#editor-title")).to_have_text("Note on a.py:1")
    line(page, "some_name").locator("code").dblclick()
    press(page, "Control+c")
    page.keyboard.type("use a value!")
    press(page, "Shift+ArrowLeft", "Control+x")  # In the pane, that key discards.
    expect(page.locator("#editor-text")).to_have_value("No\nuse a value")
    expect(page.locator("#editor-state")).to_have_text("Draft saved")
    assert (bodies(repo, "draft"), bodies(repo, "sent")) == (["No\nuse a value"], [])


def test_a_draft_edited_in_two_tabs_keeps_both_texts_and_a_discarded_one_comes_back(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "new\n")
    repo.run("annotate", 1, "-m", "Start", "--draft")
    tabs = [visit(web.url), visit(web.url)]
    for tab in tabs:
        hit(button(tab, "Edit"))
        expect(tab.locator("#editor-text")).to_have_value("Start")
    tabs[0].keyboard.type(" of a long thought")
    expect(tabs[0].locator("#editor-state")).to_have_text("Draft saved")
    tabs[1].locator("#editor-text").fill("Start, stale")
    hit(button(tabs[1], "Send"))
    expect(tabs[1].locator("#editor")).to_be_hidden()
    hit(button(tabs[1], "Withdraw this note"))
    expect(tabs[1].locator("#message")).to_contain_text("withdrawn")
    assert bodies(repo, "draft") == ["Start of a long thought"]

    hit(button(tabs[0].locator("#editor"), "Discard"))
    hit(button(tabs[0], "Take back"))
    expect(tabs[0].locator(".note.draft")).to_contain_text("Start of a long thought")


def test_a_summary_stays_the_summary(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "new\n")
    repo.run("annotate", 1, "-m", "A draft", "--draft")
    page = visit(web.url)
    for other, text in ((button(page, "Edit"), "A draft"), (line(page, "new", ".added").locator(".n.after"), "")):
        hit(page.locator("#send-review"))
        page.keyboard.type("All good. ")
        hit(other)
        expect(page.locator("#editor-title")).to_contain_text("Note on a.py")
        expect(page.locator("#editor-text")).to_have_value(text)
    hit(page.locator("#send-review"))
    expect(page.locator("#editor-text")).to_have_value("All good. All good. ")
    hit(button(page, "Send"))
    expect(page.locator("#message")).to_contain_text("Review saved. No agent is listening")
    assert [(note["body"], note["summary"]) for note in repo.json("annotations")] == [
        ("A draft", "All good. All good.")
    ]


def test_a_note_goes_with_the_highlighted_lines(repo, visit):
    web = serve(repo)
    repo.edit("c.py", numbered("value", 5))
    page = visit(web.url)
    line(page, "value_0").locator(".n.after").click()
    page.keyboard.type("These")
    line(page, "value_2").locator(".n.after").click(modifiers=["Shift"])
    expect(page.locator("#editor-title")).to_have_text("Note on c.py:1-3")
    expect(reload(page).locator(".line.selected")).to_have_count(3)
    hit(button(page, "Send"))
    expect(page.locator("#editor")).to_be_hidden()
    assert [(note["body"], note["line_start"], note["line_end"]) for note in repo.json("annotations")] == [
        ("These", 1, 3)
    ]

    phone = visit(web.url, **PHONE)
    hit(line(phone, "value_4"))
    hit(button(phone.locator("#selection"), "Note"))
    phone.keyboard.type("Through a reset")
    repo.run("watch", "reset")
    expect(phone.locator("#editor-state")).to_contain_text("Select lines")
    repo.edit("d.py", "after\n")
    hit(line(phone, "after"))
    expect(phone.locator("#editor-title")).to_have_text("Note on d.py:1")
    hit(button(phone, "Send"))
    expect(phone.locator("#editor")).to_be_hidden()
    assert [(note["body"], note["path"]) for note in repo.json("annotations")] == [("Through a reset", "d.py")]


def test_replies_are_counted_until_read_and_an_unread_one_can_be_withdrawn(repo, visit):
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Change a")
    agent.writes("a.py", "new\n")
    note = web.note(web.keys("/session")["a.py"], "Why?")
    web.do("resolve", note_id=note)
    web.do("mark-files", on={"url": "/session", "last_seq": 1})
    page = visit(web.at("/session"))
    repo.reply(note, "Because.", agent.id)
    expect(page.locator("#tab-notes")).to_have_text("Notes 1 new")
    expect(file(page, "a.py")).to_contain_text("1 new reply")
    go(page, f"{web.origin}/notes")
    expect(page.get_by_text("Because.")).to_be_visible()
    expect(page.locator("#tab-notes")).not_to_contain_text("new")
    hit(button(page, "Reply"))
    page.keyboard.type("Too hasty")
    hit(button(page, "Send"))
    hit(button(page, "Withdraw this reply"))
    expect(page.locator("main")).not_to_contain_text("Too hasty")


def test_odd_notes_get_true_words(repo, visit):
    web = serve(repo)
    repo.edit("a.py", "new\n")
    page = visit(web.at("/session"))
    hit(button(page, "Note on all"))
    expect(page.locator("#editor-title")).to_have_text("Note on all files")
    page.keyboard.type("   ")
    press(page, "Escape")
    expect(page.locator("#editor")).to_be_hidden()
    assert bodies(repo, "draft") == []
    hit(button(page, "Note on all"))
    page.locator("#editor-text").fill("x" * 600_000)
    expect(page.locator("#message")).to_contain_text("600,000 bytes, and the limit is 65,536")
    page.locator("#editor-text").fill("a long line of words\n" * 1000)
    hit(button(page, "Send"))
    expect(page.locator("#editor")).to_be_hidden()
    assert go(page, f"{web.origin}/notes").locator(".note").bounding_box()["height"] < 600


def test_a_flag_is_dismissed_in_its_diff_and_the_focus_goes_to_the_next(repo, visit):
    web = serve(repo)
    for name in "xyz":
        repo.edit(f"tests/test_{name}.py", SKIPPED.replace("_b", f"_{name}"))
    page = visit(web.at("/session"))
    hit(button(file(page, "tests/test_x.py"), "Dismiss"))
    expect(page.locator("#tab-flags .number")).to_have_text("2")
    flags = go(page, f"{web.origin}/flags").locator('[data-item="flag"]')
    button(flags.first, "Dismiss").press("Enter")
    expect(flags).to_have_count(1)
    expect(button(flags, "Dismiss")).to_be_focused()
