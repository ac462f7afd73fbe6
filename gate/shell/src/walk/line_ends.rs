//! Scripts that are saved with Windows's line ends, or with a byte order mark.
//!
//! Some shells pass over those characters. Most take them for part of a word, so that a `cd` or an `exit`
//! fails and the next line runs all the same. Such a script is therefore read both ways.

use std::mem;

use tallygate_core::effects::{Run, Unreadable};

use super::{Ended, Input, Walker};

const STRAYS: [char; 2] = ['\r', '\u{feff}'];

impl Walker<'_> {
    /// Reads the text of a script that the current shell would run.
    pub(crate) fn script_code(&mut self, text: &str) -> Ended {
        let at_start = self.state.clone();
        let mut ended = self.code(text, &Input::Inherited);
        let Some(saved) = self.scripts.as_saved(text) else { return ended };

        let at_end = mem::replace(&mut self.state, at_start);
        let outer = mem::replace(&mut self.scripts.reads_as_saved, true);
        let effects = &self.effects;
        let (runs, contacts, doubts) =
            (effects.runs.len(), effects.contacts.len(), effects.unreadable.len());
        ended.output += &self.subshell(|walker| walker.code(&saved, &Input::Inherited)).output;
        (self.state, self.scripts.reads_as_saved) = (at_end, outer);

        // The first reading has judged each of these as its author meant it.
        let effects = &mut self.effects;
        let is_garbled = |run: &&mut Run| run.args.iter().any(|word| word.contains(STRAYS));
        effects.runs[runs..].iter_mut().filter(is_garbled).for_each(|run| run.program.clear());
        effects.contacts.extract_if(contacts.., |it| it.host.contains(STRAYS)).for_each(drop);
        let is_syntax = |it: &mut Unreadable| it.kind == Unreadable::SYNTAX && it.script.is_empty();
        effects.unreadable.extract_if(doubts.., is_syntax).for_each(drop);
        ended
    }

    /// Whether the way that a script is saved has made `word` the name of no file and of no option.
    pub(crate) fn is_garbled(&self, word: &str) -> bool {
        self.scripts.reads_as_saved && word.contains(STRAYS)
    }
}
