//! A profile of `~/.aws`, read by the AWS SDK: keys, a role to assume, a process to ask, or SSO.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result};
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Connector, tls};
use aws_smithy_runtime_api::client::http::{SharedHttpConnector, http_client_fn};
use aws_types::os_shim_internal::{Env, Fs};
use aws_types::region::Region;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

use super::Environment;

/// A `credential_process` may wait for a person to sign in.
const PATIENCE: Duration = Duration::from_secs(120);
/// Credentials are renewed so long before they expire.
const MARGIN: Duration = Duration::from_secs(60);

/// The profile that `AWS_PROFILE` chooses. It need not exist.
pub(super) struct Profile {
    files: EnvConfigFiles,
    settings: ProfileSet,
}

impl Profile {
    pub(super) async fn load(environment: &Environment) -> Result<Self> {
        let mut files = EnvConfigFiles::builder();
        for (kind, variable, name) in [
            (EnvConfigFileKind::Config, "AWS_CONFIG_FILE", "config"),
            (EnvConfigFileKind::Credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        ] {
            let usual = || env::home_dir().unwrap_or_default().join(".aws").join(name);
            let file = environment.get(variable).map_or_else(usual, PathBuf::from);
            let bytes = match fs::read(&file) {
                Err(error) if is_absent(error.kind()) => Vec::new(),
                read => read.with_context(|| format!("cannot read {}", file.display()))?,
            };
            // The SDK would stumble over a byte order mark.
            files = files.with_contents(kind, encoding_rs::UTF_8.decode(&bytes).0);
        }
        let files = files.build();
        let name = environment.get("AWS_PROFILE").map_or("default", String::as_str).to_owned();
        let settings =
            aws_config::profile::load(&Fs::real(), &Env::real(), &files, Some(name.into())).await;
        Ok(Self { settings: settings.context("cannot read the AWS config or credentials")?, files })
    }

    pub(super) fn name(&self) -> &str {
        self.settings.selected_profile()
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key)
    }

    /// `None` if the profile names no way to get any.
    pub(super) async fn credentials(&self, region: Option<String>) -> Result<Option<Renewed>> {
        let client = http_client_fn(|_, _| {
            let connector = Connector::builder().proxy_config(ProxyConfig::from_env());
            let connector = connector.tls_provider(tls::Provider::Rustls(CryptoMode::Ring));
            SharedHttpConnector::new(connector.build())
        });
        // The bucket's client takes the same region when none is given.
        let region = Region::new(region.unwrap_or_else(|| "us-east-1".into()));
        let config = ProviderConfig::without_region().with_region(Some(region));
        let source = ProfileFileCredentialsProvider::builder()
            .configure(&config.with_http_client(client))
            .profile_files(self.files.clone())
            .profile_name(self.name())
            .build();
        match ask(&source).await {
            Ok(first) => Ok(Some(Renewed { source, current: Mutex::new(first) })),
            Err(CredentialsError::CredentialsNotLoaded(_)) if self.get("role_arn").is_none() => {
                Ok(None)
            }
            Err(error) => Err(error)
                .with_context(|| format!("the AWS profile `{}` gave no credentials", self.name())),
        }
    }
}

/// A service's account often has a home that it cannot enter.
fn is_absent(error: ErrorKind) -> bool {
    matches!(error, ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied)
}

async fn ask(source: &ProfileFileCredentialsProvider) -> Result<Credentials, CredentialsError> {
    let answer = tokio::time::timeout(PATIENCE, source.provide_credentials()).await;
    answer.unwrap_or_else(|_| Err(CredentialsError::provider_timed_out(PATIENCE)))
}

/// A profile's credentials, which are asked for again when they run out.
#[derive(Debug)]
pub(super) struct Renewed {
    source: ProfileFileCredentialsProvider,
    current: Mutex<Credentials>,
}

#[async_trait::async_trait]
impl CredentialProvider for Renewed {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if current.expiry().is_some_and(|end| end < SystemTime::now() + MARGIN) {
            let failed =
                |error| object_store::Error::Generic { store: "S3", source: Box::new(error) };
            *current = ask(&self.source).await.map_err(failed)?;
        }
        Ok(Arc::new(AwsCredential {
            key_id: current.access_key_id().to_owned(),
            secret_key: current.secret_access_key().to_owned(),
            token: current.session_token().map(str::to_owned),
        }))
    }
}
