//! Whether the server's certificate is trusted.
//!
//! rustls keeps to the rules of the web. libpq also takes what PostgreSQL's manual tells people to
//! make: a certificate that is its own root, one of version 1, and one that has only a common name.

use std::sync::atomic::{AtomicBool, Ordering};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::{ID_CE_NAME_CONSTRAINTS, ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::BasicConstraints;
use x509_cert::spki::{AlgorithmIdentifierOwned, ObjectIdentifier};
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub(crate) struct Verifier {
    /// Without these, any certificate will do.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
    was_asked: AtomicBool,
}

impl Verifier {
    pub(crate) fn new(
        roots: Option<Vec<CertificateDer<'static>>>,
        checks_name: bool,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        Self { roots, checks_name, algorithms, was_asked: false.into() }
    }

    /// Whether the connection that it was made for uses TLS.
    pub(crate) fn was_asked(&self) -> bool {
        self.was_asked.load(Ordering::SeqCst)
    }

    /// Whether `root` is an authority without limits, and has itself signed `certificate`.
    fn has_signed(&self, root: &Certificate, certificate: &Certificate) -> bool {
        let (issuer, signed) = (&root.tbs_certificate, &certificate.tbs_certificate);
        let is_authority = issuer.version == Version::V1
            || matches!(issuer.get::<BasicConstraints>(), Ok(Some((_, limits))) if limits.ca);
        let key = &issuer.subject_public_key_info;
        let Ok(message) = signed.to_der() else { return false };
        let (key_bytes, signature) =
            (key.subject_public_key.raw_bytes(), certificate.signature.raw_bytes());
        is_authority
            && !has_extension(root, ID_CE_NAME_CONSTRAINTS)
            && issuer.subject == signed.issuer
            && self.algorithms.all.iter().any(|algorithm| {
                is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
                    && is_algorithm(&signed.signature, &algorithm.signature_alg_id())
                    && algorithm.verify_signature(key_bytes, &message, signature).is_ok()
            })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.was_asked.store(true, Ordering::SeqCst);
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(der)?;
        if roots.contains(der) {
            check_dates(&certificate, now)?;
        } else if certificate.tbs_certificate.version == Version::V1 {
            let mut roots = roots.iter().filter_map(|root| parse(root).ok());
            if !roots.any(|root| self.has_signed(&root, &certificate)) {
                return Err(CertificateError::UnknownIssuer.into());
            }
            check_dates(&certificate, now)?;
        } else {
            let (parsed, mut store) = (ParsedCertificate::try_from(der)?, RootCertStore::empty());
            store.add_parsable_certificates(roots.iter().cloned());
            let all = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, all)?;
        }
        if self.checks_name && has_extension(&certificate, ID_CE_SUBJECT_ALT_NAME) {
            verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
        } else if self.checks_name && !has_common_name(&certificate, &name.to_str()) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, der, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(der)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Words for the operator, where those of rustls are terse.
pub(crate) fn explain(error: &Error) -> String {
    use CertificateError::{BadSignature, NotValidForName, Other, UnknownIssuer};
    match error {
        Error::InvalidCertificate(why @ (UnknownIssuer | BadSignature | Other(_))) => {
            format!("the server's certificate is not trusted by sslrootcert ({why})")
        }
        Error::InvalidCertificate(NotValidForName) => {
            "the server's certificate is not valid for the name of its host".into()
        }
        other => other.to_string(),
    }
}

fn parse(der: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = &certificate.tbs_certificate.validity;
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => {
            Err(CertificateError::NotValidYet)
        }
        now if now > validity.not_after.to_unix_duration().as_secs() => {
            Err(CertificateError::Expired)
        }
        _ => Ok(()),
    }
}

fn has_extension(certificate: &Certificate, id: ObjectIdentifier) -> bool {
    certificate.tbs_certificate.extensions.iter().flatten().any(|it| it.extn_id == id)
}

fn is_algorithm(identifier: &AlgorithmIdentifierOwned, encoded: &[u8]) -> bool {
    let mut bytes = Vec::new();
    identifier.encode_value(&mut bytes).is_ok() && bytes == encoded
}

/// A name that starts with `*.` stands for any one label there.
fn has_common_name(certificate: &Certificate, host: &str) -> bool {
    let mut parts = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let Some(name) = parts.find(|part| part.oid == COMMON_NAME) else { return false };
    match (name.value.value().strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, of_host))) => domain.eq_ignore_ascii_case(of_host.as_bytes()),
        _ => name.value.value().eq_ignore_ascii_case(host.as_bytes()),
    }
}
