//! A throwaway PostgreSQL server.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{Ran, eventually, signal};

/// PostgreSQL refuses to run as root, so root's tests run it as this user and group.
const NOBODY: u32 = 65534;

/// A cluster in a scratch folder, on a free port of loopback, with the database `postgres` and the
/// user `gate`. Dropping it stops it.
pub struct Cluster {
    folder: TempDir,
    programs: PathBuf,
    is_root: bool,
    pub port: u16,
    server: Option<Child>,
}

impl Cluster {
    pub const PASSWORD: &str = "hunter2-of-the-tests";

    pub fn start() -> Self {
        Self::start_with("")
    }

    /// `settings` are lines for `postgresql.conf`.
    pub fn start_with(settings: &str) -> Self {
        let folder = TempDir::with_prefix("tallygate-postgres-").unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let port = free_port();
        let mut cluster = Self { folder, programs: programs(), is_root, port, server: None };
        cluster.hand_over(cluster.folder.path());
        let password = cluster.write("password", Self::PASSWORD.as_bytes());
        let mut initdb = cluster.command("initdb");
        initdb.args(["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256"]);
        Ran::of(initdb.args(["--username=gate", "--pwfile"]).arg(password), b"").exits(0);
        cluster.configure(settings);
        cluster.resume();
        cluster
    }

    /// With the password, and without options.
    pub fn url(&self) -> String {
        format!("postgres://gate:{}@127.0.0.1:{}/postgres", Self::PASSWORD, self.port)
    }

    /// Replaces the settings. They count from the next start.
    pub fn configure(&self, settings: &str) {
        let own = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''";
        let all = format!("{own}\nport = {}\n{settings}\n", self.port);
        self.write("data/postgresql.conf", all.as_bytes());
    }

    /// Writes a file that only the server may read. Its settings name files from `data`.
    pub fn write(&self, name: &str, content: &[u8]) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        self.hand_over(&path);
        path
    }

    /// Runs statements, and returns the rows of their results.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.psql(statements).exits(0).stdout.trim().to_owned()
    }

    /// What `pg_dump` makes of the database, as statements that replace its tables.
    pub fn dump(&self) -> String {
        let mut dump = self.command("pg_dump");
        dump.args(["--clean", "--if-exists", "--no-owner", &self.url()]);
        Ran::of(&mut dump, b"").exits(0).stdout
    }

    /// Ends every connection and stops, as `pg_ctl stop --mode=fast` does.
    pub fn stop(&mut self) {
        self.end_with("INT");
    }

    /// Stops without writing anything out, as `pg_ctl stop --mode=immediate` does.
    pub fn crash(&mut self) {
        self.end_with("QUIT");
    }

    /// Starts the stopped server, and waits until it answers.
    pub fn resume(&mut self) {
        let log = self.folder.path().join("log");
        let mut postgres = self.command("postgres");
        postgres.stdin(Stdio::null()).stderr(fs::File::create(&log).unwrap());
        let mut server = postgres.spawn().unwrap();
        eventually(|| {
            let has_ended = server.try_wait().unwrap().is_some();
            assert!(!has_ended, "{}", fs::read_to_string(&log).unwrap());
            Ran::of(self.command("pg_isready").args(["-d", &self.url()]), b"").code == 0
        });
        self.server = Some(server);
    }

    /// Sends a signal, such as `STOP`, to the server and then to each of its children.
    pub fn signal_all(&self, name: &str) {
        let Some(server) = &self.server else { return };
        signal(server, name);
        let parent = server.id().to_string();
        let all = Ran::of(Command::new("ps").args(["-A", "-o", "ppid=", "-o", "pid="]), b"").stdout;
        let pairs = all.lines().filter_map(|line| line.trim().split_once(' '));
        let children = pairs.filter(|(of, _)| *of == parent).map(|(_, child)| child.trim());
        // A child may have ended meanwhile.
        Ran::of(Command::new("kill").args(["-s", name]).args(children), b"");
    }

    fn end_with(&mut self, name: &str) {
        self.signal_all("CONT");
        if let Some(mut server) = self.server.take() {
            signal(&server, name);
            server.wait().unwrap();
        }
    }

    fn psql(&self, statements: &str) -> Ran {
        let mut psql = self.command("psql");
        psql.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align"]);
        Ran::of(psql.args(["--set=ON_ERROR_STOP=1", &self.url()]), statements.as_bytes())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().env("LC_ALL", "C").env("HOME", self.folder.path());
        command.env("PGDATA", self.folder.path().join("data")).current_dir(self.folder.path());
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn hand_over(&self, path: &Path) {
        if self.is_root {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash();
    }
}

/// It lies below the ports that the system hands out, so nothing takes it while the server is stopped.
fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// The folder of PostgreSQL's programs. Debian keeps them off `PATH`, in one for each version.
fn programs() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders = std::env::split_paths(&path).chain(versions.map(|it| it.path().join("bin")));
    let initdb = folders.filter_map(|folder| folder.join("initdb").canonicalize().ok()).next();
    initdb.expect("PostgreSQL is not installed").parent().unwrap().to_owned()
}
