//! The HTTP service: starting, accepting connections and stopping.

mod approvals;
mod backlog;
mod body;
mod calls;
mod claims;
mod claude;
mod connections;
mod decision_log;
mod gaps;
mod intake;
mod key_watch;
mod keys;
mod metrics;
mod refusal;
mod replay;
mod room;
mod routes;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use approvals::waiting::Waiters;
use backlog::Backlog;
use chrono::Utc;
use connections::Connections;
use decision_log::DecisionLog;
use intake::Limits;
use keys::Keys;
use metrics::Metrics;
use tallygate_engine::Gate;
use tokio::net::{TcpListener, lookup_host};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;

use crate::checker::Checker;
use crate::facts::FactSource;
use crate::keys::Location;
use crate::signals::Stop;
use crate::state::State;
use crate::{operator, tell};

const RELOAD_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
    listen: String,
    /// Where file, git and case facts come from
    #[arg(long, value_name = "SOURCE", default_value = "disk", ignore_case = true)]
    facts: FactSource,
    /// The largest call that is judged
    #[arg(long, value_name = "BYTES", default_value_t = 8 << 20)]
    max_body: usize,
    /// Print no line of JSON on stdout for each decision
    #[arg(long)]
    no_decision_log: bool,
}

/// What every request shares.
struct Service {
    checker: Checker,
    keys: Keys,
    metrics: Metrics,
    backlog: Backlog,
    log: DecisionLog,
    facts: FactSource,
    limits: Limits,
    waiters: Waiters,
}

type Shared = axum::extract::State<Arc<Service>>;

pub(crate) async fn run(
    args: Args,
    gate: Gate,
    check_timeout: Duration,
    state: Option<State>,
    key_file: Location,
) -> Result<ExitCode> {
    let gate = match args.facts {
        FactSource::Disk => gate,
        FactSource::Request => gate.without_project_policies(),
    };
    let gate = gate.for_remote_callers(operator::tell_withheld);
    let home = gate.home().clone();
    let checker = Checker::new(gate.syncing_always(), check_timeout, state);
    let policy = checker.run(Gate::own_policy).await.map_err(|cause| anyhow!(cause))??;
    let keys = Keys::new(&policy.settings().serve, key_file, &home)?;
    let listener = bind(&args.listen, &keys).await?;
    let (mut stop, hangup) = (Stop::catch()?, signal(SignalKind::hangup())?);
    let (facts, limits) = (args.facts, Limits::new(args.max_body, check_timeout));
    let (metrics, backlog, waiters) = (Metrics::default(), Backlog::default(), Waiters::new());
    let log = DecisionLog::new(!args.no_decision_log)?;
    let service =
        Arc::new(Service { checker, keys, metrics, backlog, log, facts, limits, waiters });
    operator::stop_waiting()?;
    tell(format_args!(
        "listening on http://{} in {} mode",
        listener.local_addr()?,
        policy.settings().mode
    ));
    service.checker.state.iter().for_each(State::start_telling);
    tokio::spawn(follow_policy(service.clone(), hangup, policy.hash().to_owned()));
    tokio::spawn(key_watch::follow_keys(service.clone()));

    let connections = Connections::new(routes::router(service.clone()));
    tokio::select! {
        failure = connections.accept_from(&listener) => failure?,
        () = stop.requested() => {}
    }

    drop(listener);
    service.waiters.stop();
    let checker = &service.checker;
    let _ = timeout(checker.timeout + checker.longest_check(), connections.finish()).await;
    checker.drain().await;
    service.log.drain();
    let signed = checker.run(sign_head).await.unwrap_or_else(|cause| Err(anyhow!(cause)));
    signed.context("the service stopped, but could not sign a last checkpoint")?;
    Ok(ExitCode::SUCCESS)
}

async fn bind(address: &str, keys: &Keys) -> Result<TcpListener> {
    let unreadable = || format!("`{address}` is not an address and port, such as 127.0.0.1:8787");
    let found: Vec<SocketAddr> = lookup_host(address).await.with_context(unreadable)?.collect();
    ensure!(
        keys.guard_checks()
            || found.iter().all(|address| address.ip().to_canonical().is_loopback()),
        "{address} is beyond loopback, which needs a key: add one with `tallygate-serve key add NAME --role caller`, or set TALLYGATE_API_KEY"
    );
    TcpListener::bind(&found[..]).await.with_context(|| format!("cannot listen on {address}"))
}

/// Checks read the policy for themselves. This keeps the keys in step, and tells the operator.
async fn follow_policy(service: Arc<Service>, mut hangup: Signal, mut last: String) {
    loop {
        let asked = timeout(RELOAD_EVERY, hangup.recv()).await.is_ok();
        let Ok(loaded) = service.checker.run(Gate::own_policy).await else { continue };
        let loaded = loaded.map_err(|error| error.summary()).and_then(|policy| {
            service.keys.update(&policy.settings().serve).map_err(|error| error.to_string())?;
            Ok(policy)
        });
        service.metrics.set_policy_loads(loaded.is_ok());
        let (now, news) = match loaded {
            Ok(policy) => (
                policy.hash().to_owned(),
                format!("the policy is loaded, in {} mode", policy.settings().mode),
            ),
            Err(problem) => (problem.clone(), problem),
        };
        if asked || now != last {
            tell(news);
        }
        last = now;
    }
}

fn sign_head(gate: &Gate) -> Result<()> {
    if gate.home().store_dir().exists() {
        // A log that takes no more receipts can still be signed as it is.
        let _ = gate.record_gap();
        gate.home().log().checkpoint(Utc::now())?;
    }
    Ok(())
}
