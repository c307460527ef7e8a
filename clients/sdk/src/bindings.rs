//! Bindings, their conversations and their lanes.

use futures_util::stream::BoxStream;
use relay_proto::v1::*;

use crate::{Client, Result, client::rpc, streams};

impl Client {
    pub async fn bind(&self, request: CreateBindingRequest) -> Result<Binding> {
        Ok(self.create_binding(request).await?.binding.unwrap_or_default())
    }

    /// As [`Client::bind`], with what a person should know of the host.
    pub async fn create_binding(
        &self,
        request: CreateBindingRequest,
    ) -> Result<CreateBindingResponse> {
        self.call(request, rpc!(create_binding)).await
    }

    pub async fn binding(&self, name: &str) -> Result<Binding> {
        let request = GetBindingRequest { name: name.to_owned() };
        Ok(self.call(request, rpc!(get_binding)).await?.binding.unwrap_or_default())
    }

    /// Every binding that the caller may read, by name.
    pub async fn bindings(&self) -> Result<Vec<Binding>> {
        let (mut request, mut found) = (ListBindingsRequest::default(), Vec::new());
        loop {
            let page = self.call(request.clone(), rpc!(list_bindings)).await?;
            found.extend(page.bindings);
            if page.next_page_token.is_empty() {
                return Ok(found);
            }
            request.page_token = page.next_page_token;
        }
    }

    /// Erasing the conversation's title from the disk can take as long as a copy of the store.
    pub async fn unbind(&self, name: &str) -> Result<()> {
        let request = DeleteBindingRequest { name: name.to_owned() };
        self.for_whole_store().call(request, rpc!(delete_binding)).await.map(drop)
    }

    pub async fn read(&self, request: ReadConversationRequest) -> Result<ReadConversationResponse> {
        self.call(request, rpc!(read_conversation)).await
    }

    /// The newest turns whenever they change. The stream ends with an error when the coordinator is
    /// lost.
    pub async fn watch_conversation(
        &self,
        request: WatchConversationRequest,
    ) -> Result<BoxStream<'static, Result<WatchConversationResponse>>> {
        Ok(streams::once(self.clone(), self.call(request, rpc!(watch_conversation)).await?))
    }

    pub async fn diagnose_lock(&self, binding: &str) -> Result<DiagnoseLockResponse> {
        self.call(DiagnoseLockRequest { binding: binding.to_owned() }, rpc!(diagnose_lock)).await
    }

    /// Ends the hold that `token` names, and returns the exchange that had it.
    pub async fn recover_lock(&self, binding: &str, token: &str) -> Result<Exchange> {
        let request = RecoverLockRequest { binding: binding.to_owned(), token: token.to_owned() };
        Ok(self.call(request, rpc!(recover_lock)).await?.exchange.unwrap_or_default())
    }
}
