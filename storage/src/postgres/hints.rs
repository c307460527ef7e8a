//! Telling the other coordinators where to look.

use std::future::poll_fn;

use serde_json::Value;
use tokio_postgres::AsyncMessage;

use super::{Postgres, connections::within_deadline};
use crate::Error;

/// PostgreSQL takes a payload of less than 8,000 bytes.
const PAYLOAD_BYTES: usize = 7_900;

impl Postgres {
    /// In a transaction of its own: one that notifies holds a lock on all others that do.
    pub(super) async fn notify(&self, hints: Vec<Value>) -> Result<(), Error> {
        // The sender's number, then a hint on each line.
        let mut payloads = Vec::<String>::new();
        for hint in hints {
            let line = format!("\n{hint}");
            match payloads.last_mut().filter(|last| last.len() + line.len() < PAYLOAD_BYTES) {
                Some(last) => last.push_str(&line),
                None => payloads.push(format!("{}{line}", self.me)),
            }
        }
        let sql = "SELECT pg_notify('relay', payload) FROM unnest($1::text[]) AS payload";
        self.connections.rows(sql, &[&payloads]).await.map(drop)
    }

    /// Passes on the others' hints until the connection ends.
    pub(super) async fn hear_notifications(&self, hear: impl Fn(Value)) -> Result<(), Error> {
        let connect = async { Ok(self.address.config.connect(self.address.tls.clone()).await?) };
        let (client, mut connection) = within_deadline(connect).await?;
        let me = self.me.to_string();
        let hearing = async {
            while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
                let AsyncMessage::Notification(notification) = message? else { continue };
                let mut lines = notification.payload().lines();
                if lines.next() != Some(me.as_str()) {
                    lines.filter_map(|line| serde_json::from_str(line).ok()).for_each(&hear);
                }
            }
            Ok::<_, tokio_postgres::Error>(())
        };
        tokio::try_join!(hearing, client.batch_execute("LISTEN relay"))?;
        Ok(())
    }
}
