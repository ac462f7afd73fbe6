//! The usual AWS settings: the environment first, then the profile in `~/.aws`.

mod profile;

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, Checksum};
use object_store::{ClientOptions, RetryConfig};

use profile::Profile;

/// The AWS variables that are set, by name.
type Environment = BTreeMap<String, String>;

pub(super) async fn connect(bucket: &str) -> Result<AmazonS3> {
    let variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let variables = variables.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty());
    let environment: Environment = variables.collect();

    // An error means that the program has chosen a provider already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // As in the AWS tools, an endpoint that is spelled http:// is meant.
    let options = ClientOptions::new().with_allow_http(true).with_timeout(Duration::from_secs(600));
    // The next run carries on, so an outage is not waited out.
    let retry = RetryConfig { max_retries: 4, ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
    // A bucket with Object Lock refuses an upload that has no checksum.
    builder = builder.with_checksum_algorithm(Checksum::SHA256);
    for (name, value) in &environment {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }

    let profile = Profile::load(&environment).await?;
    let open =
        [(AmazonS3ConfigKey::Region, "region"), (AmazonS3ConfigKey::Endpoint, "endpoint_url")];
    for (key, name) in open {
        if let Some(value) = profile.get(name).filter(|_| builder.get_config_value(&key).is_none())
        {
            builder = builder.with_config(key, value);
        }
    }
    // The parts of a credential never come from two places.
    if !has_credentials(&environment) {
        match profile.credentials(builder.get_config_value(&AmazonS3ConfigKey::Region)).await? {
            Some(credentials) => builder = builder.with_credentials(Arc::new(credentials)),
            // Left alone, the client would ask the instance metadata service, which no laptop has.
            None => ensure!(
                wants_instance_role(&environment),
                "there are no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                 set up the profile `{}` in ~/.aws, or set AWS_EC2_METADATA_DISABLED=false to use \
                 this instance's role",
                profile.name()
            ),
        }
    }
    Ok(builder.with_bucket_name(bucket).build()?)
}

fn has_credentials(environment: &Environment) -> bool {
    let ways: [&[&str]; 4] = [
        &["AWS_ACCESS_KEY_ID"],
        &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
        &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
        &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
    ];
    ways.iter().any(|names| names.iter().all(|name| environment.contains_key(*name)))
}

fn wants_instance_role(environment: &Environment) -> bool {
    let is_off = environment.get("AWS_EC2_METADATA_DISABLED");
    is_off.is_some_and(|is_off| is_off.eq_ignore_ascii_case("false"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_instance_role_is_used_only_on_request() {
        let with = |value: &str| [("AWS_EC2_METADATA_DISABLED".into(), value.into())].into();
        assert!(wants_instance_role(&with("False")));
        assert!(!wants_instance_role(&with("true")) && !wants_instance_role(&Environment::new()));
    }
}
