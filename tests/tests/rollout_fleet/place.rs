//! Where the fleet ships to: a folder, or the S3 server that `tests/live/rollout.py` has started.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tallygate_tests::Ran;

/// The URL that the guide uses.
pub(crate) const URL: &str = "s3://audit/agents";

pub(crate) enum Place {
    Folder(PathBuf),
    S3 { endpoint: String },
}

impl Place {
    pub(crate) fn url(&self) -> &str {
        match self {
            Self::Folder(folder) => folder.to_str().unwrap(),
            Self::S3 { .. } => URL,
        }
    }

    /// `collector` may do anything there, and `machine` only what the manual grants.
    pub(crate) fn sign_in(&self, user: &str, command: &mut Command) {
        if let Self::S3 { endpoint } = self {
            command.env("AWS_ENDPOINT_URL", endpoint).env("AWS_REGION", "us-east-1");
            command.env("AWS_ACCESS_KEY_ID", user).env("AWS_SECRET_ACCESS_KEY", "dummy");
        }
    }

    pub(crate) fn read(&self, name: &str) -> String {
        match self {
            Self::Folder(folder) => fs::read_to_string(folder.join(name)).unwrap(),
            Self::S3 { endpoint } => request(endpoint, name, &[], ""),
        }
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let put = ["-X", "PUT", "--data-binary", "@-", "-H", "content-type: text/plain"];
        match self {
            Self::Folder(folder) => fs::write(folder.join(name), text).unwrap(),
            Self::S3 { endpoint } => drop(request(endpoint, name, &put, text)),
        }
    }
}

fn request(endpoint: &str, name: &str, args: &[&str], body: &str) -> String {
    let mut curl = Command::new("curl");
    curl.args(["-qsSf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
    curl.args(["-u", "collector:dummy", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
    curl.args(args).arg(format!("{endpoint}/{}/{name}", URL.trim_start_matches("s3://")));
    Ran::of(&mut curl, body.as_bytes()).exits(0).stdout
}
