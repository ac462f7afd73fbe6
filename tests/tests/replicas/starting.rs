//! Meeting a database: for the first time, with the wrong URL, or not the one from before.

use std::{fs, thread};

use tallygate_tests::{Cluster, Sandbox, Service};

use crate::{POLICY, Replica, lookup, refund, refused_start, replicas};

const REMEMBERED: &str = ".tallygate/shared-state";

#[test]
fn a_url_that_cannot_be_read_ends_the_start_and_is_never_shown() {
    let sandbox = Sandbox::with_policy(POLICY);
    refused_start(&sandbox, "mysql://gate:hunter2@127.0.0.1/gate").says("postgres://USER@HOST");
    refused_start(&sandbox, "postgres://gate:hunter2@127.0.0.1:port/gate").says("port");

    let with_variable = |url: &str, args: &[&str]| {
        let mut command = sandbox.command("tallygate-serve");
        tallygate_tests::Ran::of(command.env("TALLYGATE_STATE", url).args(args), b"")
    };
    // An empty variable is most likely a secret that failed to arrive.
    with_variable("", &["--listen", "no port"]).exits(2).says("postgres://USER@HOST");
    with_variable("", &["mcp", "--", "cat"]).exits(2).says("postgres://USER@HOST");
    let help = with_variable("postgres://gate:hunter2@127.0.0.1/gate", &["--help"]).exits(0);
    assert!(!help.says("TALLYGATE_STATE").stdout.contains("hunter2"));
}

#[test]
fn without_the_flag_nothing_speaks_of_a_shared_state() {
    let sandbox = Sandbox::with_policy(POLICY);
    let service = Service::start(&sandbox, &[], &[]);
    assert_eq!(service.check(&refund("ada", 1))["proceed"], true);
    assert!(service.get("/readyz").1.get("state").is_none());
    assert!(!service.get("/metrics").1.to_string().contains("state_up"));
    assert!(!sandbox.home.join(REMEMBERED).exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_waiting_would_not_mend_ends_the_start() {
    let (cluster, sandbox) = (Cluster::start(), Sandbox::with_policy(POLICY));
    let (url, password) = (cluster.url(), format!(":{}", Cluster::PASSWORD));
    refused_start(&sandbox, &url.replace(&password, ":hunter2")).says("password authentication");
    refused_start(&sandbox, &url.replace(&password, "")).says("password missing");
    refused_start(&sandbox, &format!("{url}_typo")).says("\"postgres_typo\" does not exist");

    cluster.sql(&format!("CREATE USER guest PASSWORD '{}'", Cluster::PASSWORD));
    cluster.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    let as_guest = url.replace("postgres://gate", "postgresql://guest");
    refused_start(&sandbox, &as_guest).says("permission denied");
    // Once the tables are there, these rights are enough.
    drop(Replica::start(&url));
    cluster.sql("GRANT SELECT ON tallygate_state TO guest");
    cluster.sql("GRANT SELECT, INSERT, UPDATE, DELETE ON tallygate_records TO guest");
    assert_eq!(Replica::start(&as_guest).judges(&refund("ada", 1)), "runs");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_that_first_start_at_once_agree_on_one_state() {
    let cluster = Cluster::start_with("default_transaction_isolation = serializable");
    let homes = [(); 8].map(|()| Sandbox::with_policy(POLICY));
    let all = thread::scope(|scope| {
        let starts = homes.map(|home| scope.spawn(|| Replica::in_home(home, &cluster.url())));
        starts.map(|start| start.join().unwrap())
    });
    let id = cluster.sql("SELECT id FROM tallygate_state");
    let passed = all.iter().filter(|replica| replica.judges(&refund("ada", 20)) == "runs");
    assert_eq!(passed.count(), 5);
    for replica in &all {
        assert_eq!(replica.sandbox.read(REMEMBERED).trim(), id);
        assert_eq!(replica.sandbox.bodies().last().unwrap()["shared_state"], id);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_empty_database_or_another_one_is_refused_until_it_is_accepted() {
    let cluster = Cluster::start();
    let [mut replica] = replicas(&cluster);
    assert_eq!(replica.judges(&refund("ada", 100)), "runs");
    let is_refused = |replica: &Replica, holds: &str| {
        replica.fails(&refund("ada", 1), "not the one that this replica has used");
        assert_eq!(replica.judges(&lookup()), "runs");
        refused_start(&replica.sandbox, &cluster.url()).says(holds).says(REMEMBERED);
    };
    let backup = cluster.dump();
    cluster.sql("DROP TABLE tallygate_state, tallygate_records");
    is_refused(&replica, "it is empty");
    assert_eq!(cluster.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0");
    cluster.sql(&backup);
    assert_eq!(replica.judges(&refund("ada", 1)), "refunds.daily");

    cluster.sql("DROP TABLE tallygate_state, tallygate_records");
    let [newcomer] = replicas(&cluster);
    is_refused(&replica, "it holds the state");
    fs::remove_file(replica.sandbox.home.join(REMEMBERED)).unwrap();
    replica.restart(&cluster.url());
    assert_eq!(replica.judges(&refund("ada", 100)), "runs");
    assert_eq!(newcomer.judges(&refund("ada", 1)), "refunds.daily");
    replica.verifies_and_replays();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_tables_of_a_later_release_are_refused() {
    let cluster = Cluster::start();
    let [replica] = replicas(&cluster);
    cluster.sql("UPDATE tallygate_state SET version = version + 1");
    replica.fails(&refund("ada", 1), "of a later release");
    refused_start(&Sandbox::with_policy(POLICY), &cluster.url()).says("upgrade this replica");
}
