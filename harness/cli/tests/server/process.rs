//! What only the operating system can show: sockets, file modes, logs and signals.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Server, eventually, last_message, refusal, serve, text};

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn every_socket_listens_on_loopback_only() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &["--scratch", ".", "--operator-port", "0"]).await;
    let process = Path::new("/proc").join(server.process.id().unwrap().to_string());
    let descriptors = process.join("fd").read_dir().unwrap();
    let open: Vec<_> = descriptors.filter_map(|entry| entry.ok()?.path().read_link().ok()).collect();
    let tables =
        ["net/tcp", "net/tcp6"].map(|name| std::fs::read_to_string(process.join(name)).unwrap_or_default());
    let rows =
        tables.iter().flat_map(|table| table.lines()).map(|row| row.split_whitespace().collect::<Vec<_>>());
    let listening =
        rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()));
    let addresses: Vec<_> = listening.map(|row| row[1].split(':').next().unwrap()).collect();
    let loopback = format!("{:08X}", u32::from_ne_bytes([127, 0, 0, 1]));
    assert_eq!(addresses, [&loopback; 3], "MCP, the operator and the supplier");
}

#[tokio::test]
async fn tokens_stay_in_private_files_and_out_of_the_log_and_the_database() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["--data", "data", "--token-file", "token"];
    let token_file = folder.path().join("token");
    std::fs::write(&token_file, "\u{feff}a-shared-token\r\n").unwrap();
    std::fs::set_permissions(&token_file, PermissionsExt::from_mode(0o644)).unwrap();
    assert!(refusal(folder.path(), &[&arguments[..], &["--port", "0"]].concat()).await.contains("chmod 600"));
    std::fs::set_permissions(&token_file, PermissionsExt::from_mode(0o600)).unwrap();

    let mut server = Server::start(folder.path(), &arguments).await;
    let api = server.api.clone();
    let grant = api.operator_post("actors", json!({ "client": "ana" })).await["data"].take();
    let config = Path::new(text(&grant["configFile"]));
    assert_eq!(
        [config, config.parent().unwrap(), &folder.path().join("port.json")].map(mode),
        [0o600, 0o700, 0o600]
    );
    let tokens = [
        ("a-shared-token", 200),
        (text(&grant["token"]), 200),
        ("a-wrong-token", 401),
        (api.fact("operator_token"), 401),
    ];
    for (token, status) in tokens {
        let call = api.tool("ana", "designer_list_designs", json!({})).bearer_auth(token);
        assert_eq!(call.send().await.unwrap().status(), status);
    }
    assert!(server.terminate().await.success());
    for (file, expected) in [("server.log", "MCP endpoint"), ("data/mcprove.db", "designer_list_designs")] {
        let content = String::from_utf8_lossy(&std::fs::read(folder.path().join(file)).unwrap()).into_owned();
        assert!(
            content.contains(expected) && tokens.iter().all(|(token, _)| !content.contains(token)),
            "{file}"
        );
    }
}

#[tokio::test]
async fn shutdown_answers_the_calls_in_flight_and_removes_the_port_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), &["--scratch", "."]).await;
    let id = server.api.call("ana", "designer_delete_design", json!({})).await["proposal"]["id"].take();
    let wait = json!({ "name": "assistant_await_proposal", "arguments": { "proposalId": id }, "_meta": { "progressToken": 1 } });
    let post = server.api.post(&crate::support::request(crate::common::MODERN, 1, "tools/call", wait));
    let mut reply = post.header("mcprove-client", "ana").send().await.unwrap();
    reply.chunk().await.unwrap().expect("a heartbeat");
    assert!(server.terminate().await.success());
    assert_eq!(
        last_message(&reply.text().await.unwrap())["result"]["structuredContent"]["status"],
        "pending"
    );
    assert!(!folder.path().join("port.json").exists());

    let server = Server::start(folder.path(), &["--scratch", "."]).await;
    assert_eq!(
        server.api.operator_read("audit").await["data"]["entries"][0]["tool"],
        "assistant_await_proposal"
    );
}

#[tokio::test]
async fn stdio_servers_on_one_scratch_folder_each_get_a_database() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["--scratch", ".", "--port-file", "port.json"];
    let mut running = Vec::new();
    for database in ["mcprove.db", "2/mcprove.db"] {
        let process = serve(folder.path(), &arguments).stdin(Stdio::piped()).spawn().unwrap();
        let announced = async || {
            let facts: Value =
                serde_json::from_slice(&std::fs::read(folder.path().join("port.json")).ok()?).ok()?;
            (facts["pid"] == process.id().unwrap()).then_some(())
        };
        eventually("the port file", announced).await;
        assert!(folder.path().join(database).exists());
        running.push(process);
    }
    assert!(running[1].wait().await.unwrap().success());
    assert!(folder.path().join("port.json").exists(), "the first server is still running");
}

#[tokio::test]
async fn malformed_params_get_status_400_only_in_the_modern_era() {
    let folder = tempfile::tempdir().unwrap();
    let Server { api, process: _process } = Server::start(folder.path(), &["--plain-json"]).await;
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": { "_meta": 7 } });
    for (revision, status) in [(crate::common::MODERN, 400), (crate::common::LEGACY, 200)] {
        let post =
            api.post(&message).header("mcp-protocol-version", revision).header("mcp-method", "tools/list");
        let response = post.send().await.unwrap();
        assert_eq!(response.status(), status);
        assert_eq!(last_message(&response.text().await.unwrap())["error"]["code"], -32602);
    }
}

#[test]
fn a_new_host_config_gets_the_key_that_its_host_reads() {
    let folder = tempfile::tempdir().unwrap();
    for (file, key) in [(".vscode/mcp.json", "servers"), (".mcp.json", "mcpServers")] {
        let mut bridge = std::process::Command::new(crate::common::MCPROVE);
        bridge.current_dir(folder.path()).args(["bridge", "--port-file", "port.json", "--register", file]);
        assert!(bridge.output().unwrap().status.success());
        let config: Value =
            serde_json::from_slice(&std::fs::read(folder.path().join(file)).unwrap()).unwrap();
        assert_eq!(config.as_object().unwrap().keys().collect::<Vec<_>>(), [key]);
        assert_eq!(config[key]["mcprove"]["args"][0], "bridge");
    }
}
