//! Go is given a package's path, and looks up the module that holds it: some start of that path.

use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_core::text::among;

/// The hosts on which a module's path goes on with its owner and its name.
const WITH_OWNERS: &str = "github.com gitlab.com bitbucket.org codeberg.org golang.org";
/// The hosts on which it goes on with its name alone.
const WITHOUT_OWNERS: &str = "k8s.io sigs.k8s.io google.golang.org cloud.google.com go.uber.org \
    go.opentelemetry.io go.mongodb.org go.temporal.io entgo.io modernc.org mvdan.cc rsc.io filippo.io";

/// Whether a part of a module's path is one such as `v2`.
pub fn is_major_version(part: &str) -> bool {
    part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok())
}

/// Whether it is one that makes another module: `v0` and `v1` are only folders.
pub(crate) fn is_later_major(part: &str) -> bool {
    is_major_version(part) && !among("v0 v1", part)
}

/// For a path on a command line, which is mostly a module's own or a program's.
pub fn module_of(path: &str) -> Package {
    let parts: Vec<&str> = path.split('/').collect();
    let has_owners = among(WITH_OWNERS, parts[0]);
    let major = parts.iter().position(|part| is_major_version(part)).map(|at| at + 1);
    let shortest = major.unwrap_or(if has_owners { 3 } else { 2 }).min(parts.len());
    let before_commands = parts.iter().position(|part| *part == "cmd").unwrap_or(parts.len());
    let likeliest =
        if has_owners || major.is_some() { shortest } else { before_commands.max(shortest) };
    among_starts(&parts, shortest, likeliest)
}

/// For an imported path, which often lies deep in its module, in folders such as `core/v1`.
pub fn module_of_import(path: &str) -> Package {
    let parts: Vec<&str> = path.split('/').collect();
    let root = if among(WITH_OWNERS, parts[0]) { 3 } else { 2 }.min(parts.len());
    let is_known = among(WITH_OWNERS, parts[0]) || among(WITHOUT_OWNERS, parts[0]);
    let ends_in_version = |part: &&str| part.rsplit('.').next().is_some_and(is_later_major);
    match parts.get(root) {
        Some(next) if is_later_major(next) => among_starts(&parts, root + 1, root + 1),
        _ if is_known => among_starts(&parts, root, root),
        _ => {
            let version = parts.iter().position(ends_in_version).map(|at| at + 1);
            among_starts(&parts, root, version.unwrap_or(3).clamp(root, parts.len()))
        }
    }
}

/// The module of `likeliest` parts, or else any of at least `shortest`.
fn among_starts(parts: &[&str], shortest: usize, likeliest: usize) -> Package {
    let mut module = Package::new(Ecosystem::Go, parts[..likeliest].join("/"));
    let others = (shortest..=parts.len()).filter(|count| *count != likeliest);
    module.or.extend(others.map(|count| parts[..count].join("/")));
    module
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_leads_to_a_module_that_can_be_looked_up() {
        for (module, inside) in [
            ("github.com/jackc/pgx/v5", "/pgxpool"),
            ("github.com/aws/aws-sdk-go-v2", "/aws/signer/v4"),
            ("golang.org/x/sync", "/errgroup"),
            ("k8s.io/api", "/core/v1"),
            ("gopkg.in/yaml.v3", ""),
            ("go.etcd.io/etcd/client/v3", "/concurrency"),
            ("gorm.io/driver/postgres", ""),
            ("gonum.org/v1/gonum", "/mat"),
            ("gocloud.dev", ""),
        ] {
            assert_eq!(module_of_import(&[module, inside].concat()).name, module);
        }
    }
}
