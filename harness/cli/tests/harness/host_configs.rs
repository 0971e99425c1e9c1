//! `--config` with the files of hosts and registries.

use serde_json::json;

use crate::common::MCPROVE;
use crate::support::Folder;

#[tokio::test]
async fn codexs_toml_is_no_gates_and_a_registrys_remote_is_reached() {
    let folder = Folder::new();
    let entry =
        format!("[mcp_servers.notes]\ncommand = '{MCPROVE}'\nargs = ['client', '--listen', 'stdio']\n");
    folder.write(".codex/config.toml", &entry);
    folder.run("tools --config .codex/config.toml", &[]).await.expect(0, "first_tool");

    let (_server, url) = folder.listener("client --listen").await;
    let document =
        json!({ "name": "io.example/notes", "remotes": [{ "type": "streamable-http", "url": url }] });
    folder.write("server.json", &document.to_string());
    folder.run("tools --config server.json", &[]).await.expect(0, "first_tool");
}
