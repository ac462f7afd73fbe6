//! The tables, and whose state they hold.

use tallygate_engine::internal::shared::{Identity, Remembered};
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::connection::{BEGIN, Connection, SLOW};
use crate::failure::{Failure, Kind};

/// The step from each version to the next. A step that has been released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];
pub(crate) const VERSION: i32 = MIGRATIONS.len() as i32;
/// The advisory lock under which replicas migrate in turn.
const MIGRATING: i64 = i64::from_be_bytes(*b"tallygat");
/// The server waits a second for a lock, and a replica that hangs keeps one for five.
const ATTEMPTS: usize = 8;

/// The identity in the database, whose tables are made or migrated if need be. A state other than
/// the `expected` one is refused before anything is changed.
pub(crate) fn prepare(
    connection: &Connection,
    expected: Option<&str>,
    remembered: &Remembered,
) -> Result<Identity, Failure> {
    let look = async |client: &Client| {
        let found = find(client).await?;
        accept(found.as_ref(), expected, remembered).map(|()| found)
    };
    if let Some((VERSION, identity)) = connection.run(SLOW, look)? {
        return Ok(identity);
    }
    let attempt = || {
        connection.run(SLOW, async |client| {
            let lock = format!("{BEGIN}; SELECT pg_advisory_xact_lock({MIGRATING})");
            if let Err(error) = client.batch_execute(&lock).await {
                let _ = client.batch_execute("ROLLBACK").await;
                return Err(error.into());
            }
            migrate(client, look(client).await?).await
        })
    };
    let is_busy = |it: &Result<_, Failure>| it.as_ref().is_err_and(|it| it.kind == Kind::Busy);
    (1..ATTEMPTS).map(|_| attempt()).find(|it| !is_busy(it)).unwrap_or_else(attempt)
}

/// The version of the tables and their identity, unless the database is empty.
async fn find(client: &Client) -> Result<Option<(i32, Identity)>, Failure> {
    let exists =
        "SELECT FROM pg_class WHERE relname = 'tallygate_state' AND pg_table_is_visible(oid)";
    if client.query_typed(exists, &[]).await?.is_empty() {
        return Ok(None);
    }
    let state = client.query_typed_opt("SELECT * FROM tallygate_state", &[]).await?;
    let Some(state) = state else { return Ok(None) };
    let version = state.try_get("version")?;
    if version > VERSION {
        return Err(Failure::refused(
            "the database is of a later release",
            format_args!(
                "its tables are at version {version}, and this release knows {VERSION}; upgrade this replica"
            ),
        ));
    }
    let key = state.try_get::<_, &[u8]>("key")?.try_into();
    let key = key.map_err(|_| Failure::refused("the database is damaged", "its key is cut"))?;
    Ok(Some((version, Identity { id: state.try_get("id")?, key })))
}

fn accept(
    found: Option<&(i32, Identity)>,
    expected: Option<&str>,
    remembered: &Remembered,
) -> Result<(), Failure> {
    let found = found.map(|(_, identity)| identity.id.as_str());
    let Some(expected) = expected.filter(|expected| found != Some(expected)) else { return Ok(()) };
    let holds = found.map_or("is empty".into(), |id| format!("holds the state {id}"));
    Err(Failure::refused(
        "the database is not the one that this replica has used",
        format_args!(
            "it {holds}, so the totals and approvals of the state {expected} would not count. \
             Mend the URL or restore the database; or, to accept it, delete {} and start again",
            remembered.file().display()
        ),
    ))
}

async fn migrate(client: &Client, found: Option<(i32, Identity)>) -> Result<Identity, Failure> {
    let (version, identity) = match found {
        Some(found) => found,
        None => (0, Identity::draw().map_err(Failure::outage)?),
    };
    for step in MIGRATIONS.iter().skip(version.max(0) as usize) {
        client.batch_execute(step).await?;
    }
    let keep = "INSERT INTO tallygate_state (version, id, key) VALUES ($1, $2, $3)
        ON CONFLICT (is_only_row) DO UPDATE SET version = excluded.version";
    let (id, key) = (&identity.id, &&identity.key[..]);
    client
        .query_typed(keep, &[(&VERSION, Type::INT4), (id, Type::TEXT), (key, Type::BYTEA)])
        .await?;
    client.batch_execute("COMMIT").await?;
    Ok(identity)
}
