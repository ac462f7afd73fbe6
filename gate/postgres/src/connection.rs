//! One connection, driven by the thread that uses it.

use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use tokio_postgres::Client;

use crate::address::Address;
use crate::failure::Failure;

/// For a statement that neither waits for a lock nor for the disk.
pub(crate) const QUICK: Duration = Duration::from_secs(3);
/// For any other. It is just above the server's own limit in [`BEGIN`].
pub(crate) const SLOW: Duration = Duration::from_secs(6);
/// How long a transaction may be left idle. It is just below the server's limit in [`BEGIN`].
pub(crate) const IDLE: Duration = Duration::from_secs(4);

/// Each transaction sets what it relies on, whatever the server's defaults, and behind a pooler too.
/// Every statement must see what was committed before it. The limits take the locks from a replica
/// that hangs or is cut off.
pub(crate) const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE;
    SET LOCAL synchronous_commit = on;
    SET LOCAL lock_timeout = '1s';
    SET LOCAL statement_timeout = '5s';
    SET LOCAL idle_in_transaction_session_timeout = '5s'";

/// These have the server notice a replica that has gone while it was being sent something, or idle.
const KEEP_ALIVE: &str = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2;
    SET tcp_keepalives_count = 3; SET tcp_user_timeout = '6s'";

/// Dropping it closes the socket, which ends its transaction. After a failure, drop it.
pub(crate) struct Connection {
    client: Client,
    driver: Driver,
    pub(crate) is_encrypted: bool,
}

struct Driver(Option<Runtime>);

impl Connection {
    pub(crate) fn open(address: &Address) -> Result<Self, Failure> {
        let runtime =
            Builder::new_current_thread().enable_all().build().map_err(Failure::outage)?;
        let driver = Driver(Some(runtime));
        let (connector, verifier) = address.tls.connector().map_err(Failure::insecure)?;
        let client = driver.run(address.connect_within, async {
            let (client, connection) = address.config.connect(connector).await?;
            tokio::spawn(connection);
            client.batch_execute(KEEP_ALIVE).await?;
            Ok(client)
        })?;
        Ok(Self { client, driver, is_encrypted: verifier.was_asked() })
    }

    /// Statements whose futures are joined are sent at once, in order.
    pub(crate) fn run<T>(
        &self,
        within: Duration,
        work: impl AsyncFnOnce(&Client) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.driver.run(within, work(&self.client))
    }
}

impl Driver {
    fn run<T>(
        &self,
        within: Duration,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let ended =
            self.0.as_ref().and_then(|it| it.block_on(async { timeout(within, work).await.ok() }));
        ended.unwrap_or_else(|| Err(Failure::silence()))
    }
}

impl Drop for Driver {
    /// A plain drop would wait for a name server that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
