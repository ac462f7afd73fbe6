//! Which files are sensitive, and the vendors that their paths name.

use serde::{Deserialize, Serialize};

use super::tables::{Sources, Tables};
use crate::glob;
use crate::snapshot::Semantics;

/// A row of `[[evidence.sensitive]]`. Rows may share a class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Class {
    pub(super) class: String,
    #[serde(default)]
    pub(super) paths: Vec<String>,
    #[serde(default)]
    vendors: Vec<String>,
}

/// What makes a file sensitive.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Place<Text> {
    pub(super) class: Text,
    /// The vendor whose docs a remedy offers if the file has no subjects. It may be empty.
    pub(super) example: Text,
    glob: Text,
}

/// The sensitive paths that one file of a pack or a policy lists.
#[derive(Serialize, Deserialize)]
pub(super) struct Places<Text> {
    places: Vec<Place<Text>>,
    /// The last of these that fits a path decides, and one that starts with `!` takes back.
    exempt: Vec<Text>,
}

impl Places<String> {
    pub(super) fn of(rows: &[Class], exempt: &[String], semantics: Semantics) -> Self {
        // A choice without a slash fits a file's name, though another in the same braces has one.
        let choices = |glob: &String| match glob::starts_with_choice(glob) && glob.contains('/') {
            true if glob::validate(glob).is_ok() => glob::choices(glob, semantics),
            _ => vec![glob.clone()],
        };
        let mut places = Vec::new();
        for row in rows {
            let example = row.vendors.first().filter(|_| !semantics.is_first());
            places.extend(row.paths.iter().flat_map(choices).map(|glob| Place {
                class: row.class.clone(),
                example: example.cloned().unwrap_or_default(),
                glob: glob.to_lowercase(),
            }));
        }
        let exempt = exempt.iter().flat_map(choices).map(|glob| glob.to_lowercase()).collect();
        Self { places, exempt }
    }

    pub(super) fn borrowed(&self) -> Places<&str> {
        let places = self.places.iter();
        let places =
            places.map(|it| Place { class: &*it.class, example: &*it.example, glob: &*it.glob });
        Places {
            places: places.collect(),
            exempt: self.exempt.iter().map(String::as_str).collect(),
        }
    }
}

/// `path` starts from the project, and is in small letters.
pub(super) fn place_of<'t>(tables: &Tables<'t>, path: &str) -> Option<Place<&'t str>> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let matches = |glob: &str| {
        may_match(glob, path)
            && fast_glob::glob_match(glob, if glob.contains('/') { path } else { name })
    };
    tables.sensitive.iter().find_map(|Places { places, exempt }| {
        let place = places.iter().find(|place| matches(place.glob))?;
        let last = exempt.iter().rfind(|glob| matches(glob.trim_start_matches('!')));
        last.is_none_or(|glob| glob.starts_with('!')).then_some(*place)
    })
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
                convex/schema.ts drizzle/schema.ts src/drizzle/schema/users.ts src/db/schema.ts \
                lib/db/schema/users.ts drizzle/0000_init.sql drizzle.config.ts db/schema.rb db/structure.sql \
                db/migrate/20240101_add_lab_test.rb database/migrations/2024_users.php migrations/1_a/up.sql",
            ),
            (
                Some("auth"),
                "middleware.ts src/auth.config.ts use-auth.tsx a/oauth_client.py lib/auth/session.ts \
                app/api/auth/[...nextauth]/route.ts pages/api/auth/[...nextauth].js app/auth/callback/route.ts \
                src/app/(auth)/login/actions.ts app/api/login/route.ts src/authmiddleware.ts internal/auth/jwt.go \
                config/initializers/devise.rb apps/docs/middleware.ts",
            ),
            (
                Some("billing"),
                "src/stripeclient.ts app/api/webhooks/route.ts server/v1/billing/a.js \
                app/api/webhooks/stripe/route.ts app/api/stripe/portal/route.ts pages/api/billing/v1/a.ts \
                app/checkout/route.ts app/controllers/payments_controller.rb",
            ),
            (
                Some("deployment"),
                "dockerfile.dev apps/a/vercel.json docker-compose.prod.yaml .github/workflows/ci.yml \
                main.tf infra/prod.tfvars infra/envs/test/main.tf k8s/base/web.yaml charts/web/templates/service.yaml \
                kustomization.yaml api-deployment.yml .gitlab-ci.yml .gitlab/ci/test.yml .github/workflows/test.yml",
            ),
            (
                None,
                "src/author.ts docs/auth.md auth/deep/a.ts app/checkout/page.tsx migrations/readme.md schema.ts \
                src/auth.test.ts app/api/auth/[...nextauth]/route.spec.ts tests/test_auth.py auth/auth_test.go \
                __tests__/billing.ts e2e/checkout.ts spec/models/payment_spec.rb src/checkout.stories.tsx \
                test/fixtures/db/migrate/1_a.rb testdata/k8s/pod.yaml docs/examples/main.tf docs/dockerfile.md \
                prisma/migrations/readme.md apps/docs/tests/auth.ts shop.tests/paymenttests.cs src/git/checkout.rs \
                config/locales/en.yml .terraform/modules/a/main.tf",
            ),
        ] {
            for path in paths.split_whitespace() {
                assert_eq!(place_of(&tables, path).map(|place| place.class), class, "{path}");
            }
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
