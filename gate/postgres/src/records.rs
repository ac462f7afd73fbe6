//! The statements that lock, read, write and delete records. None is prepared, so that they pass
//! through any pooler.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use futures_util::future::{try_join, try_join3};
use tallygate_engine::internal::shared::{Change, Name};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use crate::connection::{BEGIN, Connection, QUICK, SLOW};
use crate::failure::Failure;
use crate::schema::VERSION;

/// An expiry is put off to the full hour, so that most changes of a total leave the index alone.
const EXPIRY_STEP_SECONDS: i64 = 3600;
/// How many records one statement deletes.
pub(crate) const SWEPT_AT_ONCE: u64 = 1000;

/// The names that a transaction has locked, each with its record if there is one.
pub(crate) type Locked = HashMap<Name, Option<Vec<u8>>>;

/// Fails if the tables have been replaced or migrated since the connection was made.
pub(crate) fn ping(connection: &Connection, id: &str) -> Result<(), Failure> {
    let ask = "SELECT FROM tallygate_state WHERE id = $1 AND version = $2";
    connection.run(QUICK, async |client| {
        let rows = client.query_typed(ask, &[(&id, Type::TEXT), (&VERSION, Type::INT4)]).await?;
        state_in(&rows).map(drop)
    })
}

fn state_in(rows: &[Row]) -> Result<&Row, Failure> {
    rows.first().ok_or_else(|| Failure::outage("its tables have changed"))
}

/// Begins a transaction, and locks and reads the names that are free. If it `waits`, that is all
/// of them. Everyone waits in the order of the names, so there is no deadlock.
pub(crate) fn lock(
    connection: &Connection,
    id: &str,
    names: &BTreeSet<Name>,
    waits: bool,
) -> Result<Locked, Failure> {
    let (take, within) = match waits {
        true => ("pg_advisory_xact_lock(number) IS NOT NULL", SLOW),
        false => ("pg_try_advisory_xact_lock(number)", QUICK),
    };
    let lock = format!(
        "SELECT ARRAY(SELECT {take} FROM unnest($3) AS number)
         FROM tallygate_state WHERE id = $1 AND version = $2"
    );
    let number = |name: &Name| i64::from_be_bytes(std::array::from_fn(|index| name[index]));
    let numbers: Vec<i64> = names.iter().map(number).collect();
    // A statement sees what was committed when it started, so this one must be its own.
    let read = "SELECT name, record FROM tallygate_records WHERE name = ANY($1)";
    let wanted: Vec<&[u8]> = names.iter().map(|name| &name[..]).collect();
    connection.run(within, async |client| {
        let ((), state, rows) = try_join3(
            client.batch_execute(BEGIN),
            client.query_typed(
                &lock,
                &[(&id, Type::TEXT), (&VERSION, Type::INT4), (&numbers, Type::INT8_ARRAY)],
            ),
            client.query_typed(read, &[(&wanted, Type::BYTEA_ARRAY)]),
        )
        .await?;
        let taken = names.iter().zip(state_in(&state)?.try_get::<_, Vec<bool>>(0)?);
        let mut locked: Locked =
            taken.filter(|(_, is_taken)| *is_taken).map(|(name, _)| (*name, None)).collect();
        for row in rows {
            if let Some(record) = locked.get_mut(row.try_get::<_, &[u8]>(0)?) {
                *record = Some(row.try_get(1)?);
            }
        }
        Ok(locked)
    })
}

/// Ends the transaction of [`lock`]. No two changes may be of one name.
pub(crate) fn commit(connection: &Connection, changes: &[Change]) -> Result<(), Failure> {
    let write = "INSERT INTO tallygate_records (name, rank, expires, record)
        SELECT name, rank, to_timestamp(expires), record
        FROM unnest($1, $2, $3, $4) AS change (name, rank, expires, record)
        ON CONFLICT (name) DO UPDATE
        SET rank = excluded.rank, expires = excluded.expires, record = excluded.record";
    let put_off = |seconds: i64| (seconds / EXPIRY_STEP_SECONDS + 1) * EXPIRY_STEP_SECONDS;
    let names: Vec<&[u8]> = changes.iter().map(|change| &change.name[..]).collect();
    let ranks: Vec<i64> = changes.iter().map(|change| change.rank.cast_signed()).collect();
    let expiries: Vec<Option<i64>> =
        changes.iter().map(|change| Some(put_off(change.expires?.timestamp()))).collect();
    let records: Vec<&[u8]> = changes.iter().map(|change| &change.bytes[..]).collect();
    connection.run(SLOW, async |client| {
        if changes.is_empty() {
            return Ok(client.batch_execute("COMMIT").await?);
        }
        try_join(
            client.query_typed(
                write,
                &[
                    (&names, Type::BYTEA_ARRAY),
                    (&ranks, Type::INT8_ARRAY),
                    (&expiries, Type::INT8_ARRAY),
                    (&records, Type::BYTEA_ARRAY),
                ],
            ),
            client.batch_execute("COMMIT"),
        )
        .await?;
        Ok(())
    })
}

pub(crate) fn read(connection: &Connection, name: &Name) -> Result<Option<Vec<u8>>, Failure> {
    let read = "SELECT record FROM tallygate_records WHERE name = $1";
    connection.run(QUICK, async |client| {
        let row = client.query_typed_opt(read, &[(&&name[..], Type::BYTEA)]).await?;
        Ok(row.map(|row| row.try_get(0)).transpose()?)
    })
}

pub(crate) fn ranked(connection: &Connection, rank: u64) -> Result<Vec<Vec<u8>>, Failure> {
    let read = "SELECT record FROM tallygate_records WHERE rank > 0 AND rank >= $1";
    connection.run(SLOW, async |client| {
        let rows = client.query_typed(read, &[(&rank.cast_signed(), Type::INT8)]).await?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    })
}

/// Deletes some records that have expired by both clocks, and returns how many. It passes over a
/// row that is being written, and a lease that writes one afterwards writes all of it.
pub(crate) fn sweep(connection: &Connection) -> Result<u64, Failure> {
    let delete = format!(
        "DELETE FROM tallygate_records WHERE name = ANY(ARRAY(
            SELECT name FROM tallygate_records WHERE expires < least(now(), $1)
            LIMIT {SWEPT_AT_ONCE} FOR UPDATE SKIP LOCKED))"
    );
    connection.run(SLOW, async |client| {
        let ((), deleted, ()) = try_join3(
            client.batch_execute(BEGIN),
            client.execute_typed(&delete, &[(&SystemTime::now(), Type::TIMESTAMPTZ)]),
            client.batch_execute("COMMIT"),
        )
        .await?;
        Ok(deleted)
    })
}
