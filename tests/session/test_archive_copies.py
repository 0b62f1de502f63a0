"""An I/O error while an archive's databases are copied. SQLite keeps quiet about some, and calls others damage."""

import shutil
import subprocess
import sys
from itertools import count

from diffwalker.store.archive_checks import fault_in
from diffwalker.store.directory import Store
from tests.session.faults import IO_ERROR

# One process makes a copy in each folder that it is given, since starting one for each write would take a minute.
_COPIER = """
import sqlite3, sys
from pathlib import Path
from diffwalker.store.archive import snapshot_journal
from diffwalker.store.blobs import Blobs
from diffwalker.store.directory import Store, reporting_damage

store = Store(Path(sys.argv[1]))
for folder in sys.stdin:
    copy = Store(Path(folder.strip()))
    try:
        with reporting_damage(store):
            Blobs(store.blobs).copy_to(copy.blobs, snapshot_journal(store, copy.journal))
        print("copied", flush=True)
    except (OSError, sqlite3.Error):
        print("refused", flush=True)
"""


def test_a_copy_is_whole_or_refused_whichever_write_fails(repo, saboteur, tmp_path):
    writer = repo.watch()
    repo.edit("a.py", "kept\n")
    writer.terminate()
    writer.wait()
    command, outcomes = [sys.executable, "-c", _COPIER, repo.store.path], set()
    with subprocess.Popen(
        command, env=saboteur.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as copier:
        for at in count(1):
            copy = Store(tmp_path / "copy")
            copy.blobs.mkdir(parents=True)
            with saboteur.striking(copy.path, IO_ERROR, at) as plan:
                print(copy.path, file=copier.stdin, flush=True)
                outcome = copier.stdout.readline().strip()
            outcomes.add(outcome)
            assert outcome in ("copied", "refused"), f"At write {at}."
            for log in copy.path.rglob("*-wal"):  # An archive takes only the databases' own files.
                log.unlink()
            assert outcome == "refused" or fault_in(copy, copy.path, 1000) is None, f"At write {at}."
            shutil.rmtree(copy.path)
            if not plan.struck:
                break
    assert outcomes == {"copied", "refused"}
