//! Deno takes a script wherever it takes a package, and has two registries.

use tallygate_catalogue::Level;
use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_core::text::among;
use tallygate_source::package_in;

/// How one of Deno's commands reads a spec that has no scheme.
pub(super) struct Deno {
    pub(super) is_told_jsr: bool,
    /// Many a package's name ends in `.js`, and only these commands take no scripts.
    takes_only_packages: bool,
}

impl Deno {
    /// `None` for any other program.
    pub(super) fn of(levels: &[Level<'_, &str>]) -> Option<Self> {
        let first = levels.first().filter(|first| first.program.path == "deno")?;
        let has = |names| levels.iter().any(|level| level.args.has(names));
        let subcommand = first.args.operands.first()?;
        Some(Self {
            is_told_jsr: has("--jsr"),
            takes_only_packages: among("add update outdated", subcommand)
                || (among("install i", subcommand) && !has("-g --global")),
        })
    }

    pub(super) fn package(&self, spec: &str) -> Option<Package> {
        let ending = spec.rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_script = among("ts tsx mts cts jsx mjs cjs json", ending)
            || (ending == "js" && !self.takes_only_packages);
        // Deno's standard library is on JSR alone.
        let is_jsr = self.is_told_jsr || spec.starts_with("@std/");
        let ecosystem = if is_jsr { Ecosystem::Jsr } else { Ecosystem::Npm };
        package_in(ecosystem, spec).filter(|_| !is_script)
    }
}
