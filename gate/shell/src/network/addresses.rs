//! The hosts in a word, in each of the notations that the catalogue names.
//!
//! Words come as they are shown, with `$NAME`, `$(…)` or `{}` for what is unknown. No host's name
//! holds those signs, so a host with an unknown part cannot be told, whatever the rest may be.

use tallygate_catalogue::{Args, BUILT_IN, Meaning};
use tallygate_core::hosts::{UNTOLD, ipv6, is_host};
use tallygate_core::text::among;

use crate::marks;
use crate::programs::is_elsewhere;
use crate::syntax::is_name;

/// What follows these is a file, a socket, a bucket or the data itself.
const HOSTLESS_SCHEMES: &str =
    "file unix npipe fd sqlite s3 gs about data blob chrome javascript mailto";
/// Clients take any number of slashes after these.
const WEB_SCHEMES: &str = "http https ftp ftps ws wss";
/// npm's short forms, as in `github:team/lib`.
const FORGES: [(&str, &str); 3] =
    [("github", "github.com"), ("gitlab", "gitlab.com"), ("bitbucket", "bitbucket.org")];

pub(super) fn hosts_in(word: &str, notation: Meaning) -> Vec<String> {
    let word = word.trim();
    match notation {
        _ if word.is_empty() => Vec::new(),
        Meaning::Address => of_address(word),
        Meaning::Host => of_login(word),
        Meaning::Url => of_url_or_name(word),
        Meaning::Remote => of_remote(word),
        Meaning::Image => of_image(word),
        Meaning::Database => of_database(word),
        Meaning::Setting => of_setting(word),
        Meaning::SshCommand => of_ssh_command(word),
        Meaning::Reroutes => fields(word).get(2).map(|to| of_login(to)).unwrap_or_default(),
        Meaning::Tunnel => of_tunnel(word),
        Meaning::Socket => of_socket(word),
        Meaning::AddressesInFile if among("/dev/null none", word) => Vec::new(),
        _ => untold(),
    }
}

/// The hosts in the options of a program.
pub(super) fn hosts_in_options(args: &Args) -> Vec<String> {
    let mut hosts = Vec::new();
    for notation in Meaning::NOTATIONS.into_iter().filter(|notation| args.has_any(*notation)) {
        args.values_of(notation).for_each(|it| hosts.extend(hosts_in(&marks::shown(it), notation)));
    }
    hosts
}

fn untold() -> Vec<String> {
    vec![UNTOLD.to_owned()]
}

pub(super) fn starts_unknown(word: &str) -> bool {
    word.starts_with('$') || word.starts_with("{}")
}

fn is_path(word: &str) -> bool {
    word.starts_with(['/', '.', '~']) || word == "-"
}

fn is_in_scheme(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+-.".contains(c)
}

/// The scheme of a word that is a URL from its start, and what follows its colon.
fn as_url(word: &str) -> Option<(String, &str)> {
    let (scheme, rest) = word.split_once(':')?;
    let is_scheme =
        scheme.chars().all(is_in_scheme) || scheme.strip_prefix('$').is_some_and(is_name);
    let scheme = scheme.rsplit('+').next()?.to_ascii_lowercase();
    // In `data:x@host`, `data` is a user's name.
    let is_known = (among(WEB_SCHEMES, &scheme) || among(HOSTLESS_SCHEMES, &scheme))
        && (rest.starts_with('/') || !authority(rest).contains('@'));
    (is_scheme && (rest.starts_with("//") || is_known)).then_some((scheme, rest))
}

fn authority(text: &str) -> &str {
    text.split(['/', '?', '#']).next().unwrap_or(text)
}

fn of_url(word: &str) -> Option<Vec<String>> {
    let (scheme, rest) = as_url(word)?;
    if among(HOSTLESS_SCHEMES, &scheme) {
        return Some(Vec::new());
    } else if among(WEB_SCHEMES, &scheme) {
        return Some(of_authority(rest.trim_start_matches(['/', '\\'])));
    }
    let mut hosts = of_authority(rest.strip_prefix("//").unwrap_or(rest));
    if let Some((_, query)) = rest.split_once('?').filter(|_| scheme.starts_with("postgres")) {
        hosts.extend(of_keywords(query.split('&')));
    }
    Some(hosts)
}

/// `text` starts after the slashes of a URL.
fn of_authority(text: &str) -> Vec<String> {
    let whole = authority(text);
    if let Some(open) = whole.find('{') {
        return of_choices(&text[..open], &text[open + 1..]).unwrap_or_else(untold);
    }
    // To a browser a backslash ends the host, and to curl it is part of the user's name.
    let readings = [whole].into_iter().chain(whole.split_once('\\').map(|(start, _)| start));
    let places = readings.flat_map(|it| it.rsplit('@').next().unwrap_or(it).split(','));
    places.filter(|place| !place.is_empty()).map(without_port).collect()
}

/// curl fetches `{a,b}.example.com` once for each choice. `rest` follows the opening brace.
fn of_choices(before: &str, rest: &str) -> Option<Vec<String>> {
    const MOST: usize = 16;
    let (choices, after) = rest.split_once('}')?;
    let choices: Vec<String> =
        choices.split(',').take(MOST + 1).map(|it| [before, it, after].concat()).collect();
    let is_simple = (2..=MOST).contains(&choices.len())
        && choices.iter().all(|choice| !authority(choice).contains('{'));
    is_simple.then(|| choices.iter().flat_map(|choice| of_authority(choice)).collect())
}

/// A variable in the port's place is taken for a port. What a command prints there could be anything.
fn without_port(place: &str) -> String {
    let host = if ipv6(place).is_some() { place } else { fields(place)[0] };
    let port = &place[host.len()..];
    match host {
        _ if port.contains(['(', '{']) => UNTOLD,
        // HTTPie and others write `:3000` for this machine.
        "" => "localhost",
        host if is_host(host) => host,
        _ => UNTOLD,
    }
    .to_owned()
}

/// The parts between colons, of which one in brackets stays whole. There is at least one.
fn fields(text: &str) -> Vec<&str> {
    let mut is_in_brackets = false;
    let parts = text.split(|c| {
        is_in_brackets = c == '[' || is_in_brackets && c != ']';
        c == ':' && !is_in_brackets
    });
    parts.collect()
}

fn of_address(word: &str) -> Vec<String> {
    match word.strip_prefix("//") {
        Some(rest) => of_authority(rest),
        None if is_path(word) => Vec::new(),
        None => of_url(word).unwrap_or_else(|| of_authority(word)),
    }
}

/// Here a user's name may hold any sign, and a socket's path may stand in the host's place.
fn of_login(word: &str) -> Vec<String> {
    if word.contains("://") {
        return of_address(word);
    }
    // SQL Server's clients write `tcp:host,1433`.
    let places = word.trim_start_matches("tcp:").split(',').enumerate();
    let places = places.filter(|(at, place)| *at == 0 || place.parse::<u16>().is_err());
    let places = places.map(|(_, place)| place.rsplit('@').next().unwrap_or(place));
    places.filter(|it| !it.is_empty() && !is_path(it) && *it != "none").map(without_port).collect()
}

/// Most such words are files or packages, so an unknown one counts only if its name tells of a URL.
fn of_url_or_name(word: &str) -> Vec<String> {
    let Some((before, rest)) = word.split_once(':') else {
        let name = authority(word).to_ascii_lowercase();
        let tells_of_url = name.split(['$', '_']).any(|it| it.ends_with("url") || it == "uri");
        return if starts_unknown(word) && tells_of_url { untold() } else { Vec::new() };
    };
    // A package's name may stand in front, as in `name @ git+https://…`.
    let scheme = before.trim_end_matches(is_in_scheme).len();
    match before.rsplit_once('@') {
        _ if rest.starts_with("//") => of_url(&word[scheme..]).unwrap_or_default(),
        _ if let Some((_, host)) = FORGES.iter().find(|(short, _)| before[scheme..] == **short) => {
            vec![(*host).to_owned()]
        }
        Some((_, host)) if host.contains('.') && !host.contains('/') => of_login(host),
        _ => Vec::new(),
    }
}

fn of_remote(word: &str) -> Vec<String> {
    match of_url(word).filter(|_| word.contains("://")) {
        Some(hosts) => hosts,
        None if is_elsewhere(word) => of_login(fields(word)[0]),
        None if starts_unknown(word) => untold(),
        None => Vec::new(),
    }
}

/// Without a dot or a port, the first part of an image's name is an account on the default registry.
fn of_image(word: &str) -> Vec<String> {
    match word.split_once('/') {
        _ if word.contains("://") => of_address(word),
        _ if is_path(word) => Vec::new(),
        _ if starts_unknown(word) => untold(),
        Some((first, _)) if first.contains(['.', ':', '$']) || first == "localhost" => {
            vec![without_port(first)]
        }
        _ => Vec::new(),
    }
}

fn of_database(word: &str) -> Vec<String> {
    of_url(word).unwrap_or_else(|| match starts_unknown(word) {
        true => untold(),
        false => of_keywords(word.replace(" =", "=").replace("= ", "=").split_whitespace()),
    })
}

/// PostgreSQL's `host=NAME` and `hostaddr=ADDRESS`.
fn of_keywords<'w>(pairs: impl Iterator<Item = &'w str>) -> Vec<String> {
    let named = pairs.filter_map(|it| it.split_once('=')).filter(|it| among("host hostaddr", it.0));
    named.flat_map(|(_, host)| of_login(host.trim_matches('\''))).collect()
}

/// `NAME=VALUE` or `NAME VALUE`, as ssh, git, wget and Cargo take their settings.
fn of_setting(word: &str) -> Vec<String> {
    let (key, value) = word.split_once(['=', ' ', '\t']).unwrap_or((word, ""));
    let value = value.trim_start_matches(['=', ' ', '\t']).trim_matches(['"', '\'']);
    let (section, name) = key.rsplit_once('.').unwrap_or(("", key));
    let notation = match name.to_ascii_lowercase().as_str() {
        _ if starts_unknown(key) => return untold(),
        "proxy" | "http_proxy" | "https_proxy" | "ftp_proxy" => Meaning::Address,
        "hostname" | "proxyjump" => Meaning::Host,
        "url" | "pushurl" => Meaning::Remote,
        "registry" | "index" => Meaning::Url,
        "sshcommand" => Meaning::SshCommand,
        "localforward" => return value.split(' ').skip(1).flat_map(of_tunnel).collect(),
        "insteadof" | "pushinsteadof" => return of_remote(section.trim_start_matches("url.")),
        "proxycommand" | "input" if value != "none" => return untold(),
        _ => return Vec::new(),
    };
    hosts_in(value, notation)
}

fn of_ssh_command(line: &str) -> Vec<String> {
    if starts_unknown(line) {
        return untold();
    }
    let words = line.split_whitespace().skip(1).map(|word| word.trim_matches(['"', '\'']));
    let words: Vec<&str> = words.collect();
    BUILT_IN.get("ssh").map(|ssh| hosts_in_options(&Args::parse(&words, &ssh))).unwrap_or_default()
}

/// At the far end of a tunnel, `localhost` is the server that is logged in to.
fn of_tunnel(word: &str) -> Vec<String> {
    match fields(word)[..] {
        [.., "localhost" | "127.0.0.1" | "[::1]", _] => Vec::new(),
        [.., host, port] if !is_path(port) => of_login(host),
        [whole] if starts_unknown(whole) => untold(),
        _ => Vec::new(),
    }
}

fn of_socket(word: &str) -> Vec<String> {
    let parts = fields(word.split(',').next().unwrap_or(word));
    let kind = parts[0].to_ascii_lowercase();
    let kind = kind.trim_end_matches("-connect").trim_end_matches("-sendto");
    let hosts = match kind.trim_end_matches(['4', '5', '6']) {
        _ if starts_unknown(word) => return untold(),
        "tcp" | "udp" | "sctp" | "openssl" | "ssl" => 1,
        "proxy" | "socks" | "socks4a" => 2,
        _ => 0,
    };
    parts.iter().skip(1).take(hosts).flat_map(|host| of_login(host)).collect()
}
