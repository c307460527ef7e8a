//! Tokens, carriers and the store.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use relay_proto::v1::*;

use crate::{Client, Result, client::rpc};

impl Client {
    pub async fn create_token(&self, request: CreateTokenRequest) -> Result<CreateTokenResponse> {
        self.call(request, rpc!(create_token)).await
    }

    /// Every caller, by name.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let (mut request, mut found) = (ListTokensRequest::default(), Vec::new());
        loop {
            let page = self.call(request.clone(), rpc!(list_tokens)).await?;
            found.extend(page.tokens);
            if page.next_page_token.is_empty() {
                return Ok(found);
            }
            request.page_token = page.next_page_token;
        }
    }

    pub async fn revoke_token(&self, name: &str) -> Result<()> {
        let request = RevokeTokenRequest { name: name.to_owned() };
        self.call(request, rpc!(revoke_token)).await.map(drop)
    }

    pub async fn carriers(&self) -> Result<Vec<Carrier>> {
        Ok(self.call(ListCarriersRequest {}, rpc!(list_carriers)).await?.carriers)
    }

    /// The coordinator's version of Relay. The first release does not tell it.
    pub async fn version(&self) -> Result<Option<String>> {
        let told = self.call(ListCarriersRequest {}, rpc!(list_carriers)).await?;
        Ok(Some(told.coordinator_version).filter(|version| !version.is_empty()))
    }

    /// A consistent copy of the store, in pieces. It is whole only if the stream ends without error.
    pub async fn backup(&self) -> Result<impl Stream<Item = Result<Vec<u8>>> + Send + use<>> {
        let pieces = self.for_whole_store().call(BackupRequest {}, rpc!(backup)).await?;
        let client = self.clone();
        Ok(pieces.map(move |piece| piece.map(|piece| piece.data).map_err(|s| client.error(&s))))
    }

    pub async fn verify_store(&self) -> Result<VerifyStoreResponse> {
        self.for_whole_store().call(VerifyStoreRequest {}, rpc!(verify_store)).await
    }

    /// Deletes the content of exchanges that finished at least `older_than` ago.
    pub async fn prune(&self, older_than: Duration) -> Result<PruneResponse> {
        let request = PruneRequest { older_than: Some(relay_proto::time::span(older_than)) };
        self.for_whole_store().call(request, rpc!(prune)).await
    }
}
