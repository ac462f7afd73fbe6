//! RFC 3161 time stamps of digests: asking for one, reading one, and having OpenSSL check one.
//!
//! Only the fields that matter here are decoded. Strict X.509 types would refuse what authorities
//! really send, such as a time with a fraction of a second.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::NaiveDateTime;
use der::asn1::{AnyRef, ObjectIdentifier};
use der::{Decode, Encode, Tag, TagNumber, Tagged};
use sha2::{Digest, Sha256};
use tallygate_core::Time;
use tallygate_core::text::{self, one_line};

/// A reply with a whole chain of certificates has under 10 KiB.
pub const LARGEST_REPLY: usize = 256 << 10;
const LARGEST_CA_FILE_MIB: u64 = 16;

const SHA_256: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.2.1");
const SIGNED_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.2");
const TST_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");
/// The statuses `granted` and `grantedWithMods`.
const GRANTED: [u32; 2] = [0, 1];

/// A request to stamp the SHA-256 of some bytes, and to send the signer's certificate along.
pub struct Query<'a> {
    stamped: &'a [u8],
    nonce: u64,
}

impl<'a> Query<'a> {
    pub fn of(stamped: &'a [u8]) -> Result<Self> {
        Ok(Self { stamped, nonce: getrandom::u64().context("cannot draw a nonce")? })
    }

    pub fn to_der(&self) -> Result<Vec<u8>> {
        let algorithm = sequence(&[SHA_256.to_der()?, AnyRef::NULL.to_der()?])?;
        let hash = AnyRef::new(Tag::OctetString, &Sha256::digest(self.stamped))?.to_der()?;
        let (version, imprint) = (1_u8.to_der()?, sequence(&[algorithm, hash])?);
        let wants_certificate = true.to_der()?;
        Ok(sequence(&[version, imprint, self.nonce.to_der()?, wants_certificate])?)
    }

    /// As [`time_of`], for a reply that has to answer this very query.
    pub fn time_of(&self, reply: &[u8]) -> Result<Time> {
        let stamp = Stamp::of(reply, self.stamped)?;
        ensure!(stamp.nonce == Some(self.nonce), "the stamp does not repeat the query's nonce");
        Ok(stamp.time)
    }
}

/// When a reply says that `stamped` existed. Its signature is left to [`check_signature`].
pub fn time_of(reply: &[u8], stamped: &[u8]) -> Result<Time> {
    Ok(Stamp::of(reply, stamped)?.time)
}

/// Has `openssl` check a reply against the certificates in the PEM file `authority`, as of the
/// stamp's own time. The inner error says why the stamp fails, the outer why nobody can tell.
pub fn check_signature(
    reply: &[u8],
    stamped: &[u8],
    authority: &Path,
) -> Result<Result<(), String>> {
    const CA_FILE: &str = "authority.pem";
    let unusable = || format!("cannot check stamps against {}", authority.display());
    let certificates = certificates_in(authority).with_context(unusable)?;
    let time = match time_of(reply, stamped) {
        Ok(time) => time,
        Err(error) => return Ok(Err(format!("{error:#}"))),
    };
    let folder = tempfile::tempdir().with_context(unusable)?;
    let mut openssl = Command::new("openssl");
    openssl.args(["ts", "-verify", "-attime", &time.timestamp().to_string()]);
    for (flag, name, content) in [
        ("-data", "stamped", stamped),
        ("-in", "reply.tsr", reply),
        ("-CAfile", CA_FILE, certificates.as_bytes()),
    ] {
        let file = folder.path().join(name);
        fs::write(&file, content).with_context(unusable)?;
        openssl.arg(flag).arg(file);
    }
    // Some authorities leave their own certificate out of a reply, so it may be in the file too.
    openssl.arg("-untrusted").arg(folder.path().join(CA_FILE));
    let ran = openssl.output().context("cannot run `openssl`").with_context(unusable)?;
    let [verdict, errors] = [&ran.stdout, &ran.stderr].map(|said| String::from_utf8_lossy(said));
    if ran.status.success() && verdict.contains("Verification: OK") {
        return Ok(Ok(()));
    }
    if errors.contains("Error loading file") {
        return Err(anyhow!("a certificate in it is damaged").context(unusable()));
    }
    if !verdict.contains("Verification: FAILED") {
        return Err(anyhow!("`openssl` failed: {}", one_line(&errors, 300)).context(unusable()));
    }
    Ok(Err(format!("the authority has not signed it: {}", last_cause(&errors))))
}

fn certificates_in(file: &Path) -> Result<String> {
    let (mut bytes, limit) = (Vec::new(), LARGEST_CA_FILE_MIB << 20);
    File::open(file)?.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is over {LARGEST_CA_FILE_MIB} MiB");
    let pem = text::plain(&text::decode(&bytes).0).to_string();
    ensure!(pem.contains("CERTIFICATE-----"), "it holds no certificate in PEM form");
    Ok(pem)
}

/// OpenSSL's errors read `THREAD:error:CODE:LIBRARY:FUNCTION:REASON:FILE:LINE:DETAIL`.
fn last_cause(errors: &str) -> String {
    let cause = |line: &str| match *Vec::from_iter(line.splitn(9, ':')) {
        [_, "error", _, _, _, reason, _, _, ""] => Some(reason.to_owned()),
        [_, "error", _, _, _, _, _, _, detail] => Some(detail.replace("Verify error:", "")),
        _ => None,
    };
    one_line(&errors.lines().rev().find_map(cause).unwrap_or_else(|| errors.to_owned()), 200)
}

/// What the authority has signed.
struct Stamp<'a> {
    algorithm: ObjectIdentifier,
    hash: &'a [u8],
    time: Time,
    nonce: Option<u64>,
}

impl<'a> Stamp<'a> {
    fn of(reply: &'a [u8], stamped: &[u8]) -> Result<Self> {
        const UNREADABLE: &str = "it is no RFC 3161 reply";
        ensure!(
            reply.len() <= LARGEST_REPLY,
            "{UNREADABLE}, being over {} KiB",
            LARGEST_REPLY >> 10
        );
        let parts = Vec::<AnyRef<'_>>::from_der(reply).ok().context(UNREADABLE)?;
        let (status, words) = parts.first().and_then(status_in).context(UNREADABLE)?;
        if !GRANTED.contains(&status) {
            bail!("the authority refused, with status {status}{words}");
        }
        let token = parts.get(1).context("the reply holds no stamp")?;
        let stamp = Self::in_token(token).context("the stamp in the reply is unreadable")?;
        ensure!(stamp.algorithm == SHA_256, "the stamp is of another hash than SHA-256");
        ensure!(*stamp.hash == *Sha256::digest(stamped), "the stamp is of other data");
        Ok(stamp)
    }

    fn in_token(token: &AnyRef<'a>) -> Option<Self> {
        let signed_data = fields(&content_of(token, SIGNED_DATA)?)?;
        let [_version, _algorithms, signed, ..] = &signed_data[..] else { return None };
        let info = value_of(&content_of(signed, TST_INFO)?, Tag::OctetString)?;
        let info = Vec::<AnyRef<'_>>::from_der(info).ok()?;
        let [_version, _policy, imprint, _serial, time, optional @ ..] = &info[..] else {
            return None;
        };
        let [algorithm, hash] = &fields(imprint)?[..] else { return None };
        let time = str::from_utf8(value_of(time, Tag::GeneralizedTime)?).ok()?;
        Some(Self {
            algorithm: fields(algorithm)?.first()?.decode_as().ok()?,
            hash: value_of(hash, Tag::OctetString)?,
            time: NaiveDateTime::parse_from_str(time, "%Y%m%d%H%M%S%.fZ").ok()?.and_utc(),
            // No other optional field is an integer.
            nonce: optional.iter().find_map(|field| field.decode_as().ok()),
        })
    }
}

/// The status of a reply, and after a colon the authority's own words, if it gave any.
fn status_in(info: &AnyRef<'_>) -> Option<(u32, String)> {
    let info = fields(info)?;
    let words = info.get(1).and_then(fields).unwrap_or_default();
    let words = words.first().map(|text| one_line(&String::from_utf8_lossy(text.value()), 200));
    Some((info.first()?.decode_as().ok()?, words.map(|it| format!(": {it}")).unwrap_or_default()))
}

/// What a CMS wrapper holds, if that is of this type.
fn content_of<'a>(wrapper: &AnyRef<'a>, expected: ObjectIdentifier) -> Option<AnyRef<'a>> {
    let [kind, content] = &fields(wrapper)?[..] else { return None };
    let explicit = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };
    let content = value_of(content, explicit).filter(|_| kind.decode_as() == Ok(expected))?;
    AnyRef::from_der(content).ok()
}

fn fields<'a>(sequence: &AnyRef<'a>) -> Option<Vec<AnyRef<'a>>> {
    sequence.decode_as().ok()
}

fn value_of<'a>(field: &AnyRef<'a>, tag: Tag) -> Option<&'a [u8]> {
    (field.tag() == tag).then(|| field.value())
}

fn sequence(encoded_fields: &[Vec<u8>]) -> der::Result<Vec<u8>> {
    AnyRef::new(Tag::Sequence, &encoded_fields.concat())?.to_der()
}
