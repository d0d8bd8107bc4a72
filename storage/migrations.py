"""The file format. A released step is never edited: a change is a new step at the end of the list."""

APPLICATION_ID = 0x63775F31

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, task TEXT NOT NULL, model TEXT NOT NULL, policy TEXT NOT NULL,
        created_at REAL NOT NULL, source TEXT NOT NULL, status TEXT NOT NULL, reason TEXT, answer TEXT,
        simulated INTEGER NOT NULL, spec TEXT NOT NULL, limits TEXT NOT NULL, study_id TEXT, study_cell TEXT,
        runner_id TEXT NOT NULL, ended_at REAL, calls INTEGER NOT NULL, tokens TEXT NOT NULL, cost TEXT,
        estimated INTEGER NOT NULL, pending_cost TEXT, no_cache_cost TEXT, wasted TEXT NOT NULL,
        model_seconds REAL NOT NULL, browser_seconds REAL NOT NULL, active_seconds REAL NOT NULL,
        active_since REAL, activity TEXT NOT NULL, page_url TEXT NOT NULL, drift TEXT, choice TEXT,
        notice TEXT, cache_expires_at REAL, checkpoint TEXT, revision INTEGER NOT NULL
    );
    CREATE INDEX runs_by_age ON runs (created_at);
    CREATE INDEX runs_by_revision ON runs (revision);
    CREATE INDEX runs_by_status ON runs (status);
    CREATE INDEX runs_by_study ON runs (study_id) WHERE study_id IS NOT NULL;

    CREATE TABLE calls (
        run_id TEXT NOT NULL, n INTEGER NOT NULL, started_at REAL NOT NULL, kind TEXT NOT NULL,
        state TEXT NOT NULL, tokens TEXT NOT NULL, cost TEXT, estimated INTEGER NOT NULL,
        seconds REAL NOT NULL, pruned TEXT, miss TEXT, error TEXT, request TEXT, detail TEXT,
        revision INTEGER NOT NULL, PRIMARY KEY (run_id, n)
    );
    CREATE INDEX calls_by_revision ON calls (revision);

    CREATE TABLE actions (
        run_id TEXT NOT NULL, call INTEGER NOT NULL, position INTEGER NOT NULL, name TEXT NOT NULL,
        arguments TEXT NOT NULL, state TEXT NOT NULL, seconds REAL NOT NULL, url TEXT NOT NULL,
        title TEXT NOT NULL, text TEXT, screenshot TEXT, PRIMARY KEY (run_id, call, position)
    );
    CREATE TABLE events (
        run_id TEXT NOT NULL, at REAL NOT NULL, call INTEGER NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL
    );
    CREATE INDEX events_by_run ON events (run_id);
    CREATE TABLE controls (
        id INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL
    );
    CREATE TABLE studies (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, created_at REAL NOT NULL, definition TEXT NOT NULL
    );
    CREATE TABLE runners (id TEXT PRIMARY KEY, pid INTEGER NOT NULL, heartbeat REAL NOT NULL);

    CREATE TABLE blobs (digest TEXT PRIMARY KEY, compressed INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE TABLE run_blobs (
        run_id TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (run_id, digest)
    ) WITHOUT ROWID;

    CREATE TABLE clock (revision INTEGER NOT NULL);
    INSERT INTO clock VALUES (0);
    """,
    """
    ALTER TABLE runners ADD COLUMN revoked INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX controls_by_run ON controls (run_id);
    CREATE TABLE fingerprints (
        id TEXT PRIMARY KEY, run_id TEXT NOT NULL, seen_at REAL NOT NULL, marks TEXT NOT NULL
    );
    CREATE INDEX fingerprints_by_age ON fingerprints (seen_at);

    ALTER TABLE calls ADD COLUMN model TEXT;
    ALTER TABLE calls ADD COLUMN worst_cost TEXT NOT NULL DEFAULT '0';
    UPDATE calls SET worst_cost = coalesce(cost, '0'),
        model = (SELECT model FROM runs WHERE id = run_id AND source = 'agent');

    ALTER TABLE runs ADD COLUMN models TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE runs ADD COLUMN worst_cost TEXT NOT NULL DEFAULT '0';
    ALTER TABLE runs ADD COLUMN worst_tokens INTEGER NOT NULL DEFAULT 0;
    UPDATE runs SET (worst_cost, worst_tokens) = (
        SELECT printf('%.10f', total(worst_cost)), coalesce(sum(
            json_extract(tokens, '$.uncached') + json_extract(tokens, '$.cache_read')
            + json_extract(tokens, '$.cache_write') + json_extract(tokens, '$.output')
        ), 0) FROM calls WHERE run_id = runs.id
    );

    CREATE INDEX calls_by_time ON calls (started_at, run_id, worst_cost);
    CREATE INDEX calls_in_flight ON calls (started_at) WHERE state = 'pending';
    CREATE INDEX runs_in_sandbox ON runs (id) WHERE simulated AND json_extract(spec, '$.sandbox') IS NOT NULL;
    CREATE TABLE reservations (id TEXT UNIQUE, runner_id TEXT NOT NULL, at REAL NOT NULL, cost TEXT NOT NULL);
    CREATE TABLE budget_warnings (day TEXT NOT NULL, daily REAL NOT NULL, PRIMARY KEY (day, daily));

    ALTER TABLE runs ADD COLUMN tags TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE runs ADD COLUMN table_rows TEXT;
    ALTER TABLE actions ADD COLUMN collected TEXT;
    ALTER TABLE actions ADD COLUMN facts TEXT;
    ALTER TABLE runs ADD COLUMN repaired INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN repair_saving TEXT;
    ALTER TABLE calls ADD COLUMN repairs TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE calls ADD COLUMN repair_saving TEXT;

    ALTER TABLE runs ADD COLUMN unverified TEXT;
    ALTER TABLE runs ADD COLUMN drift_kind TEXT;
    ALTER TABLE runs ADD COLUMN approval TEXT;
    ALTER TABLE runs ADD COLUMN stop_kind TEXT;
    ALTER TABLE runs ADD COLUMN stop_limit TEXT;
    UPDATE runs SET stop_kind = CASE
        WHEN reason LIKE 'reached the step limit of %' THEN 'step_limit'
        WHEN reason LIKE 'reached the token limit of %' THEN 'token_limit'
        WHEN reason LIKE 'reached the cost limit of %' THEN 'cost_limit'
        WHEN reason LIKE 'reached the time limit of %' THEN 'time_limit'
        WHEN reason LIKE 'reached the total cost limit of %' THEN 'total_cost_limit'
        WHEN status = 'limit' THEN 'unpriced'
        WHEN reason = 'killed by the user, with the rest of its study' THEN 'study_killed'
        WHEN reason LIKE 'drift: %' THEN 'drift'
        ELSE status END
    WHERE status NOT IN ('running', 'paused');
    UPDATE runs SET stop_limit = trim(replace(substr(reason, instr(reason, ' of ') + 4), ',', ''), '$ s')
    WHERE stop_kind GLOB '*_limit';
    """,
)
