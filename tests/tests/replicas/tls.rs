//! TLS to the database, with certificates of the kinds that people make.

use std::path::Path;

use tallygate_tests::{Cluster, Ran, Sandbox};

use crate::{Overheard, POLICY, Replica, refund, refused_start};

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
const FOR_LOCALHOST: &str = "subjectAltName = DNS:localhost";

struct Scene {
    cluster: Cluster,
    /// It holds the certificates, and the policy for starts that are refused.
    sandbox: Sandbox,
}

impl Scene {
    /// It has the authorities `ca` and `other`, which have one name, and a server without TLS.
    fn new() -> Self {
        let scene = Self { cluster: Cluster::start(), sandbox: Sandbox::with_policy(POLICY) };
        scene.sign_itself("ca", "authority");
        scene.sign_itself("other", "authority");
        scene
    }

    fn openssl(&self, args: &str) {
        let mut openssl = self.sandbox.program(Path::new("openssl"));
        Ran::of(openssl.current_dir(&self.sandbox.home).args(args.split(' ')), b"").exits(0);
    }

    fn sign_itself(&self, file: &str, name: &str) {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -subj /CN={name} -keyout {file}.key -out {file}.crt"
        ));
    }

    /// Has `ca` issue a certificate. Without extensions, OpenSSL before 3.2 makes one of version 1.
    fn issue(&self, file: &str, name: &str, extensions: &str, days: i32) {
        self.openssl(&format!("req {NEW_KEY} -subj /CN={name} -keyout {file}.key -out request"));
        self.sandbox.write("extensions", extensions);
        let extended = if extensions.is_empty() { "" } else { " -extfile extensions" };
        let by_ca = "x509 -req -in request -CA ca.crt -CAkey ca.key -CAcreateserial";
        self.openssl(&format!("{by_ca} -days {days} -out {file}.crt{extended}"));
    }

    /// Restarts the server with the certificate `server`. It then takes no connection without TLS.
    fn serve(&mut self, method: &str) {
        self.cluster.stop();
        for file in ["server.crt", "server.key", "ca.crt"] {
            self.cluster.write(&format!("data/{file}"), self.sandbox.read(file).as_bytes());
        }
        self.cluster.write("data/pg_hba.conf", format!("hostssl all all all {method}").as_bytes());
        self.cluster.configure("ssl = on\nssl_ca_file = 'ca.crt'");
        self.cluster.resume();
    }

    /// In `options`, `~` stands for the folder of the certificates.
    fn url(&self, host: &str, options: &str) -> String {
        let options = options.replace('~', self.sandbox.home.to_str().unwrap());
        format!("{}?{options}", self.cluster.url().replace("127.0.0.1", host))
    }

    #[track_caller]
    fn accepts(&self, host: &str, options: &str) {
        assert_eq!(Replica::start(&self.url(host, options)).judges(&refund("ada", 1)), "runs");
    }

    #[track_caller]
    fn refuses(&self, host: &str, options: &str, cause: &str) {
        refused_start(&self.sandbox, &self.url(host, options)).says(cause);
    }
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn each_mode_checks_what_it_does_in_libpq() {
    let mut scene = Scene::new();
    for mode in ["require", "verify-ca", "verify-full"] {
        let options = format!("sslmode={mode}&sslrootcert=~/ca.crt");
        scene.refuses("localhost", &options, "does not support TLS");
    }
    scene.accepts("localhost", "sslmode=prefer");

    scene.issue("server", "127.0.0.1", FOR_LOCALHOST, 2);
    scene.serve("scram-sha-256");
    scene.refuses("localhost", "sslmode=disable", "no encryption");
    scene.accepts("127.0.0.1", "");
    scene.accepts("127.0.0.1", "sslmode=require&channel_binding=require");
    scene.accepts("127.0.0.1", "sslmode=verify-ca&sslrootcert=~/ca.crt");
    scene.accepts("localhost", "sslmode=verify-full&sslrootcert=~/ca.crt");
    scene.refuses("127.0.0.1", "sslmode=verify-full&sslrootcert=~/ca.crt", "not valid for name");
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        let options = format!("sslmode={mode}&sslrootcert=~/other.crt");
        scene.refuses("localhost", &options, "not trusted");
    }
    scene.refuses("localhost", "sslrootcert=system", "not trusted");

    let both = scene.sandbox.read("other.crt") + "\n" + &scene.sandbox.read("ca.crt");
    scene.sandbox.write(".postgresql/root.crt", format!("\u{feff}{}", both.replace('\n', "\r\n")));
    let url = scene.url("localhost", "sslmode=verify-full");
    Overheard::start(&scene.sandbox, &[("TALLYGATE_STATE", &url)]).says("is up, with TLS");
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn the_certificates_of_postgresqls_manual_are_taken_and_still_checked() {
    let mut scene = Scene::new();
    let trusting = |root: &str| format!("sslmode=verify-full&sslrootcert=~/{root}.crt");
    let is_trusted_only_by = |scene: &mut Scene, root| {
        scene.serve("scram-sha-256");
        scene.accepts("127.0.0.1", "sslmode=require");
        scene.accepts("localhost", &trusting(root));
        scene.refuses("127.0.0.1", &trusting(root), "not valid for");
        scene.refuses("localhost", &trusting("other"), "not trusted");
    };
    scene.sign_itself("server", "localhost");
    is_trusted_only_by(&mut scene, "server");
    scene.issue("server", "localhost", "", 2);
    is_trusted_only_by(&mut scene, "ca");

    for extensions in ["", FOR_LOCALHOST] {
        scene.issue("server", "localhost", extensions, -1);
        scene.serve("scram-sha-256");
        scene.refuses("localhost", &trusting("ca"), "xpired");
        scene.refuses("localhost", &trusting("server"), "xpired");
    }
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn a_replica_can_log_in_with_a_certificate() {
    let mut scene = Scene::new();
    scene.issue("server", "localhost", FOR_LOCALHOST, 2);
    scene.issue("client", "gate", "", 2);
    scene.serve("cert");
    scene.refuses("localhost", "sslmode=require", "client certificate");
    scene.accepts("localhost", "sslmode=require&sslcert=~/client.crt&sslkey=~/client.key");
}
