"""Which stack node a checkout is, and what is shown when TWS cannot say."""

import re

import pytest

from diffwalker.context import tws as tws_module
from tests.support.tws import REGISTRY, STATUS, entry

STACK = "stack status billing --json"


def outcome(found):
    return found.state, found.feature, found.node


def test_an_exact_match_is_confirmed_with_read_only_commands(context, repo, tws):
    found = context.refresh()
    assert (*outcome(found), found.workspace) == ("confirmed", "billing", "tax", str(repo.path))
    assert found.label == "ana/tax · billing › tax"
    assert context.read() == found
    context.refresh()
    assert tws.calls() == ["--version", STATUS, STACK, REGISTRY] * 2


def test_paths_are_compared_with_symlinks_resolved(context, repo, worktree, tws, tmp_path):
    (tmp_path / "link").symlink_to(worktree.path)
    tws.describe(repo.path, {"billing": [entry("tax", "ana/tax", tmp_path / "link")]})
    assert context.refresh().node == "tax"


@pytest.mark.parametrize(
    "difference",
    [
        {"path": "/elsewhere/billing/worktrees/tax"},
        {"name": "ana/tax", "branch": "ana/vat"},
        {"checked_out_branch": "other"},
        {"archived": True},
        {"state": "missing", "path": None},
        {"state": "prunable-missing"},
        {"repo": "../other"},
    ],
    ids=str,
)
def test_a_near_match_is_no_match(context, repo, worktree, tws, difference):
    exact = {"name": "tax", "branch": "ana/tax", "path": worktree.path}
    tws.describe(repo.path, {"billing": [entry(**exact | difference)]})
    assert outcome(context.refresh()) == ("unassociated", None, None)


@pytest.mark.parametrize(
    "dissent",
    [
        lambda stack: stack["entries"][0]["materialization"].update(state="missing", path=None),
        lambda stack: stack["workspace"]["repository"].update(alternate="/elsewhere"),
    ],
    ids=["git does not list the worktree", "another repository"],
)
def test_the_stack_report_must_agree(context, tws, dissent):
    tws.alter(STACK, dissent)
    assert outcome(context.refresh()) == ("unassociated", None, None)


def test_a_detached_head_matches_nothing(context, worktree):
    worktree.git("switch", "-q", "--detach")
    assert outcome(context.refresh()) == ("unassociated", None, None)


def test_checkout_mode_matches_the_main_checkout_by_branch(drive, repo, context, tws):
    entries = [entry("base", "main"), entry("tax", "ana/tax"), entry("twin", "main", repo="../other")]
    tws.describe(repo.path, {"billing": entries}, mode="checkout")
    assert outcome(drive(repo.path).refresh()) == ("confirmed", "billing", "base")
    assert outcome(context.refresh()) == ("unassociated", None, None)
    tws.alter(STACK, lambda stack: stack["entries"][0].update(base={"kind": "none"}))
    tws.alter(STACK, lambda stack: stack["entries"][0]["materialization"].update(state="unknown"))
    assert outcome(drive(repo.path).refresh()) == ("confirmed", "billing", "base")


def test_several_candidates_are_ambiguous_until_a_feature_is_chosen(drive, repo, tws):
    tws.describe(repo.path, {"billing": [entry("tax", "main")], "search": [entry("index", "main")]}, mode="checkout")
    context = drive(repo.path)
    found = context.refresh()
    assert (*outcome(found), found.label) == ("ambiguous", None, None, "main · TWS (ambiguous, 2 nodes)")
    assert found.as_json()["candidates"][1] == {"feature": "search", "node": "index"}
    tws.does(STACK, "exit 1")
    assert context.refresh().state == "ambiguous"  # An unconfirmed rival is still a rival.
    assert outcome(context.choose("set", "search")) == ("confirmed", "search", "index")


FAILURES = {
    "exit 1": (lambda tws: tws.does(STATUS, "echo root unreadable >&2; exit 1"), "root unreadable"),
    "no output": (lambda tws: tws.prints(STATUS, ""), "cut off"),
    "cut off": (lambda tws: tws.prints(STATUS, '{"schema_version": 1, "work'), "cut off"),
    "no features": (lambda tws: tws.alter(STATUS, lambda report: report.update(features={})), "unknown form"),
    "flood": (lambda tws: tws.does(STATUS, "yes"), "more than 4.0 MB"),
    "schema": (lambda tws: tws.alter(STATUS, lambda report: report.update(schema_version=2)), "schema 2"),
    "mode": (lambda tws: tws.alter(STATUS, lambda report: report["workspace"].update(mode="new")), "`new`"),
    "degraded": (lambda tws: tws.alter(STATUS, lambda report: report["workspace"].update(degraded=True)), "degraded"),
    "version": (lambda tws: tws.prints("--version", "tws version v1.2.13\n"), "v1.2.13"),
    "stack": (lambda tws: tws.does(STACK, "exit 1"), "exit status 1"),
    "uninstalled": (lambda tws: tws.executable.unlink(), "Cannot start tws"),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_keeps_the_last_known_context(context, tws, monkeypatch, failure):
    known = context.refresh()
    break_it, reason = FAILURES[failure]
    break_it(tws)
    if failure == "uninstalled":
        monkeypatch.setenv("PATH", str(tws.folder))
    found = context.refresh()
    assert (*outcome(found), found.confirmed_at) == ("degraded", "billing", "tax", known.confirmed_at)
    assert reason in found.detail
    assert re.fullmatch(r"ana/tax · billing › tax\? \(degraded, confirmed [-\d ]*\d\d:\d\d\)", found.label)


def test_an_unsupported_version_is_asked_nothing_more(context, tws):
    tws.prints("--version", "tws version dev\n")
    found = context.refresh()
    assert (found.label, found.confirmed_at) == ("ana/tax · TWS? (degraded)", None)
    assert tws.calls() == ["--version"]
    tws.prints("--version", "tws version v1.2.14\n")
    assert context.refresh().state == "confirmed"


@pytest.mark.parametrize(
    ("version", "state"),
    [("v1.2.14-dirty", "confirmed"), ("v1.10.0", "confirmed"), ("v1.2.9", "degraded"), ("v2.0.0", "degraded")],
)
def test_later_releases_of_the_same_major_version_are_accepted(context, tws, version, state):
    tws.prints("--version", f"tws version {version}\n")
    assert context.refresh().state == state


def test_a_hung_tws_times_out(context, tws, monkeypatch):
    monkeypatch.setattr(tws_module, "TIMEOUT_SECONDS", 0.05)
    tws.does("--version", "sleep 600")
    found = context.refresh()
    assert (found.state, found.detail) == ("degraded", "`tws --version` did not finish within 0.05 s.")


def test_a_broken_feature_or_registry_does_not_hide_a_sound_feature(context, repo, worktree, tws):
    tws.describe(repo.path, {"audit": "invalid", "billing": [entry("tax", "ana/tax", worktree.path)], "odd": []})
    tws.alter(STATUS, lambda report: report["features"][2].update(entries=[None]))
    tws.does(REGISTRY, "exit 1")
    found = context.refresh()
    assert outcome(found) == ("confirmed", "billing", "tax")
    assert "`audit`" in found.detail and "`odd`" in found.detail


def test_an_incomplete_answer_is_not_an_empty_one(context, repo, worktree, tws):
    context.refresh()
    for billing in ("invalid", [entry("tax", "ana/tax", worktree.path, state="unknown")]):
        tws.describe(repo.path, {"billing": billing})
        assert outcome(context.refresh()) == ("degraded", "billing", "tax")
    tws.describe(repo.path, {"billing": [], "audit": "invalid"})
    assert outcome(context.refresh()) == ("degraded", None, None)
    tws.describe(repo.path, {"billing": "missing"})
    assert outcome(context.refresh()) == ("unassociated", None, None)


def test_a_feature_name_is_never_passed_as_an_option(context, repo, worktree, tws):
    tws.describe(repo.path, {"--fix": [entry("tax", "ana/tax", worktree.path)]})
    assert context.refresh().state == "degraded"
    assert tws.calls() == ["--version", STATUS, REGISTRY]
