//! An RFC 3161 authority: `openssl ts`, behind HTTP on loopback.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use tempfile::TempDir;

use crate::Ran;

/// It gives fractions of a second and every optional field, as some public authorities do.
const SETTINGS: &str = "\
[req]
distinguished_name = name
[name]
[root]
basicConstraints = critical,CA:true
keyUsage = critical,keyCertSign
[signer]
extendedKeyUsage = critical,timeStamping
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256
ess_cert_id_alg = sha256
accuracy = secs:1, millisecs:500
clock_precision_digits = 3
ordering = yes
tsa_name = yes
";

/// Each one has a CA of its own.
pub struct Authority {
    pub url: String,
    /// The certificate of its CA, in PEM form.
    pub ca_file: PathBuf,
    office: Arc<Mutex<Office>>,
}

struct Office {
    folder: TempDir,
    /// A status and a body to give in the place of a stamp.
    false_answer: Option<(u16, Vec<u8>)>,
    queries: usize,
}

impl Authority {
    pub fn start() -> Self {
        let folder = TempDir::with_prefix("tallygate-authority-").unwrap();
        let office = Office { folder, false_answer: None, queries: 0 };
        office.write("settings", SETTINGS.as_bytes());
        let new = "req -config settings -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        let certify = "x509 -req -in signer.csr -CA ca.pem -CAkey ca.key -set_serial 2";
        for arguments in [
            format!("{new} -x509 -extensions root -subj /CN=Root -keyout ca.key -out ca.pem"),
            format!("{new} -subj /CN=Stamps -keyout signer.key -out signer.csr"),
            format!("{certify} -extfile settings -extensions signer -out signer.pem"),
        ] {
            office.openssl(&arguments).exits(0);
        }

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/tsr", listener.local_addr().unwrap());
        let ca_file = office.file("ca.pem");
        let office = Arc::new(Mutex::new(office));
        let open = Arc::downgrade(&office);
        thread::spawn(move || {
            for (stream, office) in listener.incoming().map_while(|it| it.ok().zip(open.upgrade()))
            {
                // A client may rightly hang up on a false answer.
                let _ = office.lock().unwrap().serve(&stream);
            }
        });
        Self { url, ca_file, office }
    }

    /// The reply that stamps `bytes`, got without HTTP or any code of Tallygate's.
    pub fn stamp(&self, bytes: &[u8]) -> Vec<u8> {
        let office = self.office.lock().unwrap();
        office.write("stamped", bytes);
        office.openssl("ts -query -data stamped -sha256 -cert -out query").exits(0);
        office.reply()
    }

    /// Whether `openssl ts -verify` takes `reply` as this authority's stamp of `bytes`.
    pub fn has_stamped(&self, bytes: &[u8], reply: &[u8]) -> bool {
        let office = self.office.lock().unwrap();
        office.write("stamped", bytes);
        office.write("reply", reply);
        office.openssl("ts -verify -data stamped -in reply -CAfile ca.pem").code == 0
    }

    /// Answers each query with this status and body, or with `None` honestly again.
    pub fn answer_with(&self, answer: Option<(u16, Vec<u8>)>) {
        self.office.lock().unwrap().false_answer = answer;
    }

    /// How many have come over HTTP.
    pub fn queries(&self) -> usize {
        self.office.lock().unwrap().queries
    }
}

impl Office {
    fn serve(&mut self, mut stream: &TcpStream) -> io::Result<()> {
        let mut request = BufReader::new(stream);
        let head = request.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        let head: Vec<String> = head.map(|line| line.to_lowercase()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let mut query = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        request.read_exact(&mut query)?;
        self.queries += 1;
        self.write("query", &query);

        let is_query = head.iter().any(|line| line == "content-type: application/timestamp-query");
        let honest = || if is_query { (200, self.reply()) } else { (415, Vec::new()) };
        let (status, body) = self.false_answer.clone().unwrap_or_else(honest);
        let headers = "Content-Type: application/timestamp-reply\r\nConnection: close";
        write!(
            stream,
            "HTTP/1.1 {status} -\r\n{headers}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        )?;
        stream.write_all(&body)
    }

    fn reply(&self) -> Vec<u8> {
        self.openssl("ts -reply -config settings -queryfile query -out reply").exits(0);
        fs::read(self.file("reply")).unwrap()
    }

    fn openssl(&self, arguments: &str) -> Ran {
        Ran::of(Command::new("openssl").args(arguments.split(' ')).current_dir(&self.folder), b"")
    }

    fn write(&self, name: &str, content: &[u8]) {
        fs::write(self.file(name), content).unwrap();
    }

    fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }
}
