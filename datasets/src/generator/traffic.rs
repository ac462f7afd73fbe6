//! One person's calls: a few sessions at a time, each drawing on the templates in `traffic.txt`.

use fastrand::Rng;
use tallygate_core::{Call, Event, Time};

use crate::line::{first_word, input_of, lines_of};

const TEMPLATES: &str = include_str!("../../traffic.txt");
const PROJECTS: [&str; 4] = ["shop", "billing", "warehouse", "platform"];
const WORDS: [&str; 16] = [
    "account", "basket", "catalog", "coupon", "export", "invoice", "ledger", "notify", "order",
    "pricing", "refund", "search", "session", "shipping", "stock", "webhook",
];
const SESSIONS_AT_ONCE: usize = 3;

pub(super) struct Traffic {
    rng: Rng,
    home: String,
    /// Each tool and argument, as often as its weight says.
    templates: Vec<(&'static str, &'static str)>,
    sessions: Vec<OpenSession>,
}

struct OpenSession {
    id: String,
    project: String,
    calls_left: u32,
}

impl OpenSession {
    fn end(self) -> Event {
        Event::SessionEnd { session: self.id, cwd: self.project }
    }
}

impl Traffic {
    pub(super) fn new(rng: Rng, home: &str) -> Self {
        let weighted = lines_of(TEMPLATES).flat_map(|(_, line)| {
            let (weight, call) = first_word(line);
            std::iter::repeat_n(first_word(call), weight.parse().unwrap_or(0))
        });
        Self { rng, home: home.to_owned(), templates: weighted.collect(), sessions: Vec::new() }
    }

    /// The next call, and the end of its session if it is the last there.
    pub(super) fn next(&mut self, at: Time) -> (Call, Option<Event>) {
        while self.sessions.len() < SESSIONS_AT_ONCE {
            self.start_session();
        }
        let (tool, template) = self.templates[self.rng.usize(..self.templates.len())];
        let argument = self.fill(template);
        let index = self.rng.usize(..self.sessions.len());
        let session = &mut self.sessions[index];

        let input = input_of(tool, &argument, &session.project).unwrap_or_default();
        let mut call = Call::new(tool, input, &session.id, &session.project, at);
        call.id = Some(format!("toolu_{:024x}", self.rng.u128(..) >> 32));
        call.platform.insert("host".into(), "claude-code".into());
        call.platform.insert("permission_mode".into(), "default".into());
        session.calls_left -= 1;
        let ends = session.calls_left == 0;
        (call, ends.then(|| self.sessions.swap_remove(index).end()))
    }

    /// Ends the sessions that are still going on.
    pub(super) fn endings(self) -> impl Iterator<Item = Event> {
        self.sessions.into_iter().map(OpenSession::end)
    }

    fn start_session(&mut self) {
        let rng = &mut self.rng;
        self.sessions.push(OpenSession {
            id: crate::line::session_id(rng),
            project: format!("{}/{}", self.home, PROJECTS[rng.usize(..PROJECTS.len())]),
            calls_left: rng.u32(5..100),
        });
    }

    fn fill(&mut self, template: &str) -> String {
        let [first, second] = [(); 2].map(|()| WORDS[self.rng.usize(..WORDS.len())]);
        let number = self.rng.u32(1..400).to_string();
        template.replace("<a>", first).replace("<b>", second).replace("<n>", &number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_template_has_a_weight_and_makes_an_input() {
        let mut traffic = Traffic::new(Rng::with_seed(1), "/home/dev");
        for (number, line) in lines_of(TEMPLATES) {
            let (weight, call) = first_word(line);
            let (tool, template) = first_word(call);
            assert!(weight.parse::<usize>().is_ok(), "line {number}");
            assert!(input_of(tool, &traffic.fill(template), "/app").is_some(), "line {number}");
        }
    }
}
