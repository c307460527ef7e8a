//! Starting exchanges and steers.

use std::time::Duration;

use relay_proto::v1::{self, *};
use relay_rules::{
    Adoption, Boundary, Exchange, Key, Kind, Resend, Right, State, SteerReason, Target, Time,
    check_name, limits,
};
use relay_storage::Request;
use tokio::time::timeout;

use super::{Rpc, fields};
use crate::{
    follow::Follower,
    intake::Order,
    now, present,
    refusal::{Result, invalid},
    wake_ups::Origin,
};

const MESSAGE_WITHIN: Duration = Duration::from_secs(3600);
const STEER_WITHIN: Duration = Duration::from_secs(60);
const MESSAGE_ID_BYTES: usize = 1 << 10;
const ASKED_FROM: usize = 8;

impl Rpc {
    pub async fn start_exchange(
        &self,
        request: StartExchangeRequest,
    ) -> Result<StartExchangeResponse> {
        let wait = fields::duration("wait", request.wait)?;
        let key = Key { caller: self.caller.name.clone(), id: request.exchange_id.clone() };
        let order = self.order(request).await?;
        let changes = self.core.notifier.subscribe(&key);
        let (exchange, created) = self.core.start(&self.caller, order).await?;
        self.room.give_back();
        if let Some(wait) = wait {
            // It is frozen, and no error in the waiting may make that look doubtful.
            let mut follower = Follower::new(changes, exchange.clone());
            let settled = |it: &Exchange| it.ending.is_some() || it.state() == State::Uncertain;
            let _ = timeout(wait, follower.until(&self.core, settled)).await;
            if let Ok(exchange) = self.show_latest(&follower).await {
                return Ok(StartExchangeResponse { exchange, created });
            }
        }
        Ok(StartExchangeResponse { exchange: self.show(&exchange).await?, created })
    }

    pub async fn check_exchange(
        &self,
        request: CheckExchangeRequest,
    ) -> Result<CheckExchangeResponse> {
        let order = self.order(request.start.unwrap_or_default()).await?;
        self.core.check(&self.caller, &order).await.map(|()| CheckExchangeResponse {})
    }

    async fn order(&self, request: StartExchangeRequest) -> Result<Order> {
        check_name("id", &request.exchange_id)?;
        let text = limits::request(request.request, limits::REQUEST_BYTES)?;
        // Decoding images is work, which only a caller who may send can ask for.
        self.caller.require(Right::Send, &request.binding)?;
        let (attachments, contents) = self.core.uploads.examine(request.attachments).await?;
        // A variable can hold anything, and what names no conversation has no chain to pass on.
        let asked_from =
            request.asked_from.iter().take(ASKED_FROM).flat_map(|it| Target::parse(it));
        Ok(Order {
            id: request.exchange_id,
            binding: request.binding,
            kind: Kind::Message,
            request: Request { text, attachments: contents },
            attachments,
            via: request.via,
            pin: boundary(request.after_message_id)?,
            send_by: send_by(request.send_within, MESSAGE_WITHIN)?,
            resend: fields::choice("resend", request.resend, present::resend)?
                .unwrap_or(Resend::Auto),
            unless_already_asked: request.unless_already_asked,
            adoption: request.adopt.map(adoption).transpose()?,
            annotations: request.annotations,
            origin: Origin::Caller {
                reply_to: Some(request.reply_to).filter(|name| !name.is_empty()),
                asked_from: asked_from.collect(),
            },
        })
    }

    pub async fn steer(&self, request: SteerRequest) -> Result<SteerResponse> {
        check_name("key", &request.key)?;
        let reason = fields::choice("reason", request.reason, present::steer_reason)?;
        let order = Order {
            id: format!("steer:{}", request.key),
            binding: request.binding,
            kind: Kind::Steer(reason.unwrap_or(SteerReason::Corrective)),
            request: limits::request(request.request, limits::REQUEST_BYTES)?.into(),
            attachments: Vec::new(),
            via: request.via,
            pin: None,
            send_by: send_by(request.send_within, STEER_WITHIN)?,
            resend: Resend::Never,
            unless_already_asked: false,
            adoption: None,
            annotations: request.annotations,
            origin: Origin::default(),
        };
        let (exchange, created) = self.core.start(&self.caller, order).await?;
        Ok(SteerResponse { exchange: self.show(&exchange).await?, created })
    }
}

fn send_by(within: Option<prost_types::Duration>, default: Duration) -> Result<Time> {
    Ok(now() + fields::duration("send_within", within)?.unwrap_or(default))
}

fn adoption(adoption: v1::Adoption) -> Result<Adoption> {
    Ok(Adoption {
        boundary: boundary(adoption.boundary_message_id)?,
        acknowledged: adoption.acknowledged,
        resends_used: adoption.resends_used,
        client_id: Some(message_id(adoption.client_id)?).filter(|id| !id.is_empty()),
    })
}

fn boundary(id: Option<String>) -> Result<Option<Boundary>> {
    Ok(id.map(message_id).transpose()?.map(Boundary::from_id))
}

fn message_id(id: String) -> Result<String> {
    match id.len() {
        ..=MESSAGE_ID_BYTES => Ok(id),
        _ => Err(invalid(format!("a message id is over its limit of {MESSAGE_ID_BYTES} bytes"))),
    }
}
