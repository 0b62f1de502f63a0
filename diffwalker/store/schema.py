"""The formats of the journal and archives, with their migrations.

A database's format is its `user_version`: the number of scripts below that have run on it. To change a released
format, append a script. Never edit one.
"""

ARCHIVE_VERSION = 2

# Whatever alters a row of `file_changes` gives it this, so that open panes read it again.
NEXT_CHANGE_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM file_changes WHERE revision IS NOT NULL)"

JOURNAL: tuple[str, ...] = (
    """
    CREATE TABLE watch_session (
        singleton INTEGER PRIMARY KEY CHECK (singleton = 1),
        session_id TEXT NOT NULL,
        canonical_path TEXT NOT NULL,
        room_id TEXT NOT NULL,
        started_at TEXT NOT NULL,
        schema_version INTEGER NOT NULL,
        reset_mode TEXT NOT NULL,
        baseline_event_seq INTEGER,
        baseline_git_head TEXT,
        baseline_at TEXT,
        baseline_files INTEGER,
        files INTEGER NOT NULL DEFAULT 0,
        skipped INTEGER NOT NULL DEFAULT 0,
        blob_bytes INTEGER NOT NULL DEFAULT 0,
        changes INTEGER NOT NULL DEFAULT 0,
        observed_until TEXT,
        observed_room TEXT
    );
    CREATE TABLE file_versions (
        version_id TEXT PRIMARY KEY,
        sha256 TEXT NOT NULL,
        size_bytes INTEGER NOT NULL,
        blob_path TEXT,
        first_seen_at TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE path_heads (
        path TEXT PRIMARY KEY,
        version_id TEXT REFERENCES file_versions,
        class TEXT,
        exists_now INTEGER NOT NULL,
        updated_at TEXT NOT NULL,
        mode INTEGER,
        body TEXT,
        stamp INTEGER,
        ignored INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;
    CREATE TABLE baseline_files (
        path TEXT PRIMARY KEY,
        version_id TEXT REFERENCES file_versions,
        class TEXT NOT NULL,
        mode INTEGER,
        body TEXT
    ) WITHOUT ROWID;
    CREATE TABLE change_batches (
        batch_id INTEGER PRIMARY KEY AUTOINCREMENT,
        opened_at TEXT NOT NULL,
        closed_at TEXT NOT NULL,
        attributed_to TEXT,
        attribution_kind TEXT NOT NULL,
        room_event_seq_lo INTEGER,
        room_event_seq_hi INTEGER,
        source TEXT NOT NULL DEFAULT 'fs_watch',
        room_id TEXT,
        turn_id INTEGER,
        head_move TEXT
    );
    CREATE TABLE turns (
        turn INTEGER PRIMARY KEY,
        turn_key TEXT NOT NULL UNIQUE,
        agent TEXT,
        title TEXT NOT NULL
    );
    CREATE TABLE file_changes (
        change_seq INTEGER PRIMARY KEY AUTOINCREMENT,
        batch_id INTEGER NOT NULL REFERENCES change_batches,
        path TEXT NOT NULL,
        rename_from TEXT,
        class TEXT NOT NULL,
        visible INTEGER NOT NULL DEFAULT 1,
        before_version_id TEXT REFERENCES file_versions,
        after_version_id TEXT REFERENCES file_versions,
        observed_at TEXT NOT NULL,
        tool_call_id TEXT,
        harness_event_id TEXT,
        kind TEXT NOT NULL,
        before_class TEXT,
        before_mode INTEGER,
        before_body TEXT,
        after_mode INTEGER,
        after_body TEXT,
        lines_added INTEGER,
        lines_removed INTEGER,
        measured INTEGER NOT NULL DEFAULT 1,
        similar_to TEXT,
        undoes_seq INTEGER,
        unsettled INTEGER NOT NULL DEFAULT 0,
        attribution_kind TEXT NOT NULL,
        attributed_to TEXT,
        turn INTEGER REFERENCES turns,
        revision INTEGER
    );
    CREATE TABLE annotations (
        annotation_id TEXT PRIMARY KEY,
        change_seq INTEGER NOT NULL REFERENCES file_changes,
        before_version_id TEXT,
        after_version_id TEXT,
        line_side TEXT NOT NULL DEFAULT 'after',
        line_start INTEGER,
        line_end INTEGER,
        selected_text TEXT,
        body TEXT NOT NULL,
        author TEXT NOT NULL,
        created_at TEXT NOT NULL,
        delivery_status TEXT NOT NULL,
        delivered_to TEXT,
        delivery_attempted_at TEXT,
        message_event_seq INTEGER,
        note_id TEXT,
        path TEXT NOT NULL,
        scope TEXT,
        addressed_to TEXT,
        route TEXT,
        attempts INTEGER NOT NULL DEFAULT 0,
        delivery_error TEXT,
        read_at TEXT
    );
    CREATE TABLE annotation_replies (
        reply_id TEXT PRIMARY KEY,
        annotation_id TEXT NOT NULL REFERENCES annotations,
        author TEXT NOT NULL,
        body TEXT NOT NULL,
        created_at TEXT NOT NULL
    );
    CREATE TABLE drafts (
        draft_id TEXT PRIMARY KEY,
        target TEXT NOT NULL,
        body TEXT NOT NULL,
        addressed_to TEXT,
        updated_at TEXT NOT NULL
    );
    CREATE TABLE reviewed_marks (path TEXT PRIMARY KEY, change_seq INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE review_position (singleton INTEGER PRIMARY KEY CHECK (singleton = 1), position TEXT NOT NULL);
    CREATE INDEX idx_file_changes_batch ON file_changes(batch_id);
    CREATE INDEX idx_file_changes_path ON file_changes(path, before_version_id);
    CREATE INDEX idx_file_changes_revision ON file_changes(revision) WHERE revision IS NOT NULL;
    CREATE INDEX idx_file_changes_unmeasured ON file_changes(batch_id) WHERE measured = 0;
    CREATE INDEX idx_path_heads_ignored ON path_heads(path) WHERE ignored = 1;
    CREATE INDEX idx_annotations_change ON annotations(change_seq);
    CREATE INDEX idx_annotations_pending ON annotations(delivery_status) WHERE delivery_status = 'pending';
    """,
    # Format 2: permissions, gaps, joined sessions, paging, threads, and what agents were asked and ran.
    """
    ALTER TABLE path_heads ADD COLUMN permissions INTEGER;
    ALTER TABLE baseline_files ADD COLUMN permissions INTEGER;
    ALTER TABLE file_changes ADD COLUMN before_permissions INTEGER;
    ALTER TABLE file_changes ADD COLUMN after_permissions INTEGER;
    ALTER TABLE file_changes ADD COLUMN coarse INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE change_batches ADD COLUMN after_gap INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE joined_sessions (session_id TEXT PRIMARY KEY) WITHOUT ROWID;
    ALTER TABLE annotations ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE reviewed_marks ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE reviewed_marks ADD COLUMN parts TEXT NOT NULL DEFAULT '';
    CREATE INDEX idx_annotations_revision ON annotations(revision);
    CREATE INDEX idx_reviewed_marks_revision ON reviewed_marks(revision);
    CREATE INDEX idx_file_changes_renamed ON file_changes(rename_from) WHERE rename_from IS NOT NULL;
    CREATE INDEX idx_file_changes_turn ON file_changes(turn) WHERE turn IS NOT NULL;
    ALTER TABLE annotations ADD COLUMN reply_to TEXT;
    ALTER TABLE annotations ADD COLUMN review_id TEXT;
    ALTER TABLE annotations ADD COLUMN review_summary TEXT;
    ALTER TABLE annotations ADD COLUMN resolved_at TEXT;
    ALTER TABLE drafts ADD COLUMN reply_to TEXT;
    CREATE INDEX idx_annotations_failed ON annotations(delivery_status) WHERE delivery_status = 'failed';
    CREATE INDEX idx_annotation_replies_note ON annotation_replies(annotation_id);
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
    """,
    # Format 3: the turns that a change may belong to, authors that the operator gave, and what only came into view.
    # Changes of formatting alone, notes on unchanged files, unread replies, and drafts that can be recalled.
    # An earlier format does not say what came into view, so all that arrived with a change of ignore rules counts.
    """
    ALTER TABLE file_changes ADD COLUMN possible_turns TEXT;
    ALTER TABLE file_changes ADD COLUMN credited INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE file_changes ADD COLUMN came_into_view INTEGER NOT NULL DEFAULT 0;
    UPDATE file_changes SET came_into_view = 1 WHERE kind = 'added' AND attribution_kind != 'hook' AND batch_id IN (
        SELECT batch_id + value FROM file_changes c JOIN change_batches USING (batch_id), json_each('[0, 1]')
        WHERE kind != 'added' AND '/' || c.path GLOB '*/.gitignore' AND source != 'git'
    );
    ALTER TABLE file_changes ADD COLUMN format_only INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX idx_file_changes_passing ON file_changes(path) WHERE attribution_kind = 'git' OR format_only;
    CREATE INDEX idx_file_changes_possible ON file_changes(change_seq) WHERE possible_turns IS NOT NULL;
    CREATE TABLE annotations_3 (
        annotation_id TEXT PRIMARY KEY,
        change_seq INTEGER REFERENCES file_changes,
        before_version_id TEXT,
        after_version_id TEXT,
        line_side TEXT NOT NULL DEFAULT 'after',
        line_start INTEGER,
        line_end INTEGER,
        selected_text TEXT,
        body TEXT NOT NULL,
        author TEXT NOT NULL,
        created_at TEXT NOT NULL,
        delivery_status TEXT NOT NULL,
        delivered_to TEXT,
        delivery_attempted_at TEXT,
        message_event_seq INTEGER,
        note_id TEXT,
        path TEXT NOT NULL,
        scope TEXT,
        addressed_to TEXT,
        route TEXT,
        attempts INTEGER NOT NULL DEFAULT 0,
        delivery_error TEXT,
        read_at TEXT,
        revision INTEGER NOT NULL DEFAULT 0,
        reply_to TEXT,
        review_id TEXT,
        review_summary TEXT,
        resolved_at TEXT,
        replies_seen INTEGER NOT NULL DEFAULT 0
    );
    INSERT INTO annotations_3
        SELECT *, (SELECT count(*) FROM annotation_replies r WHERE r.annotation_id = a.annotation_id)
        FROM annotations a ORDER BY rowid;
    DROP TABLE annotations;
    ALTER TABLE annotations_3 RENAME TO annotations;
    CREATE INDEX idx_annotations_change ON annotations(change_seq);
    CREATE INDEX idx_annotations_pending ON annotations(delivery_status) WHERE delivery_status = 'pending';
    CREATE INDEX idx_annotations_failed ON annotations(delivery_status) WHERE delivery_status = 'failed';
    CREATE INDEX idx_annotations_revision ON annotations(revision);
    ALTER TABLE drafts ADD COLUMN discarded_at TEXT;
    """,
)
