//! The options for TLS, with the meaning that libpq gives them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::certificate::Verifier;

pub(crate) const OPTIONS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

pub(crate) struct Tls {
    pub(crate) mode: SslMode,
    /// Without these, any certificate will do.
    roots: Option<Roots>,
    checks_name: bool,
    /// The files of the replica's own certificate and of its key.
    own: Option<(PathBuf, PathBuf)>,
}

enum Roots {
    System,
    File(PathBuf),
}

impl Tls {
    /// `option` gives the value of one of [`OPTIONS`].
    pub(crate) fn new(
        user_home: &Path,
        option: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let file = |name| option(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let usual = || Some(user_home.join(".postgresql/root.crt")).filter(|path| path.exists());
        let roots = file("sslrootcert").or_else(usual);
        let is_system = roots.as_deref() == Some(Path::new("system"));
        let named = option("sslmode").map(|mode| mode.to_ascii_lowercase());
        let named = named.as_deref().unwrap_or(if is_system { "verify-full" } else { "prefer" });
        let mode = match named {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err(
                    "sslmode must be disable, prefer, require, verify-ca or verify-full".into()
                );
            }
        };
        let checks_name = named == "verify-full";
        if is_system && !checks_name {
            return Err("sslrootcert=system needs sslmode=verify-full".into());
        }
        if roots.is_none() && named.starts_with("verify") {
            return Err(format!(
                "sslmode={named} needs sslrootcert: a file of trusted certificates, or `system`"
            ));
        }
        let own = match (file("sslcert"), file("sslkey")) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => return Err("sslcert and sslkey are needed together".into()),
        };
        let roots = roots.map(|path| if is_system { Roots::System } else { Roots::File(path) });
        let tls = match mode {
            SslMode::Disable => Self { mode, roots: None, checks_name, own: None },
            _ => Self { mode, roots, checks_name, own },
        };
        tls.connector().map(|_| tls)
    }

    /// The files are read for each connection, so a renewed certificate needs no restart.
    pub(crate) fn connector(&self) -> Result<(MakeRustlsConnect, Arc<Verifier>), String> {
        let roots = self.roots.as_ref().map(|roots| match roots {
            Roots::System => Ok(rustls_native_certs::load_native_certs().certs),
            Roots::File(path) => certificates_in(path),
        });
        #[allow(deprecated, reason = "ring is the one provider that is built")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Arc::new(Verifier::new(roots.transpose()?, self.checks_name, algorithms));
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone());
        let mut config = match &self.own {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| format!("cannot read the key {}: {error}", key.display()))?;
                let key = provider.key_provider.load_private_key(key);
                let key = key.map_err(|error| format!("cannot use sslkey: {error}"))?;
                // The shorter way, `with_client_auth_cert`, refuses a certificate of version 1.
                let own = CertifiedKey::new(certificates_in(certificate)?, key);
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own)))
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((MakeRustlsConnect::new(config), verifier))
    }
}

fn certificates_in(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let unreadable =
        |cause: String| format!("cannot read certificates in {}: {cause}", path.display());
    let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    match CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(unreadable("it holds none in PEM form".into())),
        found => found.map_err(|error| unreadable(error.to_string())),
    }
}
