"""The format of the built-in room, as migrations. To change a released format, append a script. Never edit one."""

ROOM = (
    """
    CREATE TABLE rooms (workspace TEXT PRIMARY KEY, session_id TEXT NOT NULL);
    CREATE TABLE members (
        workspace TEXT NOT NULL,
        agent_id TEXT NOT NULL,
        harness TEXT,
        harness_session TEXT,
        state TEXT NOT NULL,
        last_seen_at REAL NOT NULL,
        turn_id INTEGER,
        waiter INTEGER,
        PRIMARY KEY (workspace, agent_id)
    );
    CREATE TABLE turns (
        turn_id INTEGER PRIMARY KEY AUTOINCREMENT,
        workspace TEXT NOT NULL,
        agent_id TEXT NOT NULL,
        title TEXT NOT NULL,
        started_at REAL NOT NULL
    );
    CREATE TABLE tool_calls (
        row_id INTEGER PRIMARY KEY AUTOINCREMENT,
        workspace TEXT NOT NULL,
        agent_id TEXT NOT NULL,
        call_id TEXT NOT NULL,
        pairing TEXT NOT NULL,
        turn_id INTEGER,
        kind TEXT NOT NULL,
        paths TEXT NOT NULL,
        started_at REAL,
        ended_at REAL,
        updated_at REAL NOT NULL,
        asking INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE notes (
        note_id TEXT PRIMARY KEY,
        workspace TEXT NOT NULL,
        session_id TEXT NOT NULL,
        recipient TEXT,
        pinned INTEGER NOT NULL,
        message TEXT NOT NULL,
        fields TEXT NOT NULL,
        created_at REAL NOT NULL,
        claimed_by INTEGER,
        claimed_at REAL,
        shown INTEGER NOT NULL DEFAULT 0,
        nudged INTEGER NOT NULL DEFAULT 0,
        read_by TEXT,
        read_at REAL
    );
    CREATE TABLE notes_elsewhere (note_id TEXT PRIMARY KEY, workspace TEXT NOT NULL, recipient TEXT);
    CREATE TABLE replies (
        reply_id INTEGER PRIMARY KEY AUTOINCREMENT,
        workspace TEXT NOT NULL,
        note_id TEXT NOT NULL,
        author TEXT NOT NULL,
        body TEXT NOT NULL,
        created_at REAL NOT NULL
    );
    CREATE INDEX idx_tool_calls_recent ON tool_calls(workspace, updated_at);
    CREATE INDEX idx_tool_calls_open ON tool_calls(workspace, agent_id) WHERE ended_at IS NULL;
    CREATE INDEX idx_notes_unread ON notes(workspace) WHERE read_at IS NULL;
    """,
)
