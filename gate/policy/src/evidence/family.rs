//! Families: the packages for which one set of docs vouches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tallygate_core::evidence::Ecosystem;
use tallygate_core::text::among;
use tallygate_source::is_major_version;

use super::address::Address;
use super::tables::Sources;

/// A row of `[[evidence.family]]`. Rows may share a name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Family {
    pub(super) name: String,
    #[serde(default)]
    pub(super) sites: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    servers: Vec<String>,
    #[serde(flatten)]
    packages: BTreeMap<Ecosystem, Vec<String>>,
}

impl Family {
    /// `ecosystem` as evidence spells it, and `name` folded.
    pub(super) fn has(&self, ecosystem: &str, name: &str) -> bool {
        let Ok(ecosystem) = ecosystem.parse::<Ecosystem>() else { return false };
        let listed = self.packages.get(&ecosystem).into_iter().flatten();
        listed.map(|pattern| ecosystem.fold(pattern)).any(|pattern| {
            match pattern.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => pattern == name,
            }
        })
    }
}

impl Sources {
    fn families(&self, test: impl Fn(&Family) -> bool) -> Vec<String> {
        self.family.iter().filter(|family| test(family)).map(|family| family.name.clone()).collect()
    }

    /// A family that no table lists is known by its name alone, which only Context7 can vouch for.
    fn unlisted(&self, key: String) -> Vec<String> {
        let is_taken =
            key.is_empty() || self.family.iter().any(|family| key_of(&family.name) == key);
        if is_taken { Vec::new() } else { vec![key] }
    }

    pub(super) fn families_of(&self, ecosystem: Ecosystem, name: &str) -> Vec<String> {
        let name = ecosystem.fold(name);
        let typed = match name.strip_prefix("@types/") {
            Some(scoped) if scoped.contains("__") => format!("@{}", scoped.replace("__", "/")),
            plain => plain.unwrap_or(&name).to_owned(),
        };
        let listed = self.families(|family| {
            [&name, &typed].iter().any(|name| family.has(ecosystem.as_str(), name))
        });
        let stem = match ecosystem {
            Ecosystem::Go => typed.rsplit('/').find(|part| !is_major_version(part)),
            _ => typed.split('/').next(),
        };
        if listed.is_empty() { self.unlisted(key_of(stem.unwrap_or_default())) } else { listed }
    }

    pub(super) fn families_at(&self, address: &Address) -> Vec<String> {
        self.families(|family| family.sites.iter().any(|site| address.is_on(site)))
    }

    pub(super) fn families_served_by(&self, server: &str) -> Vec<String> {
        self.families(|family| {
            family.servers.iter().any(|listed| vendor_in(listed) == vendor_in(server))
        })
    }

    /// For a Context7 library: an id such as `/vercel/next.js`, or a name such as `Next.js`.
    pub(super) fn families_in_library(&self, library: &str) -> Vec<String> {
        let library = library.to_ascii_lowercase();
        let named = |name: &str| {
            let key = key_of(name);
            self.families(|family| {
                key_of(&family.name) == key || family.has("npm", name) || family.has("python", name)
            })
        };
        let parts: Vec<&str> = library.split('/').filter(|part| !part.is_empty()).collect();
        let (listed, name) = match parts[..] {
            // Context7's own copies of sites, named after their hosts.
            ["websites" | "llmstxt", project, ..] => {
                let is_copied = |site: &String| {
                    let site = site.replace(['.', '/'], "_");
                    project
                        .trim_start_matches("docs_")
                        .starts_with(site.trim_start_matches("docs_"))
                };
                let copied = self.families(|family| family.sites.iter().any(is_copied));
                ([copied, named(project)].concat(), project)
            }
            [owner, project, ..] if !owner.starts_with('@') => {
                let repository = Address::of_repository(&[owner, project].join("/"));
                let listed = repository.map(|at| self.families_at(&at)).unwrap_or_default();
                let is_generic =
                    among("doc docs documentation website site www llms llmstxt", project);
                (listed, if is_generic { owner } else { project })
            }
            [scope, _, ..] => (named(&library), scope),
            _ => (named(&library), library.as_str()),
        };
        if listed.is_empty() { self.unlisted(key_of(name)) } else { listed }
    }
}

fn words(name: &str) -> Vec<&str> {
    name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// `next` for `Next.js` and `nextjs`.
pub(super) fn key_of(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let mut words = words(&name);
    let endings = "js ts dev io com org net app sh docs hq labs inc ai";
    while words.len() > 1 && words.pop_if(|last| among(endings, last)).is_some() {}
    let key = words.concat();
    key.strip_suffix("js").filter(|rest| rest.len() > 2).unwrap_or(&key).to_owned()
}

/// `stripe` for `stripe-mcp`, `claude_ai_Stripe` and `plugin_payments_stripe`.
pub(super) fn vendor_in(server: &str) -> String {
    let server = server.to_ascii_lowercase();
    let own = match server.strip_prefix("plugin_") {
        Some(rest) => rest.split_once('_').map_or(rest, |(_plugin, own)| own),
        None => server.trim_start_matches("claude_ai_"),
    };
    let mut words = words(own);
    words.retain(|word| !among("mcp server docs remote", word));
    words.concat()
}

#[cfg(test)]
mod tests {
    use super::super::tables::built_in;
    use super::*;

    #[test]
    fn context7_vouches_for_a_listed_family_only_under_its_official_name() {
        let sources = built_in().sources();
        let vouches = |library, ecosystem, name| {
            let families = sources.families_of(ecosystem, name);
            sources.families_in_library(library).iter().any(|family| families.contains(family))
        };
        for library in
            ["/vercel/next.js/v15", "/websites/nextjs", "/llmstxt/nextjs_org_llms_txt", "Next.js"]
        {
            assert!(vouches(library, Ecosystem::Npm, "@next/mdx"), "{library}");
        }
        assert!(vouches("/facebook/react", Ecosystem::Npm, "@types/react-dom"));
        assert!(vouches("/someone/widget", Ecosystem::Go, "example.com/widget/v2"));
        assert!(!vouches("/someone/widget", Ecosystem::Go, "example.com/other/v2"));
        assert!(!vouches("/stranger/zod", Ecosystem::Npm, "zod"));
        assert!(!vouches("/stranger/react-dom", Ecosystem::Npm, "react-dom"));
        assert!(!vouches("/vercel/next.js", Ecosystem::Python, "next"));
    }
}
