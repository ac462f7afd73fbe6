//! The files that say what git ignores, and what it converts before it hashes.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use memchr::memmem;
use rustix::fs::FileType;

use crate::files::{self, Allowance, as_path};
use crate::{Checkout, folders, ignore, sure};

/// The bytes of rules that may be kept, and that names may be tried against in all.
const MAX_KEPT: u64 = 1 << 20;
const MAX_TRIED: u64 = 32 << 20;

/// How much git may alter a file's bytes on their way into the index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Conversion {
    Nothing,
    LineEnds,
    Any,
}

/// What has been read so far.
pub(crate) struct Rules {
    /// The files of the work tree, by name.
    in_tree: RefCell<BTreeMap<Vec<u8>, Rc<[u8]>>>,
    /// The patterns from outside the work tree, the one that counts most first.
    excludes: OnceCell<Option<[Vec<u8>; 2]>>,
    conversion: OnceCell<Option<Conversion>>,
    keeping: Allowance,
    trying: Allowance,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            in_tree: RefCell::default(),
            excludes: OnceCell::new(),
            conversion: OnceCell::new(),
            keeping: Allowance::of(MAX_KEPT),
            trying: Allowance::of(MAX_TRIED),
        }
    }
}

/// Goes by words alone, whichever files the attributes are for.
fn conversion_by(attributes: &[u8]) -> Conversion {
    let names_any = |words: &[&str]| {
        words.iter().any(|word| memmem::find(attributes, word.as_bytes()).is_some())
    };
    match () {
        () if names_any(&["filter", "ident", "working-tree-encoding"]) => Conversion::Any,
        () if names_any(&["text", "eol", "crlf"]) => Conversion::LineEnds,
        () => Conversion::Nothing,
    }
}

impl Checkout {
    /// Whether `name` is ignored, by itself or with a folder that holds it.
    pub(crate) fn is_ignored(&self, name: &[u8], is_folder: bool) -> Option<bool> {
        for folder in folders::above(name).filter_map(|folder| folder.strip_suffix(b"/")) {
            if self.is_itself_ignored(folder, true)? {
                return Some(true);
            }
        }
        self.is_itself_ignored(name, is_folder)
    }

    pub(crate) fn is_itself_ignored(&self, name: &[u8], is_folder: bool) -> Option<bool> {
        // Git might know the name in another spelling, and would match patterns in either case.
        sure(!self.spells_loosely)?;
        let verdict = |rules: &[u8], name| {
            self.rules.trying.spend(rules.len() as u64)?;
            ignore::verdict(rules, name, is_folder)
        };
        for folder in folders::above(name).rev() {
            let rules = self.rules_in(folder, ".gitignore")?;
            if let Some(ignores) = verdict(&rules, &name[folder.len()..])? {
                return Some(ignores);
            }
        }
        let excludes = self.rules.excludes.get_or_init(|| {
            let own = files::text(&self.location.shared.join("info/exclude"))?;
            Some([own, self.settings.user_file("core.excludesfile", "ignore")?])
        });
        for rules in excludes.as_ref()? {
            if let Some(ignores) = verdict(rules, name)? {
                return Some(ignores);
            }
        }
        Some(false)
    }

    /// The most that git might do to a file in `folder`.
    pub(crate) fn conversion_in(&self, folder: &[u8]) -> Option<Conversion> {
        let everywhere = (*self.rules.conversion.get_or_init(|| self.conversion_everywhere()))?;
        folders::above(folder).try_fold(everywhere, |most, folder| {
            Some(most.max(conversion_by(&self.rules_in(folder, ".gitattributes")?)))
        })
    }

    fn conversion_everywhere(&self) -> Option<Conversion> {
        let settings = &self.settings;
        sure(settings.value("attr.tree")?.is_none())?;
        let mut attributes = settings.user_file("core.attributesfile", "attributes")?;
        let own = self.location.shared.join("info/attributes");
        for file in settings.system_files("gitattributes").chain([own]) {
            attributes.extend(files::text(&file)?);
        }
        let keeps_line_ends = settings.flag("core.autocrlf", false) == Some(false);
        let least = if keeps_line_ends { Conversion::Nothing } else { Conversion::LineEnds };
        Some(least.max(conversion_by(&attributes)))
    }

    fn rules_in(&self, folder: &[u8], file: &str) -> Option<Rc<[u8]>> {
        let name = [folder, file.as_bytes()].concat();
        if let Some(known) = self.rules.in_tree.borrow().get(&name) {
            return Some(known.clone());
        }
        let rules: Rc<[u8]> = match self.tree.kind_of(&name)? {
            Some(FileType::RegularFile) => files::text(&self.location.root.join(as_path(&name)))?,
            // Git may take the index's copy of a file that is gone.
            None if !self.index.has(&name)? => Vec::new(),
            _ => return None,
        }
        .into();
        self.rules.keeping.spend((name.len() + rules.len()) as u64)?;
        self.rules.in_tree.borrow_mut().insert(name, rules.clone());
        Some(rules)
    }
}
