"""A real folder whose changes are recorded on demand, so that plans can be made and written with no writer."""

import os
import stat
import subprocess

from diffwalker.base.settings import Settings
from diffwalker.content.bodies import Bodies
from diffwalker.content.measure import exact_moves
from diffwalker.files.classify import Classifier
from diffwalker.files.reading import FileReader
from diffwalker.files.survey import Survey
from diffwalker.files.writing import FileEdit, Job
from diffwalker.history.selection import Selection
from diffwalker.model.changes import NOBODY, Batch, Change, same_state
from diffwalker.undo.plan import needs_body, redo_steps, undo_steps
from diffwalker.undo.record import transitions_of


def files_in(root):
    """Every file and link, with its content and whether it is executable. An empty folder is there too."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        if not folders and not files and folder != str(root):
            found[os.path.relpath(folder, root)] = "empty folder"
        for full in (os.path.join(folder, name) for name in folders + files):
            mode = os.lstat(full).st_mode
            if stat.S_ISLNK(mode):
                found[os.path.relpath(full, root)] = os.readlink(full)
            elif stat.S_ISREG(mode):
                with open(full, "rb") as file:
                    found[os.path.relpath(full, root)] = file.read(), bool(mode & stat.S_IXUSR)
    return found


class Played:
    def __init__(self, folder, **files):
        self.root = folder / "work"
        self.root.mkdir(parents=True)
        self.job_file = folder / "job"
        self.classifier = Classifier(Settings())
        self.stored, self.heads, self.changes = {}, {}, []
        for name, content in files.items():
            self.put(name, content)
        self.record()
        self.changes = []

    def put(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def write(self, name, content, by=NOBODY):
        self.put(name, content)
        return self.record(by)

    def shell(self, script, by=NOBODY):
        subprocess.run(["sh", "-ec", script], cwd=self.root, check=True)
        return self.record(by)

    def text(self, name):
        return (self.root / name).read_text()

    def files(self):
        return files_in(self.root)

    def record(self, by=NOBODY):
        """Journal what differs as one batch, and return a target for it."""
        reader, old, new = FileReader(str(self.root), self.classifier), self.heads, {}
        for path in self.files():
            snapshot, body = reader.read(path)
            if snapshot.version:
                new[path], self.stored[snapshot.version.sha256] = snapshot.version, body
        moves = exact_moves(*({p: v for p, v in a.items() if p not in b} for a, b in ((old, new), (new, old))))
        first = len(self.changes) + 1
        for path in sorted({*old, *new} - set(moves.values())):
            before, after = old.get(moves.get(path, path)), new.get(path)
            if path in moves or not same_state(before, after):
                kind = "renamed" if path in moves else "deleted" if not after else "modified" if before else "added"
                row = (len(self.changes) + 1, Batch(first, 0, 0, "fs_watch"), path, kind, "source", before, after, by)
                self.changes.append(Change(*row, rename_from=moves.get(path)))
        self.heads = new
        return Selection.of_changes(range(first, len(self.changes) + 1))

    def _look(self):
        self.disk = Survey(self.root, self.classifier)
        self.bodies = Bodies(lambda version: self.stored[version.sha256] if version else b"")
        return self.disk, self.bodies

    def plan(self, target):
        return undo_steps(target, self.changes[target.starts_after :], *self._look())

    def job(self, steps):
        edits = [
            FileEdit(
                (step.source or step.path) if step.present else None,
                step.path,
                step.result,
                self.bodies.read(step.result) if step.result and needs_body(step.present, step.result) else None,
            )
            for step in steps
            if not step.is_blocked
        ]
        job = Job(self.root, self.classifier, self.job_file, {})
        job.prepare(edits, self.disk)
        return job

    def apply(self, steps):
        job = self.job(steps)
        assert job.complete() == {}
        job.forget()
        self.record()

    def undo(self, target):
        """Returns the reason for each file that was left alone."""
        steps = self.plan(target)
        self._undone = transitions_of(step for step in steps if not step.is_blocked), len(self.changes)
        self.apply(steps)
        return {step.path: step.reason for step in steps if step.is_blocked}

    def redo(self):
        steps = redo_steps(*self._undone, self.changes, *self._look())
        assert not [step.words for step in steps if step.is_blocked]
        self.apply(steps)
