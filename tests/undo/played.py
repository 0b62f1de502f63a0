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
from diffwalker.files.writing import Job
from diffwalker.git.committed import Committed
from diffwalker.history.selection import Selection
from diffwalker.history.timeline import _linked_by_renames
from diffwalker.model.changes import NOBODY, Batch, Change, same_state
from diffwalker.undo.apply import edit_of, transitions_of
from diffwalker.undo.guesses import Guesses
from diffwalker.undo.planner import Planner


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
        self.first_commit = None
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
        committed = Committed(self.root)
        return Planner(self.disk, self.bodies, committed, Guesses(self.bodies, committed, self.first_commit), 10**6)

    def steps(self, target, guessed=None):
        """The changes come in as many parts as can be, where a session would only split thousands."""
        changes = self.changes[target.starts_after :]
        linked = _linked_by_renames([(change.path, change.rename_from, change) for change in changes])
        parts = [changes] if target.path or target.has_lines else linked
        return self._look().undo(target, [part.copy for part in parts], guessed)

    def plan(self, target, guessed=None):
        return self.steps(target, guessed).steps

    def job(self, steps):
        job = Job(self.root, self.classifier, self.job_file, {})
        job.prepare([edit_of(step, self.bodies) for step in steps if not step.is_blocked], self.disk)
        return job

    def place_to_keep(self, name):
        return self.root.parent / f"kept-{name}"

    def apply(self, steps):
        job = self.job(steps)
        assert job.complete(self.place_to_keep) == ({}, {})
        job.forget()
        self.record()

    def undo(self, target, guessed=None):
        """Returns the reason for each file that was left alone."""
        steps = self.plan(target, guessed)
        self._undone = transitions_of(step for step in steps if not step.is_blocked), len(self.changes)
        self.apply(steps)
        return {step.path: step.reason for step in steps if step.is_blocked}

    def redo(self):
        steps = self._look().redo(*self._undone, self.changes)
        assert not [step.words for step in steps if step.is_blocked]
        self.apply(steps)
