//! Server-sent events. They are written anew, so that the client reads just what the gate has read.
//!
//! The parsers on offer drop the comments that keep a stream alive, or have no bound on an event.

use std::mem::take;

/// An event without any field stands for a comment.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Event {
    pub(super) kind: Option<String>,
    pub(super) id: Option<String>,
    /// The milliseconds that the client should wait before it reconnects.
    pub(super) retry: Option<u64>,
    /// Its lines are joined by spaces, which are the same to JSON.
    pub(super) data: Option<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Parser {
    line: Vec<u8>,
    event: Event,
    is_after_carriage_return: bool,
}

impl Event {
    pub(super) fn of(message: String) -> Self {
        Self { data: Some(message.into_bytes()), ..Self::default() }
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        if self == Self::default() {
            return b":\n\n".into();
        }
        let retry = self.retry.map(|retry| retry.to_string());
        let texts = [("event", self.kind), ("id", self.id), ("retry", retry)];
        let fields = texts.map(|(name, text)| (name, text.map(String::into_bytes)));
        let mut bytes = Vec::new();
        for (name, value) in fields.into_iter().chain([("data", self.data)]) {
            let Some(value) = value else { continue };
            [name.as_bytes(), b": ", &value, b"\n"].iter().for_each(|it| bytes.extend(*it));
        }
        bytes.push(b'\n');
        bytes
    }
}

impl Parser {
    /// The events that `chunk` completes.
    pub(super) fn push(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let is_second_half = self.is_after_carriage_return && piece == b"\n";
            self.is_after_carriage_return = piece.ends_with(b"\r");
            match piece {
                _ if is_second_half => {}
                [rest @ .., b'\r' | b'\n'] => {
                    self.line.extend_from_slice(rest);
                    events.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        events
    }

    /// The size of the event that is not yet complete.
    pub(super) fn held_bytes(&self) -> usize {
        let Event { kind, id, data, .. } = &self.event;
        let texts = kind.iter().chain(id).map(String::len);
        self.line.len() + texts.chain(data.iter().map(Vec::len)).sum::<usize>()
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = take(&mut self.line);
        if line.is_empty() {
            return Some(take(&mut self.event)).filter(|event| *event != Event::default());
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (name, value) = (parts.next()?, parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match (name, &mut self.event.data) {
            (b"", _) => return Some(Event::default()),
            (b"data", Some(data)) => data.extend(b" ".iter().chain(value)),
            (b"data", data) => *data = Some(value.into()),
            (b"event", _) => self.event.kind = Some(text()),
            (b"id", _) => self.event.id = Some(text()),
            (b"retry", _) => self.event.retry = text().parse().ok(),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_reads_the_same_with_any_line_ending_and_wherever_it_is_split() {
        let stream = "\u{feff}id: 7\nretry:5\ndata\n\n: alive\nevent: message\ndata:[1,\ndata: 2]\nodd: 1\n\n\ndata: cut";
        for ending in ["\n", "\r\n", "\r"] {
            let stream = stream.replace('\n', ending);
            for size in 1..stream.len() {
                let mut parser = Parser::default();
                let events = stream.as_bytes().chunks(size).flat_map(|chunk| parser.push(chunk));
                assert_eq!(
                    String::from_utf8(events.flat_map(Event::into_bytes).collect()).unwrap(),
                    "id: 7\nretry: 5\ndata: \n\n:\n\nevent: message\ndata: [1, 2]\n\n"
                );
            }
        }
    }
}
