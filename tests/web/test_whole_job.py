"""The whole job in a browser: from finding who waits to a commit, with every plan bound to what was seen."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tests.web import scene
from tests.web.browsing import DESK, IN_A_BROWSER, PHONE, button, file, go, hit, leave_by, line, press
from tests.web.client import serve

pytestmark = IN_A_BROWSER

# Whether any control or author lies beyond the screen, or is cut short.
CUT_OFF = """() => [...document.querySelectorAll("button:not(.gap), main a, .tabs a, input, .result, .about")]
    .filter((each) => each.checkVisibility())
    .filter((each) => each.getBoundingClientRect().right > innerWidth + 1 || each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.outerHTML)"""


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


@pytest.mark.parametrize("device", [DESK, PHONE], ids=["desk", "phone"])
def test_from_the_waiting_agent_to_a_commit_with_no_terminal(repo, visit, device):
    web, (shop, _, claude, _) = scene.build(repo)
    page = visit(web.url, **device)
    waiting = page.locator(".worktree").first
    expect(waiting).to_contain_text("git push --force origin discounts")
    hit(button(waiting, "Pause claude"))
    expect(button(waiting, "Release claude")).to_be_visible()
    assert "deny" in str(claude.send("PreToolUse", **claude.shell("rm -rf shop")))
    hit(button(waiting, "Release claude"))

    leave_by(page, link(waiting, "The turn of claude"))
    expect(page.locator(".asked")).to_have_text("Let a cart have a discount")
    leave_by(page, link(page, "By function"))
    expect(page.locator(".function")).to_contain_text("signature changed")
    leave_by(page, link(page, "shop/checkout.py:5"))
    expect(page.locator(".line.selected")).to_contain_text("card.pay(total(items))")
    hit(button(page.locator("#selection"), "Note"))
    page.keyboard.type("This caller needs the discount too")
    page.get_by_label("Recipient").select_option(label="To claude")
    hit(button(page, "Send"))
    expect(page.locator("#message")).to_have_text("Sent to claude.")
    (note,) = shop.json("annotations")
    wait_for(lambda: "needs the discount" in claude.hears("PostToolUse", **claude.shell("ls")))
    claude.writes("shop/checkout.py", scene.CHECKOUT.replace("total(items)", "total(items, 0)"))
    shop.run("reply", note["id"], "Mended.", "--agent", claude.id)
    claude.answers("A cart can have a discount.")
    leave_by(page, page.locator("#tab-notes"))
    expect(page.locator(".note")).to_contain_text("code changed")
    hit(button(page, "Resolve"))
    expect(page.locator(".note.resolved")).to_be_visible()

    go(page, page.url.replace("/notes", "/turn?turn=1"))
    leave_by(page, button(page.locator(".hunk").first, "Undo this hunk…"))
    expect(page.locator(".line.removed")).to_have_text(["3TAX = 0.9"])
    assert page.locator("h1.unseen").evaluate("(title) => title.getBoundingClientRect().right") <= 0
    leave_by(page, button(page, "Undo in 1 file"))
    expect(button(page, "Redo…")).to_be_visible()

    leave_by(page, page.locator("#tab-uncommitted"))
    leave_by(page, page.locator("#commit-all"))
    page.get_by_label("Message").fill("Add discounts and a greeting")
    page.get_by_label("A command that must pass first").fill("grep -q 'TAX = 0.2' shop/cart.py")
    leave_by(page, button(page, "Commit 2 files"))
    expect(page.locator("#message")).to_contain_text("Committed")
    expect(page.get_by_text("Everything is committed")).to_be_visible()
    expected = scene.DISCOUNTED.replace("Your cart:", "Hello! Your cart:")
    assert shop.git("show", "HEAD:shop/cart.py").decode() == (shop.path / "shop/cart.py").read_text() == expected
    assert shop.git("log", "-1", "--format=%B").strip() == b"Add discounts and a greeting"
    assert shop.git("status", "--porcelain") == b""
    expect(file(leave_by(page, page.locator("#tab-session")), "shop/cart.py")).to_contain_text("committed")
    go(page, page.url.replace("/session", "/changes"))
    expect(file(page, "shop/checkout.py").locator(".about")).to_contain_text("by claude · committed")
    assert page.evaluate(CUT_OFF) == []
    expect(leave_by(page, page.locator("#tab-board")).locator(".worktree")).to_have_count(3)


def test_a_plan_that_is_out_of_date_writes_nothing_and_shows_the_new_one(repo, visit):
    repo.git("config", "user.name", "Operator")
    repo.git("config", "user.email", "operator@example.invalid")
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Change a")
    agent.writes("a.py", "ONE\ntwo\nthree\n")
    agent.runs("make", meanwhile=lambda: repo.edit("NOTES.md", "mine\n"))
    page = visit(web.at("/undo?turn=1"))
    expect(page.locator(".guess")).to_contain_text("probably claude")
    agent.writes("a.py", "ONE\ntwo\nTHREE\n")
    leave_by(page, button(page, "Undo in 1 file"))
    expect(page.locator(".refusal")).to_contain_text("nothing was written")
    assert (repo.path / "a.py").read_text() == "ONE\ntwo\nTHREE\n"
    expect(line(page, "THREE", ".removed")).to_be_visible()
    leave_by(page, button(page, "Undo in 1 file"))
    assert (repo.path / "a.py").read_text() == "one\ntwo\nthree\n" and (repo.path / "NOTES.md").exists()
    leave_by(page, button(page, "Redo…"))
    leave_by(page, button(page, "Redo in 1 file"))

    go(page, f"{web.origin}/commit?since=0").get_by_label("Message").fill("My own words")
    repo.git("commit", "--allow-empty", "-qm", "Meanwhile")
    leave_by(page, page.locator("#confirm"))
    expect(page.locator(".refusal")).to_contain_text("nothing was committed")
    expect(page.get_by_label("Message")).to_have_value("My own words")
    leave_by(page, page.locator("#confirm"))
    assert repo.git("log", "-2", "--format=%s").splitlines() == [b"My own words", b"Meanwhile"]


def test_by_keyboard_alone_hunks_functions_an_author_and_the_palette(repo, visit):
    repo.write("cart.py", scene.CART)
    web, agent = serve(repo), Agent("claude", repo)
    agent.send("UserPromptSubmit", prompt="Change the cart")
    agent.writes("cart.py", scene.by_codex(scene.DISCOUNTED))
    page = visit(web.at("/session"), **DESK)
    press(page, "]", "H")
    expect(page.locator(".line.seen")).to_have_count(2)
    leave_by(page, "#")
    button(page, "total reviewed").press("Enter")
    expect(button(page, "total reviewed")).to_have_attribute("aria-pressed", "true")
    expect(button(page, "total reviewed")).to_be_focused()
    press(page, "Space")
    expect(button(page, "total reviewed")).to_have_attribute("aria-pressed", "false")
    page.locator(".called", has_text="describe").press("Enter")
    expect(page.locator(".line.selected")).to_contain_text("Your cart")

    press(page, "Escape", ":")
    page.keyboard.type("author")
    press(page, "Enter")
    expect(page.get_by_label("The agent that made them")).to_be_focused()
    page.keyboard.type("me")
    press(page, "Enter")
    expect(page.locator("#message")).to_contain_text("now by you")
    expect(leave_by(page, "1").locator("section")).to_contain_text("by you")


def test_every_listed_command_has_its_code(repo, visit):
    page = visit(serve(repo).url)
    lacking = """async () => {
        const { ACTIONS } = await import(document.querySelector("link[href$='/actions.js']").href);
        const listed = [...document.querySelectorAll("[data-runs], [role=option]")]
            .map((each) => each.dataset.runs ?? each.dataset.name);
        const isDeclared = (name) => document.querySelector(`#run-${name}[data-operation]`);
        return [listed.length, listed.filter((name) => !ACTIONS[name] && !isDeclared(name))];
    }"""
    listed, without_code = page.evaluate(lacking)
    assert listed > 100 and without_code == []


@pytest.mark.timeout(300)
def test_no_page_breaks_a_rule_of_axe_or_is_cut_off_on_a_phone(repo, visit):
    web, (_, base, _, _) = scene.build(repo)
    key = web.keys(f"{base}/session")["shop/cart.py"]
    on = {"key": key, "side": "after", "first": 22, "last": 23}
    draft = web.do("open-note", base, on=on)["records"][0]["draft"]
    web.do("send-note", base, draft=draft | {"body": "Why?"})
    web.do("save-draft", base, draft=draft | {"id": "draft", "body": "And this?"})
    states = [
        ("/board", ""),
        ("/changes", ""),
        ("/flags", ""),
        ("/undo?turn=1", ""),
        (f"{base}/turn", ":"),
        (f"{base}/notes", "?"),
        (f"{base}/session?outline=1", ""),
        (f"{base}/unreviewed?search=discount", "j"),
        (f"{base}/file/2?blame=1", "Enter"),
        (f"{base}/commit?since=0", ""),
    ]
    faults = []
    for device in (DESK, PHONE):
        page = visit(web.url, **device, bypass_csp=True)
        for path, key in states:
            go(page, web.origin + path)
            if key:
                press(page, key)
            faults += [(path, each) for each in page.evaluate(CUT_OFF)]
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme)
                found = Axe().run(page).response["violations"]
                faults += [
                    (path, scheme, each["id"], node["html"], node["failureSummary"])
                    for each in found
                    for node in each["nodes"]
                ]
    assert not faults, "\n".join(map(str, faults))
