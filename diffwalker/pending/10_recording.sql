ALTER TABLE path_heads ADD COLUMN permissions INTEGER;
ALTER TABLE baseline_files ADD COLUMN permissions INTEGER;
ALTER TABLE file_changes ADD COLUMN before_permissions INTEGER;
ALTER TABLE file_changes ADD COLUMN after_permissions INTEGER;
ALTER TABLE file_changes ADD COLUMN coarse INTEGER NOT NULL DEFAULT 0;
ALTER TABLE change_batches ADD COLUMN after_gap INTEGER NOT NULL DEFAULT 0;
