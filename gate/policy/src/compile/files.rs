//! The files that a policy is compiled from, read and checked against the format.

use std::collections::BTreeSet;

use tallygate_core::Layer;
use tallygate_core::text::plain;

use crate::document::Item;
use crate::problem::{Flaw, Problem, Severity};
use crate::snapshot::{self, BuiltIn, Origin, Semantics, StoredLayer};
use crate::{Source, format, packs, routes};

/// A span's `file` counts the layers first, and the packs after them.
#[derive(Clone)]
pub(crate) struct Files {
    pub(crate) layers: Vec<LayerFile>,
    pub(crate) packs: Vec<(String, Item)>,
    pub(crate) routes: Item,
    /// The built-in routes that say what arguments mean. A snapshot of release 0.1 gives only
    /// families, and takes these from this build.
    pub(crate) route_arguments: Item,
    pub(crate) semantics: Semantics,
    /// The path and the text of each file.
    texts: Vec<(String, String)>,
    pub(super) flaws: Vec<Flaw>,
    /// The built-in packs, routes and programs of its day, if this was read from a snapshot.
    pub(super) stored: Option<BuiltIn>,
}

#[derive(Clone)]
pub(crate) struct LayerFile {
    pub(crate) layer: Layer,
    pub(crate) trusted: bool,
    pub(crate) policy: Item,
}

/// The policy of a layer that is decided on its own.
pub(crate) struct Merged {
    pub(crate) layer: Layer,
    pub(crate) policy: Item,
}

impl LayerFile {
    pub(crate) fn decided_as(&self) -> Layer {
        if self.layer == Layer::Project && self.trusted { Layer::User } else { self.layer }
    }

    pub(super) fn is_untrusted(&self) -> bool {
        self.decided_as() == Layer::Project
    }
}

impl Files {
    pub(crate) fn read(sources: &[Source]) -> Self {
        let mut files = Self::with_built_in_routes();
        let keys = format::policy_keys();
        for Source { layer, path, text, trusted } in sources {
            let policy = files.parse(path, text, &keys);
            files.layers.push(LayerFile { layer: *layer, trusted: *trusted, policy });
        }
        files.read_packs();
        files
    }

    /// Reads the files of this build's packs that some layer loads.
    fn read_packs(&mut self) {
        let named = self.layers.iter().flat_map(|file| packs_of(&file.policy, Layer::User));
        let always = packs::DEFAULT.iter().copied().filter(|_| self.has_only_untrusted());
        let wanted: BTreeSet<String> =
            named.chain(always).chain([packs::GATE]).map(str::to_owned).collect();
        for file in packs::FILES.iter().filter(|file| wanted.contains(file.pack())) {
            let pack = self.parse(&format!("packs/{}", file.path), file.text, &format::pack_keys());
            self.packs.push((file.pack().to_owned(), pack));
        }
    }

    pub(crate) fn from_origin(origin: Origin) -> Self {
        let mut files = Self::with_built_in_routes();
        files.semantics = origin.semantics;
        for StoredLayer { layer, trusted, policy } in origin.layers {
            let policy = files.restore(layer.as_str(), &policy, &format::policy_keys());
            files.layers.push(LayerFile { layer, trusted, policy });
        }
        let Some(built_in) = origin.built_in else {
            files.read_packs();
            return files;
        };
        files.routes = Item::from_json(usize::MAX, &built_in.routes);
        format::conform(&mut files.routes, routes::BUILT_IN_FILE, &mut files.flaws);
        if files.routes.get("usual").is_some() {
            files.route_arguments = files.routes.clone();
        }
        for (name, pack) in &built_in.packs {
            let pack = files.restore(name, pack, &format::pack_keys());
            files.packs.push((name.clone(), pack));
        }
        Self { stored: Some(built_in), ..files }
    }

    fn with_built_in_routes() -> Self {
        let (mut routes, syntax) = Item::parse(usize::MAX, packs::ROUTES);
        let mut flaws = Vec::from_iter(syntax);
        format::conform(&mut routes, routes::BUILT_IN_FILE, &mut flaws);
        Self {
            layers: Vec::new(),
            packs: Vec::new(),
            route_arguments: routes.clone(),
            routes,
            semantics: Semantics::CURRENT,
            texts: Vec::new(),
            flaws,
            stored: None,
        }
    }

    fn parse(&mut self, path: &str, text: &str, keys: &[format::Key]) -> Item {
        let text = plain(text);
        let (mut file, syntax) = Item::parse(self.texts.len(), &text);
        let mut flaws = Vec::new();
        format::conform(&mut file, keys, &mut flaws);
        // What is read past a syntax error is guesswork, and so are its faults.
        self.flaws.extend(syntax.map_or(flaws, |syntax| vec![syntax]));
        self.texts.push((path.to_owned(), text));
        file
    }

    fn restore(&mut self, name: &str, stored: &serde_json::Value, keys: &[format::Key]) -> Item {
        let mut file = Item::from_json(self.texts.len(), stored);
        format::conform(&mut file, keys, &mut self.flaws);
        self.texts.push((format!("the snapshot's {name} policy"), String::new()));
        file
    }

    pub(super) fn origin(&self) -> Origin {
        let layers = self.layers.iter().map(|LayerFile { layer, trusted, policy }| StoredLayer {
            layer: *layer,
            trusted: *trusted,
            policy: snapshot::stored(policy),
        });
        Origin {
            format: snapshot::FORMAT,
            semantics: self.semantics,
            layers: layers.collect(),
            built_in: self.stored.clone(),
        }
    }

    pub(crate) fn built_in(&self) -> BuiltIn {
        let packs = self.packs.iter().map(|(name, file)| (name.clone(), snapshot::stored(file)));
        let has_evidence = self.packs.iter().any(|(name, _)| name == "evidence");
        let programs = if has_evidence { self.evidence_programs() } else { Vec::new() };
        BuiltIn { routes: self.routes.to_json(), packs: packs.collect(), programs }
    }

    /// The catalogue's entries that the evidence pack reads. They decide verdicts as its rules do, so
    /// a snapshot holds those of its day.
    pub(super) fn evidence_programs(&self) -> Vec<serde_json::Value> {
        let entries = match &self.stored {
            Some(stored) if !stored.programs.is_empty() => return stored.programs.clone(),
            // Release 0.1 stored none, and always had these.
            Some(_) => include_str!("../evidence/programs-of-0.1.json"),
            None => tallygate_catalogue::EVIDENCE_ENTRIES,
        };
        serde_json::from_str(entries).unwrap_or_default()
    }

    fn has_only_untrusted(&self) -> bool {
        self.layers.iter().all(LayerFile::is_untrusted)
    }

    /// The layers that are decided, from the managed one down. The built-in default stands in for
    /// the user's where nothing but a cloned repository has a say.
    pub(crate) fn merged(&self) -> Vec<Merged> {
        let mut sorted: Vec<&LayerFile> = self.layers.iter().collect();
        sorted.sort_by_key(|file| (file.layer, !file.trusted));
        let mut merged = Vec::new();
        if self.has_only_untrusted() {
            merged.push(Merged { layer: Layer::User, policy: Item::parse(usize::MAX, "").0 });
        }
        for file in sorted {
            let layer = file.decided_as();
            match merged.last_mut().filter(|last| (last.layer, layer) == (Layer::User, Layer::User))
            {
                Some(user) => user.policy.overlay(file.policy.clone()),
                None => merged.push(Merged { layer, policy: file.policy.clone() }),
            }
        }
        merged
    }

    /// Whether a layer sets the kill switch. No other layer can lift it, however trusted.
    pub(crate) fn suspends(&self, mut among: impl FnMut(&LayerFile) -> bool) -> bool {
        let mut heard = self.layers.iter().filter(|file| !self.restrains(file.decided_as()));
        heard.any(|file| among(file) && says_suspended(&file.policy))
    }

    /// Whether the layer cannot suspend, and enforces only while another does. That keeps a cloned
    /// repository from stopping a person who has chosen to observe.
    pub(super) fn restrains(&self, decided_as: Layer) -> bool {
        decided_as == Layer::Project && !self.semantics.is_first()
    }

    pub(crate) fn path(&self, file: usize) -> &str {
        self.texts.get(file).map_or("the built-in default", |(path, _)| path)
    }

    pub(crate) fn locate(&self, flaw: Flaw) -> Problem {
        let file = flaw.span.file;
        flaw.locate(self.path(file), self.texts.get(file).map_or("", |(_, text)| text))
    }

    /// Each flaw once, errors first, in the order of the files.
    pub(super) fn problems(&self, mut flaws: Vec<Flaw>) -> Vec<Problem> {
        const MOST: usize = 50;
        flaws.sort_by_key(|flaw| (flaw.severity != Severity::Error, flaw.span));
        flaws.dedup_by(|later, first| later.is_at(first));
        flaws.into_iter().take(MOST).map(|flaw| self.locate(flaw)).collect()
    }
}

pub(super) fn says_suspended(policy: &Item) -> bool {
    policy.text("mandate.status") == Some("suspended")
}

/// The packs that a layer loads, besides the gate's own.
pub(crate) fn packs_of(policy: &Item, layer: Layer) -> Vec<&str> {
    let mut named: Vec<&str> = match policy.get("packs") {
        Some(_) => policy.texts("packs").collect(),
        None => packs::DEFAULT.to_vec(),
    };
    // An untrusted project does not get the `self` pack, since another layer always has it.
    named.retain(|pack| *pack != packs::SELF);
    named.extend((layer != Layer::Project).then_some(packs::SELF));
    named
}
