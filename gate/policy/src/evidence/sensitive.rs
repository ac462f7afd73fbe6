//! Which files are sensitive, and the vendors that their paths name.

use serde::{Deserialize, Serialize};

use super::tables::{Sources, Tables};

/// A row of `[[evidence.sensitive]]`. Rows may share a class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Class {
    pub(super) class: String,
    #[serde(default)]
    pub(super) paths: Vec<String>,
    #[serde(default)]
    vendors: Vec<String>,
}

/// `path` starts from the project, and is in small letters.
pub(super) fn class_of<'t>(tables: &Tables<'t>, path: &str) -> Option<&'t str> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let matches = |glob: &str| {
        may_match(glob, path)
            && fast_glob::glob_match(glob, if glob.contains('/') { path } else { name })
    };
    tables.sensitive.iter().find(|(_, glob)| matches(glob)).map(|(class, _)| *class)
}

/// Whether `path` holds one word of every list in `glob` that is only words, such as `{js,ts}`.
/// Matching tries every combination of a glob's lists, and most paths fail this far sooner.
fn may_match(glob: &str, path: &str) -> bool {
    let nests = glob.split('}').any(|part| part.matches('{').nth(1).is_some())
        || glob.contains(['\\', '!']);
    let lists = glob.rsplit('{').filter_map(|rest| Some(rest.split_once('}')?.0));
    nests
        || lists
            .filter(|list| !list.contains(['*', '?', '[']))
            .all(|list| list.split(',').any(|word| path.contains(word)))
}

impl Sources {
    pub(super) fn vendors(&self, class: &str) -> impl Iterator<Item = String> {
        let rows = self.sensitive.iter().filter(move |row| row.class == class);
        rows.flat_map(|row| &row.vendors).cloned()
    }
}

/// Whether `vendor` begins a word of `path`: `docker` is in `Dockerfile`, and `eas` not in `release`.
pub(super) fn names_vendor(path: &str, vendor: &str) -> bool {
    path.match_indices(vendor)
        .any(|(at, _)| !path[..at].ends_with(|c: char| c.is_ascii_alphanumeric()))
}

#[cfg(test)]
mod tests {
    use super::super::tables::built_in;
    use super::*;

    #[test]
    fn each_class_has_its_files_and_no_look_alikes() {
        let tables = built_in();
        for (class, paths) in [
            (
                Some("schema"),
                "db/schema.sql prisma/migrations/1/a.toml app/migrations/0001.py migration/auth.sql \
                convex/schema.ts drizzle/schema.ts src/drizzle/schema/users.ts",
            ),
            (
                Some("auth"),
                "middleware.ts src/auth.config.ts use-auth.tsx a/oauth_client.py lib/auth/session.ts",
            ),
            (
                Some("billing"),
                "src/stripeclient.ts app/api/webhooks/route.ts server/v1/billing/a.js",
            ),
            (
                Some("deployment"),
                "dockerfile.dev apps/a/vercel.json docker-compose.prod.yaml .github/workflows/ci.yml",
            ),
            (
                None,
                "src/author.ts docs/auth.md auth/deep/a.ts app/checkout/page.tsx migrations/readme.md schema.ts",
            ),
        ] {
            paths
                .split_whitespace()
                .for_each(|path| assert_eq!(class_of(&tables, path), class, "{path}"));
        }
    }

    #[test]
    fn every_built_in_vendor_has_docs_to_read() {
        let sources = built_in().sources();
        for vendor in sources.sensitive.iter().flat_map(|class| &class.vendors) {
            assert!(
                sources
                    .family
                    .iter()
                    .any(|family| family.name == *vendor && !family.sites.is_empty()),
                "{vendor}"
            );
        }
    }
}
