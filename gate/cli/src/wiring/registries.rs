//! Filling `[evidence.registries]` from the settings of the user's own package managers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::Result;
use tallygate_engine::Gate;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use crate::output::{say, warn};

/// An ecosystem, a file from the home or from a folder that a variable names, and its keys.
const FILES: &str = "npm ~/.npmrc registry
    npm $NPM_CONFIG_USERCONFIG registry
    npm $XDG_CONFIG_HOME/pnpm/rc registry
    npm ~/Library/Preferences/pnpm/rc registry
    npm ~/.yarnrc registry
    npm ~/.yarnrc.yml npmregistryserver
    npm ~/.bunfig.toml registry url scopes
    python $PIP_CONFIG_FILE index-url extra-index-url
    python $XDG_CONFIG_HOME/pip/pip.conf index-url extra-index-url
    python ~/.pip/pip.conf index-url extra-index-url
    python ~/Library/Application_Support/pip/pip.conf index-url extra-index-url
    python $XDG_CONFIG_HOME/uv/uv.toml index-url extra-index-url url
    cargo $CARGO_HOME/config.toml index registry
    cargo $CARGO_HOME/config index registry
    go $XDG_CONFIG_HOME/go/env goproxy
    go ~/Library/Application_Support/go/env goproxy";
const VARIABLES: &str = "npm npm_config_registry NPM_CONFIG_REGISTRY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER
    python PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL
    go GOPROXY
    brew HOMEBREW_API_DOMAIN";
/// Commands that print the registry in use, a built-in default too, without going to the network.
const QUESTIONS: &str = "npm npm config get registry --no-update-notifier --logs-max=0
    python pip3 index --help
    go go env GOPROXY";

/// Adds the registries that the user's policy lacks. Nothing is ever taken out of the list.
pub(super) fn fill(gate: &Gate, dry_run: bool) -> Result<()> {
    // Starting other programs is slow, and is worth it only to someone who uses the pack.
    let ask = !dry_run && gate.own_policy()?.gathers_evidence();
    let mut found = configured(gate.home().user_home(), ask);
    let policy = read(&gate.home().policy_file()).parse::<DocumentMut>().unwrap_or_default();
    for (ecosystem, addresses) in &mut found {
        let listed = policy
            .get("evidence")
            .and_then(|table| table.get("registries")?.get(ecosystem)?.as_array());
        addresses.retain(|address| {
            !listed.into_iter().flatten().any(|old| old.as_str() == Some(address))
        });
    }
    found.retain(|_, addresses| !addresses.is_empty());
    if !dry_run && !found.is_empty() {
        gate.edit_policy(|document| {
            found.iter().for_each(|(ecosystem, addresses)| {
                list_in(document, ecosystem).into_iter().for_each(|list| list.extend(addresses))
            });
        })?;
    }
    let verb = if dry_run { "Would list" } else { "Listed" };
    for (ecosystem, addresses) in &found {
        addresses
            .iter()
            .for_each(|address| say(format_args!("{verb} your {ecosystem} registry {address}")));
    }
    Ok(())
}

fn list_in<'a>(document: &'a mut DocumentMut, ecosystem: &str) -> Option<&'a mut Array> {
    let table = |parent: &'a mut dyn TableLike, name: &str| {
        let mut unwritten_if_empty = Table::new();
        unwritten_if_empty.set_implicit(true);
        parent.entry(name).or_insert(Item::Table(unwritten_if_empty)).as_table_like_mut()
    };
    let registries = table(table(document.as_table_mut(), "evidence")?, "registries")?;
    registries.entry(ecosystem).or_insert(toml_edit::value(Array::new())).as_array_mut()
}

fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let split = table.lines().filter_map(|row| row.trim().split_once(' '));
    split.map(|(ecosystem, rest)| (ecosystem, rest.split(' ').collect()))
}

fn configured(home: &Path, ask: bool) -> BTreeMap<&'static str, BTreeSet<String>> {
    let mut values: Vec<(&str, String)> = Vec::new();
    for (ecosystem, words) in rows(FILES) {
        let (text, keys) =
            (located(words[0], home).map(|path| read(&path)).unwrap_or_default(), &words[1..]);
        let found = match text.parse::<DocumentMut>() {
            Ok(document) if ecosystem == "cargo" || words[0].ends_with(".toml") => {
                in_toml(document.as_item(), keys, false)
            }
            _ => in_lines(&text, keys),
        };
        values.extend(found.into_iter().map(|value| (ecosystem, value)));
    }
    for (ecosystem, names) in rows(VARIABLES) {
        values.extend(names.iter().filter_map(|name| Some((ecosystem, env::var(name).ok()?))));
    }
    values.extend(
        rows(QUESTIONS)
            .filter(|_| ask)
            .filter_map(|(ecosystem, argv)| Some((ecosystem, answer_to(&argv)?))),
    );

    let mut found: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (ecosystem, value) in &values {
        // Any other index of Cargo's is a git repository, which has no pages.
        let urls = urls_in(value, *ecosystem == "go")
            .filter(|_| *ecosystem != "cargo" || value.starts_with("sparse+"));
        for url in urls {
            match without_credentials(url) {
                Some(address) => drop(found.entry(ecosystem).or_default().insert(address)),
                None => warn(format_args!(
                    "the address of a {ecosystem} registry may hold a secret, so it was not listed"
                )),
            }
        }
    }
    found
}

fn located(file: &str, home: &Path) -> Option<PathBuf> {
    let (start, rest) = file.split_once('/').unwrap_or((file, ""));
    let set = env::var_os(start.trim_start_matches('$')).filter(|value| !value.is_empty());
    let base = match (start, set) {
        ("~", _) => home.to_owned(),
        (_, Some(value)) => value.into(),
        ("$XDG_CONFIG_HOME", None) => home.join(".config"),
        ("$CARGO_HOME", None) => home.join(".cargo"),
        _ => return None,
    };
    Some(if rest.is_empty() { base } else { base.join(rest.replace('_', " ")) })
}

fn read(path: &Path) -> String {
    let bytes = path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

/// The values of `key = value`, `key: value` and `key "value"`, and the indented lines that go on with one.
fn in_lines(text: &str, keys: &[&str]) -> Vec<String> {
    let mut is_wanted = false;
    let mut values = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        let (before, value) = line.split_at(
            line.find("http://")
                .into_iter()
                .chain(line.find("https://"))
                .min()
                .unwrap_or(line.len()),
        );
        if !before.is_empty() {
            let key = before.to_lowercase().replace('_', "-");
            let key = key
                .trim_end_matches(['=', ':', ' ', '\t', '"', '\''])
                .rsplit(':')
                .next()
                .unwrap_or_default();
            is_wanted = keys.contains(&key);
        }
        values.extend(is_wanted.then(|| value.split(" #").next().unwrap_or(value).to_owned()));
    }
    values
}

fn in_toml(item: &Item, keys: &[&str], is_wanted: bool) -> Vec<String> {
    let in_table = |table: &dyn TableLike| -> Vec<String> {
        let wanted = |key: &str| keys.contains(&key) || (is_wanted && key.starts_with('@'));
        table.iter().flat_map(|(key, item)| in_toml(item, keys, wanted(key))).collect()
    };
    match (item.as_table_like(), item.as_array_of_tables(), item.as_array()) {
        (Some(table), ..) => in_table(table),
        (_, Some(tables), _) => tables.iter().flat_map(|table| in_table(table)).collect(),
        (.., Some(values)) => values
            .iter()
            .flat_map(|value| in_toml(&value.clone().into(), keys, is_wanted))
            .collect(),
        _ => item.as_str().filter(|_| is_wanted).map(str::to_owned).into_iter().collect(),
    }
}

fn answer_to(argv: &[&str]) -> Option<String> {
    let mut command = Command::new(argv[0]);
    // Outside any project, whose settings are not the user's and could have a toolchain fetched.
    command.args(&argv[1..]).current_dir("/").env("GOTOOLCHAIN", "local").env("COLUMNS", "1000");
    let output = command.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    // pip tells its index only in the help for that option.
    let answer = text
        .split_once("--index-url")
        .map_or(&*text, |(_, help)| help.split(')').next().unwrap_or(help));
    Some(answer.to_owned())
}

fn urls_in(value: &str, has_commas: bool) -> impl Iterator<Item = &str> {
    let words = value.split(move |c: char| c.is_whitespace() || (has_commas && ",|".contains(c)));
    words.filter_map(|word| {
        Some(
            word[word.find("https://").or_else(|| word.find("http://"))?..]
                .trim_end_matches(['"', '\'']),
        )
    })
}

/// The address without its user, password and query. `None` if what is left may still hold a secret.
fn without_credentials(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let host = authority.rsplit('@').next()?.split(['?', '#']).next()?;
    // A slash in a password makes the start of it look like a host.
    if path.contains('@') && (authority.contains(':') || !host.contains('.')) {
        return None;
    }
    let path = path.split(['?', '#']).next()?.trim_end_matches('/');
    let is_token = |part: &str| {
        let has = |test: fn(char) -> bool| part.contains(test);
        part.len() >= 12 && (has(|c| c.is_ascii_uppercase()) || has(|c| c.is_ascii_digit()))
    };
    let is_plain =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@+~[]".contains(c));
    let is_safe =
        !host.is_empty() && is_plain(host) && is_plain(path) && !path.split('/').any(is_token);
    is_safe.then(|| format!("{scheme}://{host}/{path}").trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_credential_is_kept() {
        let kept = Some("https://packages.example:8443/simple".to_owned());
        assert_eq!(
            without_credentials("https://dev:p@ss@packages.example:8443/simple/?token=a"),
            kept
        );
        for url in [
            "https://dev:123/456@packages.example/simple",
            "https://packages.example/t0kenT0kenT0ken/team",
            "https://packages.example/${TOKEN}/team",
        ] {
            assert_eq!(without_credentials(url), None, "{url}");
        }
    }
}
