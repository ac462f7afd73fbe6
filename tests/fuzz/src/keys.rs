//! Fixed keys, with which a fuzzer's bytes get behind signatures.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use sha2::{Digest, Sha256};
use tallygate_receipts::{Enrolled, KeyFile, SigningKey};

pub static MACHINE: LazyLock<SigningKey> = LazyLock::new(|| named("tallygate-00000001"));
pub static COLLECTOR: LazyLock<SigningKey> =
    LazyLock::new(|| named("tallygate-collector-00000002"));
pub static RELEASER: LazyLock<SigningKey> = LazyLock::new(|| named("tallygate-release-00000003"));

/// An auditor's key file with those three.
pub static ENROLLED: LazyLock<KeyFile> = LazyLock::new(|| {
    Vec::from([&MACHINE, &COLLECTOR, &RELEASER].map(|key| Enrolled::from(key.public()))).into()
});

fn named(name: &str) -> SigningKey {
    const ED25519: &[u8] = &[1];
    let seed = *blake3::hash(name.as_bytes()).as_bytes();
    let public = ed25519_dalek::SigningKey::from_bytes(&seed).verifying_key();
    let id = Sha256::digest([name.as_bytes(), b"\n", ED25519, public.as_bytes()].concat());
    let id = u32::from_be_bytes([id[0], id[1], id[2], id[3]]);
    let line = format!("PRIVATE+KEY+{name}+{id:08x}+{}", BASE64.encode([ED25519, &seed].concat()));
    crate::on_disk(line.as_bytes(), |file| SigningKey::read(file).unwrap())
}
