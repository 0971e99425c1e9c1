CREATE TABLE actors (
    workspace    TEXT NOT NULL,
    name         TEXT NOT NULL,
    pinned       TEXT,
    delegated_by TEXT,
    token_digest TEXT,
    config_file  TEXT,
    forks        INTEGER NOT NULL DEFAULT 0 CHECK (forks >= 0),
    delegations  INTEGER NOT NULL DEFAULT 0 CHECK (delegations >= 0),
    PRIMARY KEY (workspace, name)
) STRICT;

CREATE TABLE allowances (
    workspace TEXT NOT NULL,
    actor     TEXT NOT NULL,
    tool      TEXT NOT NULL,
    PRIMARY KEY (workspace, tool, actor),
    FOREIGN KEY (workspace, actor) REFERENCES actors ON DELETE CASCADE
) STRICT;

CREATE TABLE designs (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    name      TEXT NOT NULL,
    revision  INTEGER NOT NULL
) STRICT;
CREATE INDEX designs_by_workspace ON designs (workspace);

-- A design is its deltas, applied in order to an empty board.
CREATE TABLE changes (
    design   TEXT NOT NULL REFERENCES designs ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    actor    TEXT NOT NULL,
    tool     TEXT NOT NULL,
    summary  TEXT NOT NULL,
    at       INTEGER NOT NULL,
    delta    TEXT,
    PRIMARY KEY (design, revision)
) STRICT;

-- Changes that can be undone or redone, each with the delta that would do it.
CREATE TABLE undo_steps (
    design   TEXT NOT NULL REFERENCES designs ON DELETE CASCADE,
    undone   INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    reverse  TEXT NOT NULL,
    PRIMARY KEY (design, undone, revision)
) STRICT;

CREATE TABLE proposals (
    id         TEXT NOT NULL UNIQUE,
    action_key TEXT UNIQUE,
    workspace  TEXT NOT NULL,
    actor      TEXT NOT NULL,
    pending    INTEGER NOT NULL,
    asked      INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX proposals_asked ON proposals (pending, workspace, actor) WHERE asked;

-- A workspace's changes to the built-in library. A deleted component has no body.
CREATE TABLE components (
    workspace TEXT NOT NULL,
    id        TEXT NOT NULL,
    body      TEXT,
    PRIMARY KEY (workspace, id)
) STRICT;

CREATE TABLE uses (
    design    TEXT NOT NULL REFERENCES designs ON DELETE CASCADE,
    part      TEXT NOT NULL,
    component TEXT NOT NULL,
    PRIMARY KEY (design, part)
) STRICT;
CREATE INDEX uses_by_component ON uses (component);

CREATE TABLE threads (
    id     TEXT PRIMARY KEY,
    design TEXT NOT NULL REFERENCES designs ON DELETE CASCADE,
    x      INTEGER NOT NULL,
    y      INTEGER NOT NULL,
    status TEXT NOT NULL
) STRICT;
CREATE INDEX threads_by_design ON threads (design);

CREATE TABLE messages (
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    author TEXT NOT NULL,
    text   TEXT NOT NULL,
    at     INTEGER NOT NULL
) STRICT;
CREATE INDEX messages_by_thread ON messages (thread);

CREATE TABLE audit (
    number INTEGER PRIMARY KEY,
    entry  TEXT NOT NULL
) STRICT;
