//! The URL of `--state`, read as libpq reads it. No error quotes it, since it may hold a password.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::TargetSessionAttrs;

use crate::PASSWORD_VARIABLE;
use crate::tls::{self, Tls};

/// For each host, unless the URL has `connect_timeout`.
const REACH_WITHIN: Duration = Duration::from_secs(2);
const LOG_IN_WITHIN: Duration = Duration::from_secs(2);

pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) tls: Tls,
    pub(crate) connect_within: Duration,
    pub(crate) uses_password_variable: bool,
}

impl Address {
    pub(crate) fn parse(
        url: &str,
        user_home: &Path,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let is_postgres = |scheme: &str| {
            ["postgres", "postgresql"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
        };
        let Some((_, rest)) = url.trim().split_once("://").filter(|(it, _)| is_postgres(it)) else {
            return Err("its URL must look like postgres://USER@HOST:PORT/DATABASE".into());
        };
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        // Otherwise a part of the password would be taken for a host, and be sent to a name server.
        if place.matches('@').count() > 1 || query.contains('@') {
            return Err("in its URL's password and options, write @ as %40 and ? as %3F".into());
        }
        let (mut of_tls, mut others) = (BTreeMap::new(), Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=').filter(|(name, _)| tls::OPTIONS.contains(name)) {
                Some((name, value)) => drop(of_tls.insert(name, percent_decode_str(value))),
                None => others.push(option),
            }
        }
        let tls = Tls::new(user_home, |name| match of_tls.get(name) {
            Some(value) => Some(value.clone().decode_utf8_lossy().into_owned()),
            None => variable(&format!("PG{}", name.to_uppercase())),
        })?;

        let parsed = format!("postgres://{place}?{}", others.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| {
            let cause = error.source().map(ToString::to_string).unwrap_or_default();
            // What follows an & in a password looks like an option.
            let may_quote_password = query.contains("password=") && cause.contains("unknown");
            let cause = if may_quote_password { "an unknown option" } else { &cause };
            format!("its URL cannot be read: {cause}")
        })?;
        let hosts = config.get_hosts().len().max(config.get_hostaddrs().len());
        if hosts == 0 {
            return Err("its URL names no host".into());
        }
        let password = variable(PASSWORD_VARIABLE)
            .filter(|_| config.get_password().is_none_or(<[u8]>::is_empty));
        if let Some(password) = &password {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("tallygate");
        }
        let reach_within = config.get_connect_timeout().copied().unwrap_or(REACH_WITHIN);
        config.connect_timeout(reach_within).ssl_mode(tls.mode);
        // A standby has locks of its own, and sums that lag.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let connect_within = reach_within.min(Duration::from_secs(3600)) * hosts as u32;
        let (connect_within, uses_password_variable) =
            (connect_within + LOG_IN_WITHIN, password.is_some());
        Ok(Self { config, tls, connect_within, uses_password_variable })
    }
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode;

    use super::*;

    fn parse(url: &str, variables: &[(&str, &str)]) -> Result<Address, String> {
        Address::parse(url, Path::new("/nonexistent"), |name| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
        })
    }

    #[test]
    fn the_url_comes_before_the_environment() {
        let variables = [("PGPASSWORD", "other"), ("PGSSLMODE", "require")];
        let full = parse(" PostgreSQL://u:p%40ss@db:6/gate?sslmode=disable\r\n", &variables);
        let full = full.unwrap().config;
        assert_eq!(full.get_password(), Some(&b"p@ss"[..]));
        assert_eq!((full.get_ssl_mode(), full.get_dbname()), (SslMode::Disable, Some("gate")));
        let bare = parse("postgres://u@db/gate", &variables).unwrap().config;
        assert_eq!(bare.get_password(), Some(&b"other"[..]));
        assert_eq!(bare.get_ssl_mode(), SslMode::Require);
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for (url, explanation) in [
            ("", "must look like"),
            ("mysql://u:hunter2@db/gate", "must look like"),
            ("host=db password=hunter2", "must look like"),
            ("postgres://u:a@hunter2@db/gate", "%40"),
            ("postgres://u:a?hunter2=b@db/gate", "%3F"),
            ("postgres://u:hunter2@db:port/gate", "port"),
            ("postgres://u:hunter2@/gate", "no host"),
            ("postgres://u:hunter2@db/gate?ssl_mode=require", "ssl_mode"),
            ("postgres://db/gate?password=a&hunter2=b", "unknown option"),
            ("postgres://u:hunter2@db/gate?sslmode=yes", "verify-full"),
            ("postgres://u:hunter2@db/gate?sslmode=", "verify-full"),
            ("postgres://u:hunter2@db/gate?sslmode=verify-ca", "sslrootcert"),
            ("postgres://u:hunter2@db/gate?sslmode=require&sslrootcert=system", "verify-full"),
            ("postgres://u:hunter2@db/gate?sslrootcert=/nonexistent/ca", "/nonexistent/ca"),
        ] {
            let error = parse(url, &[]).err().unwrap();
            assert!(error.contains(explanation) && !error.contains("hunter2"), "{url}: {error}");
        }
    }
}
