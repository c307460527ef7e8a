//! The carriers' health, and upkeep of the store.

use futures_util::{StreamExt, TryStreamExt, stream};
use relay_proto::v1::*;
use relay_rules::{Key, Time};
use relay_storage::{Erasure, Filter, Part, backup::Encoder};
use tokio::sync::mpsc;

use super::{Rpc, Stream, fields};
use crate::{
    StoreError, now,
    refusal::{Refusal, Result, invalid},
};

const BATCH: usize = 500;
const LISTED_PROBLEMS: usize = 1_000;
/// Small enough for a client that leaves gRPC's default size limit in place.
const PIECE_BYTES: usize = 1 << 20;

impl Rpc {
    pub async fn list_carriers(&self, _: ListCarriersRequest) -> Result<ListCarriersResponse> {
        let coordinator_version = env!("CARGO_PKG_VERSION").to_owned();
        Ok(ListCarriersResponse { carriers: self.core.carriers.list().await, coordinator_version })
    }

    pub async fn backup(&self, _: BackupRequest) -> Result<Stream<BackupResponse>> {
        self.require_root()?;
        let (store, (sender, records)) = (self.core.store.clone(), mpsc::channel(4));
        let mut encoder = Encoder::default();
        let header = encoder.header(store.id());
        let export = tokio::spawn(async move { store.export(sender).await });
        // The trailer is what makes a backup whole, so it comes only after a complete export.
        let lines = stream::unfold(Some((encoder, records, export)), |state| async move {
            let (mut encoder, mut records, export) = state?;
            Some(match records.recv().await {
                Some(record) => (encoder.record(&record), Some((encoder, records, export))),
                None => {
                    let exported = export.await.map_err(|it| StoreError::Failed(it.to_string()));
                    (exported.flatten().and_then(|()| encoder.trailer()), None)
                }
            })
        });
        let pieces = |line: Vec<u8>| {
            let pieces =
                line.chunks(PIECE_BYTES).map(|it| Ok(BackupResponse { data: it.to_vec() }));
            stream::iter(pieces.collect::<Vec<_>>())
        };
        let lines = stream::iter([header]).chain(lines).map_err(Refusal::from);
        Ok(lines.map_ok(pieces).try_flatten().boxed())
    }

    pub async fn verify_store(&self, _: VerifyStoreRequest) -> Result<VerifyStoreResponse> {
        self.require_root()?;
        let (mut report, mut next) = (VerifyStoreResponse::default(), Some(u64::MAX));
        while let Some(before) = next {
            let page = self.core.store.list(Filter::default(), before, BATCH).await?;
            next = page.next;
            for listed in page.exchanges {
                let exchange = self.core.existing(listed.key()).await?;
                if exchange.pruned {
                    continue;
                }
                let mut problems = Vec::new();
                for part in Part::all(&exchange) {
                    problems.extend(self.core.evidence.fault(&exchange, part).await?);
                }
                report.checked += 1;
                report.failed += u64::from(!problems.is_empty());
                if !problems.is_empty() && report.problems.len() < LISTED_PROBLEMS {
                    let Key { caller, id: exchange_id } = exchange.key().clone();
                    let detail = problems.join("; ");
                    report.problems.push(StoreProblem { exchange_id, caller, detail });
                }
            }
        }
        Ok(report)
    }

    pub async fn prune(&self, request: PruneRequest) -> Result<PruneResponse> {
        self.require_root()?;
        let age = fields::duration("older_than", request.older_than)?;
        let age = age.ok_or_else(|| invalid("older_than is required"))?;
        let until = Time(now().0.saturating_sub(age.as_millis() as u64));
        let (pruned, erasure) = self.detached(async move |core| core.prune(until).await).await?;
        let not_erased = match erasure {
            Erasure::Done => None,
            Erasure::LeftToOperator(advice) => Some(advice),
        };
        Ok(PruneResponse { pruned, not_erased })
    }
}
