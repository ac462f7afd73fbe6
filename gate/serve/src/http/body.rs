//! Reading a request, for a caller that has the right.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use http_body_util::BodyExt;
use serde_json::Value;
use tallygate_hosts::read_json;
use tokio::time::timeout;

use super::Service;
use super::connections::Peer;
use super::intake::{Arrived, Oversize};
use super::keys::Right;
use super::refusal::Refusal;
use crate::keys::Holder;

/// The body of a request whose key was accepted.
pub(super) struct Unread<'a> {
    service: &'a Service,
    peer: Arc<Peer>,
    body: Body,
}

impl Service {
    /// Who sent the request, if their key gives `right`.
    pub(super) fn admit(
        &self,
        request: Request,
        right: Right,
    ) -> Result<(Arc<Holder>, Unread<'_>), Refusal> {
        let (mut head, body) = request.into_parts();
        let peer = head.extensions.remove::<Arc<Peer>>().unwrap_or_default();
        let unread = Unread { service: self, peer, body };
        match self.keys.admit(&head.headers, right) {
            Ok(holder) => Ok((holder, unread)),
            Err(refusal) => {
                unread.discard(&refusal);
                Err(refusal)
            }
        }
    }

    /// Who sent the request, and its body.
    pub(super) async fn body(
        &self,
        request: Request,
        right: Right,
    ) -> Result<(Arc<Holder>, Vec<u8>), Refusal> {
        let (holder, unread) = self.admit(request, right)?;
        Ok((holder, unread.bytes().await?))
    }
}

impl Unread<'_> {
    async fn bytes(self) -> Result<Vec<u8>, Refusal> {
        match self.receive(Oversize::Refused).await {
            Arrived::Whole(body) => Ok(body),
            Arrived::Outlined(_, refusal) => Err(refusal),
        }
    }

    /// The body, read as the hook reads its input.
    pub(super) async fn json(self) -> Result<Value, Refusal> {
        read_json(&self.bytes().await?).map_err(Refusal::bad_request)
    }

    /// A body of any size, which may be no call.
    pub(super) async fn event(self) -> Arrived {
        self.receive(Oversize::Outlined).await
    }

    async fn receive(mut self, oversize: Oversize) -> Arrived {
        let arrived = self.service.limits.read(&mut self.body, &self.peer, oversize).await;
        if let Arrived::Outlined(outline, refusal) = &arrived
            && outline.whole().is_none()
        {
            self.discard(refusal);
        }
        arrived
    }

    /// A client that is cut off while it sends never gets to read why.
    fn discard(self, refusal: &Refusal) {
        let Self { service, mut body, .. } = self;
        service.metrics.count_refusal(refusal.status);
        let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(timeout(service.checker.timeout, discard));
    }
}
