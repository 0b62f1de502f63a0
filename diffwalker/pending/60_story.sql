
    CREATE TABLE story_entries (
        entry_id INTEGER PRIMARY KEY,
        entry_key TEXT NOT NULL UNIQUE,
        entry_kind TEXT NOT NULL,
        happened_at TEXT NOT NULL,
        text TEXT NOT NULL,
        agent TEXT,
        turn INTEGER REFERENCES turns,
        tool_call_id TEXT,
        ended_at TEXT,
        ok INTEGER,
        exit_code INTEGER,
        output TEXT NOT NULL DEFAULT '',
        is_test INTEGER NOT NULL DEFAULT 0,
        revision INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE agents (agent TEXT PRIMARY KEY, name TEXT NOT NULL) WITHOUT ROWID;
    ALTER TABLE watch_session ADD COLUMN reflog_bytes INTEGER;
    CREATE INDEX idx_story_entries_time ON story_entries(happened_at);
    CREATE INDEX idx_story_entries_turn ON story_entries(turn, entry_kind);
    CREATE INDEX idx_story_entries_call ON story_entries(tool_call_id);
    CREATE INDEX idx_story_entries_revision ON story_entries(revision);
    CREATE INDEX idx_story_entries_tests ON story_entries(ended_at) WHERE is_test;
    CREATE INDEX idx_story_entries_writes ON story_entries(happened_at) WHERE entry_kind = 'write';
    CREATE INDEX idx_file_changes_call ON file_changes(tool_call_id) WHERE tool_call_id IS NOT NULL;
