CREATE TABLE IF NOT EXISTS tallygate_state (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    version integer NOT NULL,
    id text NOT NULL,
    key bytea NOT NULL
);

-- Rows change often. Room beside them spares the indexes, and compressing them would cost more than it saves.
CREATE TABLE IF NOT EXISTS tallygate_records (
    name bytea PRIMARY KEY,
    rank bigint NOT NULL,
    expires timestamptz,
    record bytea NOT NULL
) WITH (fillfactor = 80, toast_tuple_target = 8160);
ALTER TABLE tallygate_records ALTER record SET STORAGE EXTERNAL;

CREATE INDEX IF NOT EXISTS tallygate_records_rank ON tallygate_records (rank) WHERE rank > 0;
CREATE INDEX IF NOT EXISTS tallygate_records_expires ON tallygate_records (expires) WHERE expires IS NOT NULL;
