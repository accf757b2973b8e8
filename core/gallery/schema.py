"""The tables of a gallery. A new file is made at format 1 and upgraded, so that it never differs from an old one."""

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"earm")
VOICEPRINT = "voiceprint."
"""How the cache's keys begin for voiceprints, which serve any config."""

# `secure_delete` wipes what is deleted, but not the copies that SQLite leaves behind when it moves rows
# between pages. A page's worth of padding pushes all that is personal onto overflow pages, which never move.
# An index cannot be padded, so it holds only one byte of a hash: enough to find a row, too little to tell whose it was.
_PADDING = "padding BLOB DEFAULT (zeroblob(4096))"

CACHE = f"""
    CREATE TABLE cache (
        key TEXT NOT NULL, speaker INTEGER REFERENCES speakers ON DELETE CASCADE, shared INTEGER NOT NULL,
        {_PADDING}, arrays BLOB NOT NULL);
    CREATE INDEX cache_by_key ON cache (key, speaker);
    CREATE INDEX cache_by_speaker ON cache (speaker);
    CREATE INDEX cache_of_everyone ON cache (shared) WHERE shared
"""

FORMAT_1 = f"""
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = 1;
    CREATE TABLE state (revision INTEGER NOT NULL);
    INSERT INTO state VALUES (0);
    CREATE TABLE setup (name TEXT PRIMARY KEY, content BLOB NOT NULL);
    CREATE TABLE speakers (id INTEGER PRIMARY KEY AUTOINCREMENT, {_PADDING}, name TEXT NOT NULL, gender TEXT);
    CREATE TABLE recordings (
        id INTEGER PRIMARY KEY AUTOINCREMENT, speaker INTEGER NOT NULL REFERENCES speakers ON DELETE CASCADE,
        {_PADDING}, digest TEXT NOT NULL, seconds REAL NOT NULL, flac BLOB NOT NULL);
    CREATE INDEX recordings_by_speaker ON recordings (speaker);
    {CACHE}
"""

# `origins` is a table of its own because a column after `flac` can only be reached by reading all of the audio.
UPGRADE = f"""
    ALTER TABLE speakers ADD COLUMN ignored INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE speakers ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE speakers ADD COLUMN bucket INTEGER;
    UPDATE speakers SET bucket = name_bucket(name), changed = (SELECT max(revision) FROM state);
    CREATE INDEX speakers_by_name ON speakers (bucket);
    CREATE INDEX speakers_by_change ON speakers (changed);
    CREATE INDEX recordings_by_digest ON recordings (substr(digest, 1, 2));
    CREATE TABLE origins (
        recording INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE, kind TEXT NOT NULL,
        {_PADDING}, added TEXT NOT NULL, source TEXT);
    CREATE INDEX later_origins ON origins (kind) WHERE kind != 'enrolment';
    PRAGMA user_version = {FORMAT}
"""

AS_IF_UPGRADED = """
    WITH speakers AS (
        SELECT id, name, gender, 0 AS ignored, name_bucket(name) AS bucket,
            (SELECT max(revision) FROM state) AS changed FROM main.speakers),
    origins (recording, kind, added, source) AS (SELECT NULL, NULL, NULL, NULL WHERE 0)
"""
"""Put before a query, it reads a file of format 1 without changing it."""
