//! The hosts that a call contacts, and whether it publishes.

mod addresses;
mod phrases;

use addresses::{hosts_in, hosts_in_options, starts_unknown};
use phrases::Spoken;
use tallygate_catalogue::{Level, Meaning, PackageUse, Term, own_operands};
use tallygate_core::effects::Publishing;
use tallygate_core::form::{Form, Role};
use tallygate_core::hosts::{Contact, UNTOLD};
use tallygate_core::text::one_line;

use crate::limits::MAX_HOSTS;
use crate::marks;
use crate::programs::{Started, is_elsewhere};
use crate::walk::Walker;

const PROXY_VARIABLES: [&str; 6] =
    ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];

impl Walker<'_> {
    /// Notes what a program's entries say of the network. A dry run still contacts its hosts.
    pub(crate) fn note_network(&mut self, started: &Started, levels: &[Level<'_, String>]) {
        // In `docker run IMAGE --help`, it is the image's program that is asked.
        let asks_for_help = |Level { program, args, .. }: &Level<String>| {
            args.has("--help") && (program.starts.is_none() || args.operands.is_empty())
        };
        if levels.iter().any(asks_for_help) {
            return;
        }
        for host in self.hosts_of(levels) {
            self.add_contact(started.name, host);
        }
        if let Some(run) = self.effects.runs.get_mut(started.run) {
            run.publishes = run.publishes.max(publishing(levels));
        }
    }

    fn hosts_of(&self, levels: &[Level<'_, String>]) -> Vec<String> {
        let mut words: Vec<(&str, Meaning)> = Vec::new();
        for (at, Level { program, .. }) in levels.iter().enumerate() {
            if !program.contacts.is_empty() {
                let spoken = Spoken::new(levels, at);
                program.contacts.iter().for_each(|it| words.extend(self.addresses(&spoken, it)));
            }
        }
        let heeds_proxies = |level: &Level<String>| {
            !level.program.contacts.is_empty() || !level.program.ecosystem.is_empty()
        };
        if levels.iter().any(heeds_proxies) {
            let proxies = PROXY_VARIABLES.iter().filter_map(|name| self.exported(name));
            words.extend(proxies.map(|proxy| (proxy, Meaning::Address)));
        }
        for level in levels {
            words.extend(packages(level).map(|package| (package, Meaning::Url)));
        }
        words.extend(self.remotes_just_added(levels).into_iter().map(|it| (it, Meaning::Remote)));

        let mut hosts = Vec::new();
        words.iter().for_each(|(word, it)| hosts.append(&mut hosts_in(&marks::shown(word), *it)));
        levels.iter().for_each(|level| hosts.append(&mut hosts_in_options(&level.args)));
        hosts
    }

    /// The words that name hosts by one phrase.
    fn addresses<'w>(&'w self, spoken: &Spoken<'_, 'w>, phrase: &str) -> Vec<(&'w str, Meaning)> {
        let mut fits = spoken.fits(phrase);
        fits.retain(|fit| !fit.is_doubtful);
        if fits.is_empty() {
            return Vec::new();
        }
        let mut words: Vec<_> = fits.iter().flat_map(|fit| fit.addresses.clone()).collect();
        // Where one end of a copy is plainly on another machine, an unknown one is on this.
        if words.iter().any(|(word, it)| *it == Meaning::Remote && is_elsewhere(word)) {
            words.retain(|(word, it)| *it != Meaning::Remote || is_elsewhere(word));
        }
        for term in Term::all_in(phrase) {
            match term {
                Term::AddressInOption(names, notation) => {
                    let values = names.split('|').flat_map(|name| spoken.values(name));
                    words.extend(values.map(|value| (value, notation)));
                }
                Term::AddressInVariable(names, notation) => {
                    let values = names.split('|').filter_map(|name| self.exported(name));
                    words.extend(values.map(|value| (value, notation)));
                }
                _ => {}
            }
        }
        words
    }

    /// A remote's name is no address, unless this very call has said what it stands for.
    fn remotes_just_added(&self, levels: &[Level<'_, String>]) -> Vec<&str> {
        if levels.first().is_none_or(|level| level.program.path != "git") {
            return Vec::new();
        }
        let used = match own_operands(levels)[..] {
            ["push" | "fetch" | "pull" | "ls-remote", ref rest @ ..] => rest.first().copied(),
            _ => return Vec::new(),
        };
        let runs = self.effects.runs.iter().filter(|run| run.program == "git");
        let added = runs.filter_map(|run| match run.operands().take(4).collect::<Vec<_>>()[..] {
            ["remote", "add" | "set-url", name, url] => Some((name, url)),
            _ => None,
        });
        added.filter(|(name, _)| used.is_none_or(|it| it == *name)).map(|(_, url)| url).collect()
    }

    /// Notes the hosts in one word.
    pub(crate) fn contact(&mut self, by: &str, word: &str, notation: Meaning) {
        hosts_in(&marks::shown(word), notation).into_iter().for_each(|it| self.add_contact(by, it));
    }

    /// Like [`Self::contact`], but a host that cannot be told is left out.
    pub(crate) fn contact_if_told(&mut self, by: &str, word: &str, notation: Meaning) {
        let told = hosts_in(&marks::shown(word), notation).into_iter().filter(|it| it != UNTOLD);
        told.for_each(|host| self.add_contact(by, host));
    }

    /// Bash opens a connection in the place of a file such as `/dev/tcp/HOST/PORT`.
    pub(crate) fn contact_by_redirect(&mut self, file: &str) {
        if let Some(place) = file.strip_prefix("/dev/tcp/").or(file.strip_prefix("/dev/udp/")) {
            self.contact("the shell", place.split('/').next().unwrap_or(place), Meaning::Host);
        }
    }

    /// The addresses that a tool's route names.
    pub(crate) fn contact_by_tool(&mut self, form: &Form<'_>) {
        let tool = &form.call.tool;
        for url in form.texts(Role::Url).map(|url| marks::inert(url.trim())) {
            // A bare word is the tool's own name for a page, such as one that a search has found.
            let is_bare = !url.contains(['.', ':', '/']) && !starts_unknown(&url);
            match is_bare && !matches!(url.as_str(), "" | "localhost") {
                true => self.add_contact(tool, UNTOLD.to_owned()),
                false => self.contact(tool, &url, Meaning::Address),
            }
        }
        for word in form.words_around_urls().filter(|word| word.contains("://")) {
            self.contact(tool, &marks::inert(word), Meaning::Url);
        }
    }

    fn add_contact(&mut self, by: &str, host: String) {
        let by = one_line(&marks::shown(by), 100);
        let all = &mut self.effects.contacts;
        let mut contact = Contact::new(host, by);
        if all.len() >= MAX_HOSTS && !all.contains(&contact) {
            UNTOLD.clone_into(&mut contact.host);
        }
        if !all.contains(&contact) {
            all.push(contact);
        }
    }
}

/// The packages that a manager fetches, each of which may be written as a URL.
fn packages<'a>(level: &Level<'a, String>) -> impl Iterator<Item = &'a str> {
    let Level { program, args, .. } = level;
    let count = match program.packages {
        _ if program.has_subcommands => 0,
        Some(PackageUse::Installs) => usize::MAX,
        Some(PackageUse::Runs | PackageUse::MayFetch) => 1,
        _ => 0,
    };
    let operands = args.operands.iter().copied().skip(program.own_operands).take(count);
    let named = args.values_of(Meaning::Package).chain(args.values_of(Meaning::ExtraPackages));
    operands.chain(named)
}

const DRY_RUN: &str = "--dry-run";

fn publishing(levels: &[Level<'_, String>]) -> Publishing {
    if levels.iter().all(|level| level.program.publishes.is_empty()) {
        return Publishing::default();
    }
    let is_dry = levels.iter().any(|level| level.args.is_on(DRY_RUN));
    let publishers = levels.iter().enumerate().filter(|(_, it)| !it.program.publishes.is_empty());
    let fits = publishers.flat_map(|(at, level)| {
        let spoken = Spoken::new(levels, at);
        // Some programs ignore the option, and their phrases say so by naming it.
        let phrases = level.program.publishes.iter().filter(|it| !is_dry || it.contains(DRY_RUN));
        phrases.flat_map(move |phrase| spoken.fits(phrase))
    });
    let only_rehearses = |level: &Level<String>| level.args.is_harmless() || level.has_bare_h();
    let surest =
        fits.map(|fit| if fit.is_doubtful { Publishing::Perhaps } else { Publishing::Yes });
    surest.max().filter(|_| !levels.iter().any(only_rehearses)).unwrap_or_default()
}
