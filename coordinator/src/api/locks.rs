//! What holds a lane, and ending a lock that is stuck.

use relay_proto::v1::*;
use relay_rules::{Lock, Reason, Right, State};

use super::Rpc;
use crate::{lanes::Action, present, refusal::Result};

impl Rpc {
    pub async fn diagnose_lock(
        &self,
        request: DiagnoseLockRequest,
    ) -> Result<DiagnoseLockResponse> {
        let Some(Lock { exchange, waiting, token }) = self.lock(&request.binding).await? else {
            return Ok(DiagnoseLockResponse::default());
        };
        Ok(DiagnoseLockResponse {
            held: true,
            exchange_id: exchange.key().id.clone(),
            caller: exchange.key().caller.clone(),
            state: present::state(exchange.state()),
            reason: exchange.standing.reason.code().into(),
            waiting: waiting as u32,
            recoverable: exchange.state() == State::Uncertain,
            token,
        })
    }

    pub async fn recover_lock(&self, request: RecoverLockRequest) -> Result<RecoverLockResponse> {
        let lock = self.lock(&request.binding).await?.filter(|lock| lock.token == request.token);
        let Lock { exchange, token, .. } = lock.ok_or(Reason::StaleToken)?;
        if exchange.key().caller != self.caller.name {
            self.caller.require(Right::Admin, &exchange.frozen.binding.name)?;
        }
        if exchange.state() != State::Uncertain {
            return Err(Reason::LockActive.into());
        }
        // However slow the read, since the holder is ended after it whether or not anyone waits.
        self.core.act(&exchange, Action::Recover { token }).await?;
        let exchange = self.core.existing(exchange.key()).await?;
        let progressed = "the holder turned out to be making progress";
        match exchange.state() {
            state if state.is_final() => {
                Ok(RecoverLockResponse { exchange: self.show(&exchange).await? })
            }
            State::Uncertain => Err(Reason::StaleToken.into()),
            _ => Err(Reason::LockActive.because(progressed).into()),
        }
    }

    async fn lock(&self, binding: &str) -> Result<Option<Lock>> {
        let binding = self.core.binding(&self.caller, Right::Read, binding).await?;
        self.core.diagnose(&binding.target).await
    }
}
