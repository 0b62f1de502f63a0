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
    # Format 2: an agent's details, a command's text, pauses, and folders that nothing records.
    # A room of format 1 may have the first three tables already.
    """
    CREATE TABLE IF NOT EXISTS reports (
        report_id INTEGER PRIMARY KEY AUTOINCREMENT,
        workspace TEXT NOT NULL,
        session_id TEXT,
        agent_id TEXT NOT NULL,
        turn_id INTEGER,
        kind TEXT NOT NULL,
        reported_at REAL NOT NULL,
        fields TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS without_prompts (workspace TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS member_details (
        workspace, agent_id, state, state_since, waiting_for, process, hook_file, pane, tmux_socket, command_word
    );
    ALTER TABLE members ADD COLUMN state_since REAL NOT NULL DEFAULT 0;
    ALTER TABLE members ADD COLUMN waiting_for TEXT;
    ALTER TABLE members ADD COLUMN process TEXT;
    ALTER TABLE members ADD COLUMN hook_file TEXT;
    ALTER TABLE members ADD COLUMN pane TEXT;
    ALTER TABLE members ADD COLUMN tmux_socket TEXT;
    ALTER TABLE members ADD COLUMN command_word TEXT;
    UPDATE members SET (waiting_for, process, hook_file, pane, tmux_socket, command_word) = (
        SELECT waiting_for, process, hook_file, pane, tmux_socket, command_word FROM member_details d
        WHERE d.workspace = members.workspace AND d.agent_id = members.agent_id
    ), state_since = coalesce((
        SELECT state_since FROM member_details d
        WHERE d.workspace = members.workspace AND d.agent_id = members.agent_id AND d.state = members.state
    ), last_seen_at);
    DROP TABLE member_details;
    ALTER TABLE tool_calls ADD COLUMN command TEXT NOT NULL DEFAULT '';
    ALTER TABLE tool_calls ADD COLUMN folder TEXT NOT NULL DEFAULT '';
    ALTER TABLE tool_calls ADD COLUMN unconfirmed INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE held_prompts (agent_id TEXT PRIMARY KEY, prompt TEXT NOT NULL, prompted_at REAL NOT NULL);
    CREATE TABLE pauses (
        workspace TEXT NOT NULL,
        agent_id TEXT NOT NULL,
        reason TEXT NOT NULL,
        paused_at REAL NOT NULL,
        held_at REAL,
        PRIMARY KEY (workspace, agent_id)
    );
    CREATE TABLE unrecorded (
        folder TEXT PRIMARY KEY,
        harness TEXT NOT NULL,
        seen_at REAL NOT NULL,
        failure TEXT NOT NULL DEFAULT '',
        failed_at REAL NOT NULL DEFAULT 0
    );
    """,
)
