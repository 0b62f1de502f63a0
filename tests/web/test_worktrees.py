"""One server for every worktree."""

import re

from playwright.sync_api import expect

from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tests.web.browsing import IN_A_BROWSER, PHONE, button, go, hit, leave_by, line
from tests.web.client import serve
from tests.web.scene import worktree

pytestmark = IN_A_BROWSER


def card(page, name):
    return page.locator(".worktree", has=page.get_by_role("link", name=name, exact=True))


def test_the_pane_and_the_browser_share_a_board_whose_cards_open_their_workspaces(repo, terminal, visit):
    with worktree(repo, "feature") as other:
        for workspace in (repo, other):
            workspace.write("same.txt", "the same\n")
        pane = terminal(repo, "--all", "--web").sees("2 workspaces", without=("starting", "baseline"))
        page = visit(re.search(rb"http://\S+", pane.raw)[0].decode())
        expect(page.locator("#tab-board")).to_have_attribute("aria-current", "page")
        expect(page.locator("main")).to_contain_text("same.txt overlaps feature")
        leave_by(page, card(page, "feature"))
        assert re.search(r"/w/feature-\w+/unreviewed$", page.url)
        other.edit("a.py", "in the other\n")
        expect(line(page, "in the other", ".added")).to_be_visible()
        hit(button(page, "Mark all"))
        expect(page.get_by_text("Everything is reviewed")).to_be_visible()
        pane.sees(without="2 unreviewed")
        leave_by(page, page.locator("#tab-board"))
        leave_by(page, card(page, "main"))
        assert "/w/" not in page.url


def test_the_tab_and_a_notification_say_who_waits_in_another_worktree(repo, visit):
    branch = "a-very-long-name-for-a-branch-that-does-not-fit-on-the-screen-of-a-phone"
    with worktree(repo, branch, "long") as other:
        web = serve(repo)
        page = visit(web.at("/board"), **PHONE, permissions=["notifications"])
        wait_for(other.writer_pid)
        hit(button(page, "Notify me when somebody needs me"))
        expect(page.locator("#message")).to_contain_text("you are notified")
        go(page, f"{web.origin}/changes").evaluate("document.hasFocus = () => false")
        agent = Agent("claude", other)
        agent.send("UserPromptSubmit", prompt="Ship it")
        agent.send("PermissionRequest", **agent.shell("git push -f"))
        expect(page).to_have_title(re.compile(r"^\(1\) .*claude is waiting for you \(git push -f\)"))
        expect(page.locator("#icon")).to_have_attribute("href", re.compile("icon-needs"))
        expect(page.locator("#tab-board")).to_have_text("Board 1")
        shown = """async () => {
            const [registration] = await navigator.serviceWorker.getRegistrations();
            return ((await registration?.getNotifications()) ?? []).map((each) => each.body);
        }"""
        assert wait_for(lambda: page.evaluate(shown)) == [f"{branch}: claude is waiting for you (git push -f)"]

        waiting = card(leave_by(page, page.locator("#tab-board")), branch)
        expect(waiting).to_contain_text(re.compile(r"claude waiting \d+s\s+\$ git push -f"))
        assert waiting.locator(".word").bounding_box()["height"] < 30
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_removed_worktree_is_kept_apart_from_the_next_at_its_path_and_can_be_cleared(repo, visit):
    with worktree(repo, "old", "folder") as other:
        page = visit(serve(repo, "--all").url)
        agent = Agent("claude", other)
        agent.send("UserPromptSubmit", prompt="The old task")
        agent.writes("a.py", "old work\n")
        agent.runs("pytest", exit_code=1)
        agent.answers("Stuck.")
        expect(card(page, "old")).to_contain_text("tests failed")
        repo.git("worktree", "remove", "--force", str(other.path))
        expect(card(page, "old")).to_contain_text("removed")
    with worktree(repo, "new", "folder"):
        removed = page.locator(".worktree", has=button(page, "Clear"))
        expect(card(page, "new")).not_to_contain_text(re.compile("old task|unreviewed|removed|starting"))
        expect(removed).to_contain_text("1 file unreviewed")
        hit(button(removed, "Clear"))
        expect(page.locator(".worktree")).to_have_count(2)
        expect(page.locator("#tab-board")).to_have_text("Board")
