"""A strict stand-in for Talking Stick's `tt`, as release 0.3.0 or 0.42.0: stick_program.py VERSION CONTROL ARGUMENTS.

It logs each call in the CONTROL folder. A file there named `hold-STEP` stops it at that step, such as `after-join`,
until the file is removed, and one named `fail-STEP` makes it fail there.
"""

import json
import os
import sqlite3
import sys
import time

BOOLEAN_FLAGS = ("json", "text", "stdin", "room", "interrupt", "version")
HARNESS_MARKERS = ("CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE", "TT_HARNESS_AGENT_ID")


class Refusal(Exception):
    """With no code, it is a usage error."""

    def __init__(self, message, code=None):
        self.message, self.code = message, code


def stamp(ago=0.0):
    moment = time.time() - ago
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment)) + f".{int(moment % 1 * 1000):03}Z"


def new_id():
    digits = os.urandom(16).hex()
    return "-".join(digits[start:end] for start, end in ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32)))


def parse(arguments, modern):
    """In the old release every flag swallows the plain word after it."""
    words, flags, rest = [], {}, list(arguments)
    while rest:
        word = rest.pop(0)
        if not word.startswith("--"):
            words.append(word)
        elif rest and not rest[0].startswith("--") and not (modern and word[2:] in BOOLEAN_FLAGS):
            flags[word[2:]] = rest.pop(0)
        else:
            flags[word[2:]] = True
    return words, flags


def add_event(database, room_id, kind, sender, recipient=None, payload=None, ago=0.0):
    return database.execute(
        """INSERT INTO room_events (event_id, room_id, turn_id, event_type, from_agent_id, to_agent_id, created_at,
           payload_json) SELECT ?, room_id, turn_id, ?, ?, ?, ?, ? FROM path_rooms WHERE room_id = ?""",
        (new_id(), kind, sender, recipient, stamp(ago), payload and json.dumps(payload), room_id),
    ).lastrowid


def add_room(database, path):
    room_id = new_id()
    database.execute(
        "INSERT INTO path_rooms (room_id, canonical_path, turn_id, state, updated_at) VALUES (?, ?, 0, 'idle', ?)",
        (room_id, str(path), stamp()),
    )
    return room_id


def add_member(database, room_id, agent_id, ago=0.0, **columns):
    row = {"room_id": room_id, "agent_id": agent_id, "ordinal": time.time_ns(), "joined_at": stamp(ago)}
    row |= {"last_seen_at": stamp(ago), "status": "active", "session_kind": "harness_cli"} | columns
    values = ", ".join(f":{name}" for name in row)
    database.execute(f"INSERT OR REPLACE INTO room_members ({', '.join(row)}) VALUES ({values})", row)


class Program:
    def __init__(self, modern, database, flags):
        self.modern, self.database, self.flags = modern, database, flags
        marked = any(name in os.environ for name in HARNESS_MARKERS)
        self.me = flags.get("agent") or ("claude:00000000" if marked else f"human:{os.environ['USER']}")

    def join(self, folder="."):
        existing = self._room(folder)
        room_id = existing or add_room(self.database, os.path.realpath(folder))
        add_member(self.database, room_id, self.me, session_kind="human_cli")
        if self.modern:
            add_event(self.database, room_id, "join", self.me)
        return {"agent_id": self.me, "room_id": room_id, "joined_existing_room": bool(existing)}

    def leave(self, folder="."):
        room_id = self._room_as_member(folder)
        self.database.execute("DELETE FROM room_members WHERE room_id = ? AND agent_id = ?", (room_id, self.me))
        if not self._anybody_active(room_id):
            self.database.execute("DELETE FROM path_rooms WHERE room_id = ?", (room_id,))
            return {"status": "room_deleted", "room_id": room_id}
        if self.modern:
            add_event(self.database, room_id, "leave", self.me)
        return {"status": "left", "room_id": room_id}

    def msg(self, _send, recipient, *words):
        room_id = self._room_as_member(self.flags.get("path", "."))
        recipient = None if recipient == "room" or "room" in self.flags else recipient
        return self._message(room_id, recipient, self._body(words), {})

    def notes(self, _add, *words):
        room_id, body, note_id = self._room_as_member(self.flags.get("path", ".")), self._body(words).strip(), new_id()
        if len(body.encode()) > 16384:
            raise Refusal("The note is too large.", "body_too_large")
        self.database.execute(
            "INSERT INTO notes VALUES (?, ?, NULL, ?, ?, ?, NULL, NULL)", (note_id, room_id, self.me, body, stamp())
        )
        return {"note_id": note_id, "room_id": room_id}

    def room(self, _ask, room_id, *words):
        if not self.modern:
            raise Refusal("Unknown command: room")
        if not self._one("SELECT 1 FROM path_rooms WHERE room_id = ?", room_id):
            raise Refusal("No such room.", "room_not_found")
        body, key, recipient = self._body(words), self.flags.get("request-key"), self.flags["to"]
        earlier = self._one(
            """SELECT e.room_id, to_agent_id, payload_json, e.event_seq FROM visitor_requests
               JOIN room_events e USING (event_seq) WHERE requester_agent_id = ? AND request_key = ?""",
            self.me,
            key,
        )
        if earlier and (earlier[0], earlier[1], json.loads(earlier[2])["body"]) != (room_id, recipient, body):
            raise Refusal("That key was used for another request.", "request_key_conflict")
        if earlier:
            return {"event_seq": earlier[3], "deduplicated": True}
        if key is not None and len(key) > 200:
            raise Refusal("The request key is too long.")
        if recipient.startswith("human:"):
            raise Refusal(f"No agent {recipient}.", "unknown_recipient")
        request_id = new_id()
        sent = self._message(room_id, recipient, body, {"request_id": request_id})
        self.database.execute(
            "INSERT INTO visitor_requests VALUES (?, ?, ?, ?, ?)",
            (request_id, room_id, self.me, key, sent["event_seq"]),
        )
        return sent | {"request_id": request_id, "deduplicated": False}

    def _message(self, room_id, recipient, body, extra):
        if len(body.encode()) > 4096:
            raise Refusal("The message is too large.", "message_too_large")
        if recipient and not self._is_member(room_id, recipient):
            raise Refusal(f"No member {recipient}.", "unknown_recipient")
        payload = {"body": body, "delivery_hint": "normal"} | extra
        sent = {"event_seq": add_event(self.database, room_id, "message_sent", self.me, recipient, payload)}
        if self.modern and recipient:
            listens = self._one("SELECT 1 FROM room_members WHERE agent_id = ? AND wait_intent IS NOT NULL", recipient)
            sent["delivery_status"] = "receiver" if listens else "unreachable"
        return sent

    def _body(self, words):
        body = " ".join(words) or (sys.stdin.buffer.read().decode() if self.flags.get("stdin") is True else "")
        if not body.strip():
            raise Refusal("The body is empty.", "invalid_body")
        return body

    def _room(self, folder):
        if self.modern and (pin := self.flags.get("in") or os.environ.get("TT_ROOM")):
            if not self._one("SELECT 1 FROM path_rooms WHERE room_id = ?", pin):
                raise Refusal("No such room.", "room_not_found")
            return pin
        path = os.path.realpath(folder)
        while not (found := self._one("SELECT room_id FROM path_rooms WHERE canonical_path = ?", path)):
            if path == "/" or os.path.exists(f"{path}/.git"):
                return None
            path = os.path.dirname(path)
        return found[0]

    def _room_as_member(self, folder):
        if (room_id := self._room(folder)) is None:
            raise Refusal("No room for this path.")
        if not self._is_member(room_id, self.me):
            raise Refusal("Join the room first.", "unknown_member")
        return room_id

    def _is_member(self, room_id, agent_id):
        return self._one("SELECT 1 FROM room_members WHERE room_id = ? AND agent_id = ?", room_id, agent_id)

    def _anybody_active(self, room_id):
        query = "SELECT pid FROM room_members WHERE room_id = ? AND last_seen_at > ?"
        for (pid,) in self.database.execute(query, (room_id, stamp(4 * 3600))).fetchall():
            try:
                os.kill(pid or os.getpid(), 0)
            except ProcessLookupError:
                continue
            return True
        return False

    def _one(self, query, *parameters):
        return next(iter(self.database.execute(query, parameters).fetchall()), None)


def step(control, name):
    hold = f"{control}/hold-{name}"
    if os.path.exists(hold):
        os.symlink(str(os.getpid()), f"{control}/reached-{name}-{os.getpid()}")
        while os.path.exists(hold):
            time.sleep(0.01)
    if os.path.exists(f"{control}/fail-{name}"):
        raise Refusal("database is locked")


def answer(version, control, arguments):
    modern = version != "0.3.0"
    words, flags = parse(arguments, modern)
    name = "version" if "version" in flags else (words or ["help"])[0]
    with open(f"{control}/calls", "a") as log:
        log.write(json.dumps({"command": name, "arguments": arguments, "environment": dict(os.environ)}) + "\n")
    step(control, f"before-{name}")
    if name == "version" and modern:
        return {"version": version}
    if name not in ("join", "leave", "msg", "notes", "room") or (not modern and arguments[0] != name):
        raise Refusal(f"Unknown command: {arguments[0]}")
    path = os.path.join(os.environ["TALKING_STICK_DATA_DIR"], "rooms.sqlite")
    database = sqlite3.connect(path, timeout=30, isolation_level=None)
    database.executescript("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; BEGIN IMMEDIATE")
    result = getattr(Program(modern, database, flags), name)(*words[1:])
    database.commit()
    step(control, f"after-{name}")
    return result if "json" in flags else "Done."


def main(version, control, *arguments):
    try:
        print(json.dumps(answer(version, control, arguments), indent=2))
    except Refusal as refusal:
        code = refusal.code or (None if version == "0.3.0" else "cli_error")
        report = json.dumps({"error": code, "message": refusal.message}, indent=2) if code else refusal.message
        sys.exit(f"Refreshed 1 instruction file.\n{report}")


if __name__ == "__main__":
    main(*sys.argv[1:])
