//! Tells the host when the server's tools may have changed.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc;

use super::upstream::Upstream;

const INTERVAL: Duration = Duration::from_millis(250);

/// Only this compares states, so a restart is announced even if a retried call met it first.
pub(super) async fn announce_changes(upstream: Arc<Upstream>, output: mpsc::Sender<String>) {
    let changed = json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" });
    loop {
        tokio::time::sleep(INTERVAL).await;
        if upstream.probe().await && output.send(changed.to_string()).await.is_err() {
            return;
        }
    }
}
