
    ALTER TABLE annotations ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE reviewed_marks ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE reviewed_marks ADD COLUMN parts TEXT NOT NULL DEFAULT '';
    CREATE INDEX idx_annotations_revision ON annotations(revision);
    CREATE INDEX idx_reviewed_marks_revision ON reviewed_marks(revision);
    CREATE INDEX idx_file_changes_renamed ON file_changes(rename_from) WHERE rename_from IS NOT NULL;
    CREATE INDEX idx_file_changes_turn ON file_changes(turn) WHERE turn IS NOT NULL;
