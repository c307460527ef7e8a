//! Making, listing and revoking callers.

use std::collections::BTreeMap;

use relay_proto::v1::*;
use relay_rules::{Caller, Digest, Reason, Right, check_name};

use super::{Rpc, fields};
use crate::{
    cluster::Hint,
    now, present,
    refusal::{Result, invalid},
};

const MOST_GRANTS: usize = 1_000;

impl Rpc {
    pub fn require_root(&self) -> Result<()> {
        Ok(self.caller.require(Right::Admin, Caller::EVERY_BINDING)?)
    }

    pub async fn create_token(&self, request: CreateTokenRequest) -> Result<CreateTokenResponse> {
        self.require_root()?;
        check_name("name", &request.name)?;
        if request.name == Caller::LOCAL {
            let detail = "local is the caller that owns the home";
            return Err(Reason::TokenExists.because(detail).into());
        }
        let secret = relay_service::Token::generate()
            .map_err(|error| Reason::StoreUnavailable.because(error.to_string()))?;
        let (name, rights) = (request.name, rights(request.grants)?);
        let caller = Caller { name, secret: Digest::of(secret.expose()), rights, created: now() };
        let token = Some(token(caller.clone()));
        self.detached(|core| async move { Ok(core.store.add_caller(caller).await?) }).await?;
        Ok(CreateTokenResponse { token, secret: secret.expose().to_owned() })
    }

    pub async fn list_tokens(&self, request: ListTokensRequest) -> Result<ListTokensResponse> {
        self.require_root()?;
        let mut callers = self.core.store.callers().await?;
        callers.retain(|caller| caller.name > request.page_token);
        let size = fields::page_size(request.page_size);
        let next_page_token = fields::cut_page(&mut callers, size, |caller| &caller.name);
        Ok(ListTokensResponse { tokens: callers.into_iter().map(token).collect(), next_page_token })
    }

    pub async fn revoke_token(&self, request: RevokeTokenRequest) -> Result<RevokeTokenResponse> {
        self.require_root()?;
        if request.name == Caller::LOCAL {
            return Err(invalid("to replace the token of local, delete its file and restart"));
        }
        self.detached(|core| async move {
            core.store.remove_caller(&request.name).await?;
            core.access.revoke(&request.name);
            core.hint(|| Hint::Callers);
            Ok(RevokeTokenResponse {})
        })
        .await
    }
}

fn rights(grants: Vec<Grant>) -> Result<BTreeMap<String, Right>> {
    if !(1..=MOST_GRANTS).contains(&grants.len()) {
        return Err(invalid(format!("a token takes from 1 to {MOST_GRANTS} grants")));
    }
    let mut rights = BTreeMap::new();
    for Grant { binding, right } in grants {
        if binding != Caller::EVERY_BINDING {
            check_name("binding name", &binding)?;
        }
        let right = fields::choice("right", right, present::right)?;
        let right = right.ok_or_else(|| invalid("a grant has no right"))?;
        rights.entry(binding).and_modify(|held| *held = right.max(*held)).or_insert(right);
    }
    Ok(rights)
}

fn token(caller: Caller) -> Token {
    let grant = |(binding, right)| Grant { binding, right: present::right(right) };
    let grants = caller.rights.into_iter().map(grant).collect();
    Token { name: caller.name, grants, create_time: present::time(caller.created) }
}
