"""A stand-in `tws` executable, and reports for it to print in the formats of TWS v1.2.14 and later."""

import json
import os
import shlex

from tests.support.waiting import wait_for

# It reads its answer before it waits at the gate, so a held call prints what was true when it started.
SCRIPT = """#!/bin/sh
cd {folder} || exit 1
answer=$(cat "answers/$*" 2>/dev/null) || answer='echo "unknown command or feature" >&2; exit 1'
echo "$*" >> calls
if [ "$1" = status ] && mv hold held 2>/dev/null; then
    echo $$ > held-pid
    while [ -e held ]; do sleep 0.02; done
fi
eval "$answer"
"""
STATUS = "status --json"
REGISTRY = "registry check --json"


def entry(name, branch, path=None, state="present", archived=False, repo=None, **materialization):
    """A stack entry: a worktree with a `path`, or a plain branch of a checkout-mode workspace without one."""
    return {
        "name": name,
        "git_branch": branch,
        "archived": archived,
        "repo": repo,
        "is_current_checkout": None if path else True,
        "materialization": {
            "kind": "worktree" if path else "ref",
            "state": state,
            "path": path and str(path),
            "checked_out_branch": branch if path else None,
            "dirty": False,
        }
        | materialization,
    }


def registered(path, marker, status="ok", kind="repo"):
    """A row of `tws registry check`."""
    row = {"id": "5d1c09be77a04f32", "path": str(path), "kind": kind, "git_identity": "a41f7c02d9e86b3510cc74e9"}
    return {"entry": row | ({"marker_id": marker} if marker else {}), "status": status}


class StandInTws:
    def __init__(self, folder):
        self.folder = folder
        (folder / "answers").mkdir(parents=True)
        (folder / "calls").touch()
        self.executable = folder / "tws"
        self.executable.write_text(SCRIPT.format(folder=shlex.quote(str(folder))))
        self.executable.chmod(0o755)
        self.reports = {}
        self.prints("--version", "tws version v1.2.18-rc.5\n")
        self.reports_that(REGISTRY, [])

    def does(self, command, script):
        draft = self.folder / "draft"
        draft.write_text(script)
        os.replace(draft, self.folder / "answers" / command)

    def prints(self, command, text):
        self.does(command, f"printf %s {shlex.quote(text)}")

    def reports_that(self, command, report):
        self.reports[command] = report
        self.prints(command, json.dumps(report, indent=2))

    def alter(self, command, change):
        """Let `change` edit a report in place."""
        change(self.reports[command])
        self.reports_that(command, self.reports[command])

    def describe(self, root, features, mode="external", branch="main"):
        """Report a workspace. `features` gives each feature's entries, or the state of a stack that has none."""
        metadata = f"{root}.tws" if mode == "external" else f"{root}/.tws"
        workspace = {"mode": mode, "stable_id": "e7c7ea0ba435fd31", "metadata_root": metadata}
        checkout = {"branch": branch, "detached": False, "dirty": False, "active_git_op": None}
        listed = []
        for name, entries in features.items():
            state, entries = (entries, []) if isinstance(entries, str) else ("ok", entries)
            named = [item | {"feature": name, "base": "main"} for item in entries]
            listed.append({"feature": name, "path": f"{metadata}/{name}", "stack_state": state, "entries": named})
            if state != "ok":
                self.does(f"stack status {name} --json", "echo 'cannot read stack.yaml' >&2; exit 1")
                continue
            places = {
                "repository": {"dir": str(root), "source": "worktree", "alternate": None},
                "external": {"worktrees_root": f"{metadata}/{name}/worktrees"} if mode == "external" else None,
                "checkout": checkout | {"path": str(root)} if mode == "checkout" else None,
            }
            based = [item | {"base": {"name": "main", "kind": "literal-ref", "ref": "main"}} for item in entries]
            stack = {"schema_version": 1, "workspace": workspace | places, "feature": name, "entries": based}
            self.reports_that(f"stack status {name} --json", json.loads(json.dumps(stack)))
        health = {"repo_root": str(root), "degraded": False, "degraded_reason": None}
        status = {"schema_version": 1, "workspace": workspace | health | checkout, "features": listed, "issues": []}
        self.reports_that(STATUS, status)

    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def hold_next_status(self):
        (self.folder / "hold").touch()

    def wait_until_held(self):
        """Returns the id of the held process."""
        file = self.folder / "held-pid"
        return int(wait_for(lambda: file.exists() and file.read_text().strip()))

    def release(self):
        for name in ("hold", "held"):
            (self.folder / name).unlink(missing_ok=True)
