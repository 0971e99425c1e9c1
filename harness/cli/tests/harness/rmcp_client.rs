//! The client of the official Rust SDK, in both eras: it connects, lists tools, calls the first and prints JSON.

use rmcp::{
    ClientLifecycleMode, ClientServiceExt,
    model::{CallToolRequestParams, ProtocolVersion},
    transport::StreamableHttpClientTransport,
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let url = std::env::args().next_back().unwrap_or_default();
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let lifecycle = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
    let client = ().serve_with_lifecycle(StreamableHttpClientTransport::from_uri(url), lifecycle).await?;
    let first = client.list_all_tools().await?.into_iter().next().ok_or(anyhow::anyhow!("no tool"))?;
    let result = client.call_tool(CallToolRequestParams::new(first.name)).await?;
    println!("{}", serde_json::to_string(&result)?);
    client.cancel().await?;
    Ok(())
}
