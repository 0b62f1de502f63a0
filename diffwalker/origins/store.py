"""The line history of a repository on disk: one database that all its worktrees share, outside their sessions."""

import json
import os
import sqlite3
import time
import zlib
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from diffwalker.base.database import Transaction, connect, restored, scrub, storable
from diffwalker.base.paths import private_dir, watch_path
from diffwalker.git.checkout import Checkout
from diffwalker.model.changes import AttributionKind
from diffwalker.origins.texts import Lines, Text, authors_of
from diffwalker.store.directory import workspace_key

# The format is the number of scripts that have run. To change a released format, append a script.
SCHEMA = (
    """
    CREATE TABLE sessions (
        session TEXT PRIMARY KEY,
        seq INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        marks_revision INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE prompts (
        session TEXT NOT NULL,
        turn INTEGER NOT NULL,
        title TEXT NOT NULL,
        prompt TEXT NOT NULL,
        PRIMARY KEY (session, turn)
    );
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        session TEXT NOT NULL,
        seq INTEGER NOT NULL,
        path TEXT NOT NULL,
        at REAL NOT NULL,
        kind TEXT NOT NULL,
        agent TEXT,
        turn INTEGER,
        added INTEGER NOT NULL,
        removed INTEGER NOT NULL,
        UNIQUE (session, seq)
    );
    CREATE TABLE texts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        path TEXT NOT NULL,
        workspace TEXT,
        at REAL NOT NULL,
        hashes BLOB NOT NULL,
        authors BLOB NOT NULL,
        whole INTEGER NOT NULL
    );
    CREATE TABLE samples (
        hash INTEGER NOT NULL,
        text INTEGER NOT NULL REFERENCES texts ON DELETE CASCADE,
        PRIMARY KEY (text, hash)
    ) WITHOUT ROWID;
    CREATE TABLE reviewed (path TEXT NOT NULL, name TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (path, name))
        WITHOUT ROWID;
    CREATE TABLE threads (id TEXT PRIMARY KEY, checkout TEXT NOT NULL, path TEXT NOT NULL, record TEXT NOT NULL);
    CREATE INDEX idx_changes_turn ON changes(session, turn);
    CREATE INDEX idx_texts_path ON texts(path);
    CREATE INDEX idx_samples_hash ON samples(hash);
    """,
)

_MOST_WORKSPACES = 8  # Of one file, the latest text is kept whole for so many.
_TABLES = ("prompts", "changes", "texts", "reviewed", "threads")


class Progress(NamedTuple):
    """How much of a session the line history has: its changes, their revisions, and its marks."""

    seq: int = 0
    revision: int = 0
    marks_revision: int = -1


class KeptChange(NamedTuple):
    """A change of some session, with its turn's prompt."""

    session: str
    seq: int
    path: str
    at: float
    kind: AttributionKind
    agent: str | None
    turn: int | None
    added: int
    removed: int
    title: str = ""
    prompt: str = ""


class KeptThread(NamedTuple):
    """An open thread, as the JSON `record` of `origins.threads`, and the checkout that it was last seen in."""

    id: str
    checkout: str
    path: str
    record: str


class OriginStore:
    """A repository's line history. Blocking. It holds no connection, so any thread or process may use it."""

    def __init__(self, file: Path) -> None:
        self.file = file

    @classmethod
    def of(cls, workspace: Path) -> Self:
        """The one for a workspace's repository. Outside git, a workspace has its own."""
        checkout = Checkout.at(workspace)
        return cls(Path(watch_path("origins", f"{workspace_key(checkout.common_dir if checkout else workspace)}.db")))

    @contextmanager
    def reading(self) -> Iterator["Tables"]:
        """Call it only if the `file` exists."""
        with closing(connect(str(self.file), SCHEMA)) as database:
            yield Tables(database)

    @contextmanager
    def writing(self) -> Iterator["Tables"]:
        """One transaction."""
        private_dir("origins")
        with closing(connect(str(self.file), SCHEMA)) as database, Transaction(database):
            yield Tables(database)

    def paths(self) -> set[str]:
        """Every file of which anything is kept."""
        if not self.file.exists():
            return set()
        with self.reading() as tables:
            return tables.paths()

    def forget(self, paths: Collection[str], unquoted: Callable[[str], str]) -> None:
        """Erase what is kept of some files' content. `unquoted` takes that out of a thread's record."""
        self._erase(lambda tables: tables.forget(paths, unquoted))

    def forget_prompts(self) -> None:
        self._erase(lambda tables: tables.forget_prompts())

    def erase(self) -> bool:
        """Erase it all. Returns whether there was anything."""
        return self._erase(lambda tables: tables.forget_all())

    def _erase(self, delete: Callable[["Tables"], object]) -> bool:
        if not self.file.exists():
            return False
        with closing(connect(str(self.file), SCHEMA)) as database:
            with Transaction(database):
                before = database.total_changes
                delete(Tables(database))
            if has_deleted := database.total_changes > before:
                scrub(database)
            return has_deleted


class Tables:
    """The queries of a line history, on one connection."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def progress(self, session: str) -> Progress | None:
        """None for a session that it has never seen."""
        rows = self._rows("SELECT seq, revision, marks_revision FROM sessions WHERE session = ?", session)
        return Progress(*rows[0]) if rows else None

    def set_progress(self, session: str, progress: Progress) -> None:
        self._rows("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)", session, *progress)

    # Changes and prompts

    def add_change(self, change: KeptChange) -> None:
        """Add a change, or correct it."""
        self._rows(
            """INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (session, seq) DO UPDATE SET
               kind = excluded.kind, agent = excluded.agent, turn = excluded.turn, added = excluded.added,
               removed = excluded.removed""",
            *change[:9],
        )

    def numbers(self, session: str, seqs: Collection[int]) -> dict[int, int]:
        """The numbers by which texts name those of a session's changes that are kept."""
        query = "SELECT seq, id FROM changes WHERE session = ? AND seq IN (SELECT value FROM json_each(?))"
        return dict(self._rows(query, session, json.dumps(list(seqs))))

    def set_prompt(self, session: str, turn: int, title: str, prompt: str) -> None:
        self._rows("INSERT OR REPLACE INTO prompts VALUES (?, ?, ?, ?)", session, turn, title, prompt)

    def changes(self, numbers: Collection[int]) -> dict[int, KeptChange]:
        return self._changes("id IN (SELECT value FROM json_each(?))", json.dumps(list(numbers)))

    def changes_for(self, is_sought: Callable[[str], bool]) -> list[KeptChange]:
        """The changes of the prompts that pass a test, oldest first."""
        prompts = self._rows("SELECT session, turn, prompt FROM prompts")
        turns = [(session, turn) for session, turn, prompt in prompts if is_sought(prompt)]
        found = (each for turn in turns for each in self._changes("session = ? AND turn = ?", *turn).values())
        return sorted(found, key=lambda change: change.at)

    def _changes(self, condition: str, *parameters: object) -> dict[int, KeptChange]:
        query = f"""SELECT changes.*, coalesce(title, ''), coalesce(prompt, '')
                    FROM changes LEFT JOIN prompts USING (session, turn) WHERE {condition}"""
        return {number: KeptChange(*rest) for number, *rest in self._rows(query, *parameters)}

    # Texts

    def has_texts(self, path: str) -> bool:
        return bool(self._rows("SELECT 1 FROM texts WHERE path = ? LIMIT 1", path))

    def authors(self, workspace: Path, path: str, lines: Lines, wanted: Collection[int]) -> dict[int, int]:
        """By index, the number of the change that wrote each of the wanted lines that is recognised."""
        names = [path]
        if not wanted:
            return {}
        if not self._rows("SELECT 1 FROM texts WHERE path = ? AND workspace = ?", path, str(workspace)):
            names += self._former_names(workspace, lines)
        of_file = f"path IN ({', '.join('?' * len(names))})"
        latest = self._texts(f"{of_file} AND workspace NOT NULL", *names).values()
        return authors_of(
            lines, wanted, list(latest), lambda: self._texts(f"{of_file} AND workspace IS NULL", *names).values()
        )

    def _former_names(self, workspace: Path, lines: Lines) -> list[str]:
        """The files that were much like this one, and that the workspace does not have."""
        sampled = self._rows(
            """SELECT DISTINCT id, path FROM samples JOIN texts ON id = text
               WHERE hash IN (SELECT value FROM json_each(?))""",
            json.dumps(list(lines.telling)),
        )
        gone = {number: path for number, path in sampled if not os.path.lexists(workspace / path)}
        return sorted({path for number, path in gone.items() if self._texts("id = ?", number)[number].resembles(lines)})

    def set_text(self, workspace: Path, path: str, lines: Lines, authors: Sequence[int]) -> None:
        """Keep a file as a workspace now has it. Of the text that it replaces, only the lines that it lacks stay."""
        text, now = Text(lines.hashes, authors), time.time()
        others = self._rows(
            "SELECT id, workspace FROM texts WHERE path = ? AND workspace NOT NULL ORDER BY id DESC", path
        )
        elsewhere = [number for number, its in others if its != str(workspace)]
        for number in {number for number, _ in others}.difference(elsewhere[: _MOST_WORKSPACES - 1]):
            lost = self._texts("id = ?", number)[number].lost_in(text)
            self._rows("DELETE FROM texts WHERE id = ?", number)
            if lost:
                self._add_text(path, None, now, lost)
        if any(authors) or self.has_texts(path):
            number = self._add_text(path, str(workspace), now, text)
            self._database.executemany("INSERT INTO samples VALUES (?, ?)", [(each, number) for each in lines.samples])

    def _add_text(self, path: str, workspace: str | None, at: float, text: Text) -> int:
        row = storable(path), workspace and storable(workspace), at, array("q", text.hashes).tobytes()
        authors = zlib.compress(array("q", text.authors).tobytes(), 1)
        added = self._database.execute("INSERT INTO texts VALUES (NULL, ?, ?, ?, ?, ?, ?)", (*row, authors, text.whole))
        return added.lastrowid or 0

    def _texts(self, condition: str, *parameters: object) -> dict[int, Text]:
        """By id, newest first."""
        rows = self._database.execute(
            f"SELECT id, hashes, authors, whole FROM texts WHERE {condition} ORDER BY id DESC", _stored(parameters)
        )
        return {
            number: Text(array("q", hashes), array("q", zlib.decompress(authors)), bool(whole))
            for number, hashes, authors, whole in rows
        }

    # What was reviewed, and open threads

    def reviewed(self, path: str) -> set[str]:
        return {name for (name,) in self._rows("SELECT name FROM reviewed WHERE path = ?", path)}

    def set_reviewed(self, names: Mapping[str, Mapping[str, bool]]) -> None:
        """`names` has, for each path, whether the diff or the edit of each name is reviewed."""
        for path, of_file in names.items():
            for name, is_reviewed in of_file.items():
                if is_reviewed:
                    self._rows("INSERT OR REPLACE INTO reviewed VALUES (?, ?, ?)", path, name, time.time())
                else:
                    self._rows("DELETE FROM reviewed WHERE path = ? AND name = ?", path, name)

    def threads(self) -> list[KeptThread]:
        return [KeptThread(*row) for row in self._rows("SELECT * FROM threads ORDER BY rowid")]

    def set_thread(self, thread: KeptThread) -> None:
        self._rows("INSERT OR REPLACE INTO threads VALUES (?, ?, ?, ?)", *thread)

    def remove_thread(self, thread_id: str) -> None:
        self._rows("DELETE FROM threads WHERE id = ?", thread_id)

    # Erasing

    def expiring(self, before: float) -> list[str]:
        """The files whose lost lines, or whose text in a workspace that no longer has them, are older than a time."""
        return sorted({path for _, path in self._expiring(before)})

    def expire(self, before: float, now: float) -> None:
        """Drop those texts, and the marks and changes of that age but for the changes whose lines still stand."""
        self._database.executemany(
            "DELETE FROM texts WHERE id = ?", [(number,) for number, _ in self._expiring(before)]
        )
        # A text ages from when its file was last there, or one look at another branch would drop an old file's.
        for number, path, workspace in self._rows("SELECT id, path, workspace FROM texts WHERE workspace NOT NULL"):
            if os.path.lexists(f"{workspace}/{path}"):
                self._rows("UPDATE texts SET at = ? WHERE id = ?", now, number)
        self._rows("DELETE FROM reviewed WHERE at < ?", before)
        old = {number for (number,) in self._rows("SELECT id FROM changes WHERE at < ?", before)}
        for (authors,) in self._database.execute("SELECT authors FROM texts") if old else ():
            old.difference_update(array("q", zlib.decompress(authors)))
        self._rows("DELETE FROM changes WHERE id IN (SELECT value FROM json_each(?))", json.dumps(list(old)))
        self._drop_unused_prompts()

    def _expiring(self, before: float) -> list[tuple[int, str]]:
        rows = self._rows("SELECT id, path, workspace FROM texts WHERE at < ?", before)
        return [(number, path) for number, path, its in rows if its is None or not os.path.lexists(f"{its}/{path}")]

    def paths(self) -> set[str]:
        query = " UNION ".join(f"SELECT path FROM {table}" for table in _TABLES if table != "prompts")
        return {path for (path,) in self._rows(query)}

    def forget(self, paths: Collection[str], unquoted: Callable[[str], str]) -> None:
        for table in ("changes", "texts", "reviewed"):
            self._database.executemany(f"DELETE FROM {table} WHERE path = ?", [(storable(path),) for path in paths])
        self._drop_unused_prompts()
        threads = self.threads()
        # The notes of a review share messages, so any thread may quote the file.
        for thread in threads if any(thread.path in paths for thread in threads) else ():
            self.set_thread(thread._replace(record=unquoted(thread.record)))

    def forget_prompts(self) -> None:
        self._rows("DELETE FROM prompts WHERE TRUE")

    def forget_all(self) -> None:
        """How far each session was read stays, or a recorder that is running would read its session again."""
        for table in _TABLES:
            self._rows(f"DELETE FROM {table} WHERE TRUE")

    def _drop_unused_prompts(self) -> None:
        self._rows(
            """DELETE FROM prompts WHERE NOT EXISTS
               (SELECT 1 FROM changes WHERE session = prompts.session AND turn = prompts.turn)"""
        )

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        rows = self._database.execute(query, _stored(parameters))
        return [tuple(restored(value) if isinstance(value, bytes) else value for value in row) for row in rows]


def _stored(values: Iterable[object]) -> list[object]:
    return [storable(value) if isinstance(value, str) else value for value in values]
