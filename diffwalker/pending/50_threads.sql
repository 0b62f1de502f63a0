
    ALTER TABLE annotations ADD COLUMN reply_to TEXT;
    ALTER TABLE annotations ADD COLUMN review_id TEXT;
    ALTER TABLE annotations ADD COLUMN review_summary TEXT;
    ALTER TABLE annotations ADD COLUMN resolved_at TEXT;
    ALTER TABLE drafts ADD COLUMN reply_to TEXT;
    CREATE INDEX idx_annotations_failed ON annotations(delivery_status) WHERE delivery_status = 'failed';
    CREATE INDEX idx_annotation_replies_note ON annotation_replies(annotation_id);
