"""Choosing and clearing a feature, revisions, and what a choice outlives."""

import json
import shutil

import pytest

from diffwalker.base.errors import WalkError
from tests.support.tws import REGISTRY, STATUS, entry, registered

MARKER = "0b7e4c1a92d35f68e0a1c47b3d9f2e56"
OTHER_MARKER = MARKER[::-1]


def test_set_needs_a_feature_that_exists(context, tws):
    before = context.refresh()
    with pytest.raises(WalkError, match="Did you mean `search`"):
        context.choose("set", "serch")
    tws.does(STATUS, "exit 1")
    with pytest.raises(WalkError, match="Cannot check"):
        context.choose("set", "search")
    assert context.read() == before


def test_a_chosen_feature_has_a_node_only_if_it_holds_the_match(context):
    assert context.choose("set", "search").label == "ana/tax · search"
    assert context.choose("set", "billing").label == "ana/tax · billing › tax"


def test_clear_lasts_until_auto(context, worktree, tws):
    assert context.choose("clear").state == "cleared"
    for branch in (["-c", "other"], ["ana/tax"]):
        worktree.git("switch", "-q", *branch)
        assert (context.read().state, context.refresh().state, context.read().feature) == ("cleared", "cleared", None)
    assert context.choose("auto").node == "tax"


def test_clear_and_auto_work_while_tws_fails(context, tws):
    context.choose("set", "search")
    tws.does(STATUS, "exit 1")
    assert context.choose("auto").label == "ana/tax · TWS? (degraded)"
    assert context.choose("clear").state == "cleared"


@pytest.mark.parametrize("choice", [("set", "search"), ("clear",)])
def test_a_stale_revision_changes_nothing(context, worktree, choice):
    seen = context.refresh().revision
    worktree.git("switch", "-qc", "other")
    before = context.read()
    with pytest.raises(WalkError, match=f"revision {seen + 1}, not {seen}"):
        context.choose(*choice, expect=seen)
    assert context.read() == before
    assert context.choose(*choice, expect=before.revision).choice == choice[0]


def test_the_revision_advances_only_with_the_context(context, repo, worktree, tws):
    first = context.refresh()
    worktree.commit()
    again = context.refresh()
    assert again.confirmed_at > first.confirmed_at
    assert again.revision == context.choose("auto").revision == first.revision
    assert [context.choose("set", "search").revision for _ in range(2)] == [first.revision + 1] * 2
    for complaint in ("one", "another"):
        tws.does(STATUS, f"echo {complaint} >&2; exit 1")
        failed = context.refresh()
        assert (failed.state, failed.revision) == ("degraded", first.revision + 1)
    tws.reports_that(STATUS, tws.reports[STATUS])
    assert context.choose("set", "billing", expect=first.revision + 1).revision == first.revision + 2
    tws.describe(repo.path, {"billing": [entry("vat", "ana/tax", worktree.path)]})
    assert context.refresh().revision == first.revision + 3


def test_a_record_with_positional_fields_is_read_and_saved_again_with_names(context, registry, repo, worktree, tws):
    tws.describe(repo.path, {"billing": [entry(name, "ana/tax", worktree.path) for name in ("tax", "vat")]})
    tws.reports_that(REGISTRY, [registered(repo.path, "m1")])
    chosen = context.choose("set", "billing")
    ((text,),) = registry.rows("SELECT record FROM workspace_contexts")
    record = json.loads(text)
    assert (record["choice"], record["anchor"]["markers"]) == ({"mode": "set", "feature": "billing"}, {"repo": "m1"})
    assert record["association"]["candidates"][0] == {"feature": "billing", "name": "tax"}
    record |= {"choice": ["set", "billing"], "anchor": [{"repo": "m1"}, record["anchor"]["place"]]}
    record["association"]["candidates"] = [["billing", "tax"], ["billing", "vat"]]
    registry.rows("UPDATE workspace_contexts SET record = ?", (json.dumps(record),))
    assert context.read() == chosen
    assert context.refresh().revision == chosen.revision


@pytest.mark.parametrize(("choice", "kept"), [(("auto",), None), (("set", "billing"), "billing")])
def test_a_new_branch_drops_the_node_and_keeps_only_a_chosen_feature(context, worktree, tws, choice, kept):
    assert context.choose(*choice).node == "tax"
    worktree.git("switch", "-qc", "other")
    unrefreshed, refreshed = context.read(), context.refresh()
    assert (unrefreshed.feature, unrefreshed.node) == (refreshed.feature, refreshed.node) == (kept, None)
    worktree.git("switch", "-q", "ana/tax")
    assert context.refresh().node == "tax"
    worktree.git("switch", "-q", "other")
    tws.does(STATUS, "exit 1")
    failed = context.refresh()
    assert (failed.state, failed.feature, failed.node) == ("degraded", kept, None)


def test_a_renamed_feature_is_not_followed(context, repo, worktree, tws):
    known = context.choose("set", "billing")
    tws.describe(repo.path, {"billing-2": [entry("tax", "ana/tax", worktree.path)]})
    found = context.refresh()
    assert (found.state, found.feature, found.node) == ("degraded", "billing", None)
    assert found.confirmed_at == known.confirmed_at


def test_a_damaged_record_is_replaced(context, registry):
    before = context.refresh()
    registry.rows("UPDATE workspace_contexts SET record = '[1'")
    found = context.refresh()
    assert found.node == "tax" and found.revision > before.revision


@pytest.fixture
def chosen(drive, repo, tws):
    """The main checkout's context, registered under a marker, with `search` chosen."""
    tws.describe(repo.path, {"search": []})
    tws.reports_that(REGISTRY, [registered(repo.path, MARKER)])
    return drive(repo.path).choose("set", "search")


def test_a_choice_follows_a_move_once_the_marker_proves_it(drive, repo, tws, chosen):
    moved = repo.path.rename(repo.path.with_name("moved"))
    tws.describe(moved, {"search": []})
    for no_proof in (
        registered(repo.path, MARKER, "missing"),
        registered(moved, MARKER, "mismatched"),
        registered(moved, None),
    ):
        tws.reports_that(REGISTRY, [no_proof])
        assert drive(moved).refresh().feature is None
    tws.reports_that(REGISTRY, [registered(moved, MARKER)])
    found = drive(moved).refresh()
    assert (found.state, found.feature, found.workspace) == ("confirmed", "search", str(moved))
    assert found.revision > chosen.revision


def test_a_move_does_not_undo_a_later_choice(drive, repo, tws, chosen):
    moved = repo.path.rename(repo.path.with_name("moved"))
    tws.describe(moved, {"search": []})
    drive(moved).choose("auto")
    tws.reports_that(REGISTRY, [registered(moved, MARKER)])
    assert drive(moved).refresh().feature is None


def test_a_copy_or_a_sibling_worktree_is_not_a_move(drive, repo, worktree, tws, chosen):
    assert drive(worktree.path).refresh().feature is None
    copy = shutil.copytree(repo.path, repo.path.with_name("copy"))
    tws.describe(copy, {"search": []})
    tws.reports_that(REGISTRY, [registered(repo.path, MARKER), registered(copy, MARKER)])
    assert drive(copy).refresh().feature is None
    assert drive(repo.path).read().feature == "search"


def test_another_workspace_at_the_same_path_inherits_no_choice(drive, repo, tws, chosen):
    tws.reports_that(REGISTRY, [])
    assert drive(repo.path).refresh().feature == "search"
    tws.reports_that(REGISTRY, [registered(repo.path, OTHER_MARKER)])
    assert drive(repo.path).refresh().feature is None


def test_a_worktree_follows_its_moved_metadata_root(drive, context, repo, tws):
    old_root, new_root = repo.path.with_name("work.tws"), repo.path.with_name("moved.tws")
    tws.reports_that(REGISTRY, [registered(old_root, MARKER, kind="external-workspace")])
    context.choose("clear")
    old_root.rename(new_root)
    tws.alter(STATUS, lambda report: report["workspace"].update(metadata_root=str(new_root)))
    tws.reports_that(REGISTRY, [registered(new_root, MARKER, kind="external-workspace")])
    assert drive(new_root / "billing/worktrees/tax").refresh().state == "cleared"
