//! An answer that comes as a stream of events.

use reqwest::Response;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::cut::{Cut, unless_cut};
use super::events::{Event, Parser};
use super::exchange::Exchange;
use super::relay::Relay;
use super::room::Share;
use crate::mcp::GRACE;
use crate::mcp::message::on_one_line;

impl Relay {
    pub(super) async fn stream(
        &self,
        exchange: &Exchange,
        mut answer: Response,
        client: mpsc::Sender<Event>,
        can_resume: bool,
    ) {
        let Err(cut) = self.pass_events(exchange, &mut answer, &client, can_resume).await else {
            // A connection is only used again if its answer was read to the end.
            tokio::spawn(timeout(
                GRACE,
                async move { while let Ok(Some(_)) = answer.chunk().await {} },
            ));
            return;
        };
        drop(answer);
        for error in self.break_off(exchange, &cut).await {
            let _ = client.send_timeout(Event::of(error), GRACE).await;
        }
    }

    /// Passes each event on as it arrives, until all requests are answered.
    async fn pass_events(
        &self,
        exchange: &Exchange,
        answer: &mut Response,
        client: &mpsc::Sender<Event>,
        can_resume: bool,
    ) -> Result<(), Cut> {
        let conversation = &exchange.conversation;
        let (mut parser, mut share) = (Parser::default(), Share::default());
        loop {
            let chunk = async { answer.chunk().await.map_err(|error| self.broken(error)) };
            let chunk = unless_cut(exchange, client.closed(), chunk).await?;
            let chunk =
                chunk.ok_or_else(|| Cut::Passing(self.upstream.did("closed the stream")))?;
            share.resize(parser.held_bytes() + chunk.len())?;
            for mut event in parser.push(&chunk) {
                if event.kind.as_deref() == Some("endpoint") {
                    // It tells the client to post its calls elsewhere.
                    return Err(Cut::Final(self.upstream.did("speaks the old HTTP+SSE transport")));
                }
                let was_awaited = conversation.awaits_answer();
                if let Some(id) = event.id.as_ref().filter(|id| can_resume && !id.is_empty()) {
                    exchange.note_event(id);
                }
                if let Some(data) = event.data.take_if(|data| !data.is_empty()) {
                    // Recorded first, so that the client's next call is judged in the light of it.
                    event.data = Some(on_one_line(self.gating.observe(conversation, data).await));
                }
                let is_last = was_awaited && !conversation.awaits_answer();
                let sent = async { Ok(client.send(event).await) };
                let _ = unless_cut(exchange, client.closed(), sent).await?;
                if is_last {
                    return Ok(());
                }
            }
            share.resize(parser.held_bytes())?;
        }
    }
}
