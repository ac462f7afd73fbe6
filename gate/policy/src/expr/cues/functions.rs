//! The cues of the library's functions, and which functions are harmless to leave out.

use super::{Finder, Needs, Variable};
use crate::arena::{At, Seq};
use crate::cues::{Aspect, Cue, NEAR_THE_GATE, ODD_PATH, RUN_FLAGS, TARGET_FLAGS};
use crate::expr::node::{Node, Operator};
use crate::glob;

/// These look only at their arguments or at the workspace, as do the fields that are cues.
const HARMLESS: [&str; 14] = [
    "endsWith",
    "hasOption",
    "like",
    "lowerAscii",
    "names",
    "run.output",
    "run.wraps",
    "startsWith",
    "target.keeps",
    "target.name",
    "target.path",
    "target.selective",
    "target.written",
    "target.yields",
];

impl Needs {
    /// What it takes for a target's path to fit one of the `globs`, in either letter case.
    fn of_globs(globs: impl Iterator<Item = impl AsRef<str>>) -> Option<Self> {
        let mut any_of = Self::flags([ODD_PATH]).any_of;
        for glob in globs {
            any_of.extend(glob::quads_of(glob.as_ref())?.into_iter().map(Cue::of_quad));
        }
        Some(Self { any_of, widest: Aspect::Path })
    }

    /// The same for plain `texts`, each between the two parts of a glob.
    pub(super) fn of_parts(before: &str, texts: &[Box<str>], after: &str) -> Option<Self> {
        // A star in a text would only ask for less, but braces would be taken for a choice.
        let globs =
            texts.iter().map(|text| [before, &text.replace(['{', '}'], "?"), after].concat());
        Self::of_globs(globs)
    }

    pub(super) fn near_the_gate() -> Self {
        Self { widest: Aspect::Path, ..Self::flags([NEAR_THE_GATE, ODD_PATH]) }
    }
}

impl Finder<'_> {
    /// For a function that tests an effect, or one of its fields, against some texts.
    pub(super) fn test(
        &mut self,
        function: &str,
        args: Seq,
        variables: &[Variable],
    ) -> Option<Needs> {
        let [subject, texts] = self.arena.positions(args).collect::<Vec<_>>()[..] else {
            return None;
        };
        let subject = match self.argument(subject, variables) {
            Some(Variable::Target) => "target",
            _ => self.field(subject, variables)?,
        };
        let is_path = ["target", "target.path", "target.written"].contains(&subject);
        let texts = match self.argument(texts, variables)? {
            Variable::Constant(texts) => texts,
            Variable::GatesOwn if is_path && function == "under" => {
                return Some(Needs::near_the_gate());
            }
            _ => return None,
        };
        // Braces multiply the work, to a limit that the checker has enforced.
        let work = |text: &str| text.len().saturating_mul(glob::most_choices(text));
        self.allowance.spend(texts.iter().fold(1, |sum, text| sum.saturating_add(work(text))))?;
        let is_absolute = |folder: &str| tallygate_core::paths::is_normal(folder);
        match (subject, function) {
            ("run.program", "startsWith" | "like") => {
                let starts = texts.iter().map(|text| text.as_bytes().get(..2));
                let starts = starts.map(|start| start.filter(|start| !start.contains(&b'*')));
                Some(Needs::new(Aspect::ProgramStart, starts.collect::<Option<Vec<_>>>()?))
            }
            ("target", "names") => Needs::of_globs(texts.iter()),
            (_, "under") if is_path && texts.iter().all(|it| is_absolute(it)) => {
                Needs::of_parts("", &texts, "")
            }
            ("target.name" | "target.path", "startsWith") => Needs::of_parts("", &texts, "?"),
            ("target.name" | "target.path", "endsWith") => Needs::of_parts("?", &texts, ""),
            _ => None,
        }
    }

    /// Whether it only looks at the call's effects. It may fail, since a false beside it outweighs that.
    pub(super) fn is_harmless(&mut self, at: At) -> bool {
        let is_plain = |name: &str| {
            Aspect::of_field(name).is_some()
                || RUN_FLAGS.iter().chain(&TARGET_FLAGS).chain(&HARMLESS).any(|it| *it == name)
        };
        let (mut parts, listed) = match self.node(at) {
            Some(Node::Text(_) | Node::TextsArgument(_) | Node::Variable(_)) => return true,
            Some(Node::Field(field, _)) => return field.get().is_ok_and(|it| is_plain(it.name)),
            Some(Node::Not(inner) | Node::IsText(inner, _) | Node::IsAmong(inner, _)) => {
                return self.is_harmless(inner);
            }
            Some(Node::Member(owner, _) | Node::HasMember(owner, _)) => {
                return self.field(owner, &[]) == Some("platform");
            }
            Some(Node::Binary(Operator::Equal | Operator::Unequal, left, right)) => {
                (vec![left, right], Seq::default())
            }
            Some(Node::And(all) | Node::Or(all)) => (Vec::new(), all),
            Some(Node::Apply(body, args)) => (vec![body], args),
            Some(Node::Native(entry, args)) if entry.get().is_ok_and(|it| is_plain(it.name)) => {
                (Vec::new(), args)
            }
            _ => return false,
        };
        parts.extend(self.arena.positions(listed));
        parts.into_iter().all(|part| self.is_harmless(part))
    }
}
