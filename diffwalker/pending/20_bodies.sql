CREATE TABLE joined_sessions (session_id TEXT PRIMARY KEY) WITHOUT ROWID;
