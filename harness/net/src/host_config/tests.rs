//! Each host's format, read from a file.

use serde_json::json;

use super::*;

fn target(file: &str, text: &str, server: Option<&str>) -> Result<Target, String> {
    let folder = tempfile::tempdir().unwrap();
    files::write(&folder.path().join(file), text).unwrap();
    let variables = "QUOTED='a b'\r\n# note\r\nexport DOLLAR=ab$cd\r\nSPACE=two words # why\r\n";
    files::write(&folder.path().join(".env"), variables).unwrap();
    Target::from_host_config(&folder.path().join(file), server).map_err(|error| error.to_string())
}

fn in_vs_code(entry: Value) -> Result<Target, String> {
    let config = json!({ "inputs": [{ "id": "region", "default": "eu" }], "servers": { "a": entry } });
    target(".vscode/mcp.json", &config.to_string(), None)
}

#[test]
fn reads_a_vs_code_file_as_windows_saves_it() {
    let text = "\u{feff}{ // mine\r\n \"servers\": { \"a\": { \"command\": \"node\", \"envFile\": \".env\",\r\n\
            \"args\": [\"${workspaceFolder}/s.js\", \"${MCPROVE_UNSET:-7}\"], \"env\": { \"K\": \"${env:CARGO}\", }, } } }";
    let target = target(".vscode/mcp.json", text, None).unwrap();
    assert_eq!(Path::new(&target.command[1]), target.cwd.unwrap().join("s.js"));
    assert_eq!(target.command[2], "7");
    assert_eq!(
        ["K", "QUOTED", "DOLLAR", "SPACE"].map(|name| &target.env[name]),
        ["${env.CARGO}", "a b", "ab$cd", "two words"]
    );
}

#[test]
fn variables_inputs_and_paths_mean_what_they_do_in_vs_code() {
    let env = json!({ "A": "${env:MCPROVE_UNSET}", "B": "${input:region}", "PATH": "/opt/extra", "C": null });
    let target = in_vs_code(json!({ "command": "echo", "args": ["~/s.py", "~a"], "env": env })).unwrap();
    assert_eq!(target.command[1..], [super::json::home() + "/s.py", "~a".into()]);
    assert_eq!([&target.env["A"], &target.env["B"], &target.unset_env[0]], ["", "eu", "C"]);
    assert_eq!(target.env["PATH"], std::env::var("PATH").unwrap() + ":/opt/extra");
    let refusal = in_vs_code(json!({ "command": "${input:path}" })).unwrap_err();
    assert!(refusal.ends_with("set the environment variable MCPROVE_INPUT_PATH"), "{refusal}");
}

#[test]
fn other_hosts_keep_an_unset_variable_and_have_folders_of_their_own() {
    let servers = json!({ "mcpServers": { "a": { "command": "x", "args": ["Authorization:${MCPROVE_UNSET}", "$HOME"] } } });
    let desktop = target("claude_desktop_config.json", &servers.to_string(), None).unwrap();
    assert_eq!(desktop.command[1..], ["Authorization:$${MCPROVE_UNSET}", "$HOME"]);
    let gemini = target(".gemini/settings.json", &servers.to_string(), None).unwrap();
    assert!(gemini.command[2] == super::json::home() && !gemini.cwd.unwrap().ends_with(".gemini"));
    let projects = json!({ "projects": { "/no/such/folder": servers } });
    assert_eq!(target(".claude.json", &projects.to_string(), None).unwrap().command[0], "x");
}

#[test]
fn several_servers_need_a_choice() {
    let text = r#"{ "mcpServers": { "a": { "command": "x" }, "b": { "url": "http://b.invalid", "headers": { "K": "${CARGO}" } } } }"#;
    assert!(target(".mcp.json", text, None).unwrap_err().ends_with("choose a server with --server: a, b"));
    assert!(target(".mcp.json", text, Some("c")).unwrap_err().ends_with("it has no server `c`, only: a, b"));
    assert_eq!(target(".mcp.json", text, Some("b")).unwrap().headers, [("K".into(), "${env.CARGO}".into())]);
}

#[test]
fn codex_expands_nothing_and_passes_on_only_the_variables_that_are_named() {
    let text = "\u{feff}model = 'm'\r\n[mcp_servers.off]\r\ncommand = 'x'\r\nenabled = false\r\n\
        [mcp_servers.notes]\r\ncommand = 'python3'\r\nargs = ['${HOME}']\r\ncwd = 'sub'\r\n\
        env_vars = ['CARGO', 'MCPROVE_UNSET']\r\nenv = { K = 'v' }\r\n";
    let notes = target(".codex/config.toml", text, None).unwrap();
    assert_eq!(notes.command, ["python3", "$${HOME}"]);
    assert_eq!([&notes.env["K"], &notes.env["CARGO"]], ["v", "${env.CARGO}"]);
    assert!(notes.clear_env && !notes.env.contains_key("MCPROVE_UNSET"));
    assert!(notes.cwd.is_some_and(|folder| folder.ends_with("sub") && !folder.ends_with(".codex/sub")));
    assert_eq!(target("config.toml", text, Some("off")).unwrap().command, ["x"]);

    let text = "[mcp_servers.far]\nurl = 'http://a.invalid'\nbearer_token_env_var = 'T'\n\
        http_headers = { A = 'b' }\nenv_http_headers = { C = 'CARGO', D = 'MCPROVE_UNSET' }";
    let headers = target("config.toml", text, None).unwrap().headers;
    assert_eq!(
        json!(headers),
        json!([["A", "b"], ["C", "${env.CARGO}"], ["Authorization", "Bearer ${env.T}"]])
    );
}

#[test]
fn zed_has_two_forms_of_command_and_gemini_prefers_its_http_url() {
    let zed = json!({ "context_servers": {
        "flat": { "command": "x", "args": ["${HOME}"] },
        "nested": { "command": { "path": "y", "args": ["1"], "env": { "K": "v" } } },
        "extension": { "source": "extension", "settings": {} },
    } });
    let named = |name| target(".zed/settings.json", &zed.to_string(), Some(name));
    assert_eq!(named("flat").unwrap().command, ["x", "$${HOME}"]);
    assert_eq!(named("nested").unwrap().command, ["y", "1"]);
    assert_eq!(named("nested").unwrap().env["K"], "v");
    assert!(named("extension").unwrap_err().ends_with("an extension of Zed starts it"));

    let entry =
        json!({ "url": "http://old.invalid", "httpUrl": "http://new.invalid", "headers": { "K": "$CARGO" } });
    let gemini = target("settings.json", &json!({ "mcpServers": { "a": entry } }).to_string(), None).unwrap();
    assert_eq!([gemini.url.unwrap(), gemini.headers[0].1.clone()], ["http://new.invalid", "${env.CARGO}"]);
}

#[test]
fn a_projects_server_comes_before_the_users_and_those_of_other_projects() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(".claude.json");
    let db = |command| json!({ "mcpServers": { "db": { "command": command } } });
    let mut config = db("user");
    config["projects"] =
        json!({ "/a": db("a"), "/a/b": db("b"), "/c": { "mcpServers": { "own": { "command": "c" } } } });
    files::write(&file, &config.to_string()).unwrap();
    let command = |current: &str, wanted| {
        choose(servers_in(&file, Path::new(current)).unwrap(), wanted)
            .unwrap()
            .target
            .unwrap()
            .command
            .concat()
    };
    assert_eq!(["/a", "/a/b/src", "/elsewhere"].map(|current| command(current, None)), ["a", "b", "user"]);
    assert_eq!([Some("/a/b:db"), Some("own")].map(|wanted| command("/a", wanted)), ["b", "c"]);
}

#[test]
fn a_registrys_packages_and_remotes_become_commands_and_urls() {
    let variables = json!([{ "name": "CARGO", "isRequired": true }, { "name": "MCPROVE_UNSET" }]);
    let port = json!({ "type": "named", "name": "--mcprove-port", "default": "81" });
    let document = json!({
        "name": "io.example/notes",
        "packages": [
            { "registryType": "npm", "identifier": "@a/b", "version": "1.2.3", "environmentVariables": variables,
              "packageArguments": [{ "type": "positional", "value": "mcp" }, { "type": "named", "name": "--optional" }] },
            { "registry_type": "oci", "identifier": "r.invalid:5000/b", "version": "1", "environment_variables": variables },
            { "registryType": "pypi", "identifier": "b", "packageArguments": [port],
              "transport": { "type": "streamable-http", "url": "http://127.0.0.1:{mcprove-port}/mcp" } },
            { "registryType": "mcpb", "identifier": "https://a.invalid/b.mcpb" },
        ],
        "remotes": [
            { "type": "sse", "url": "https://{tenant_of}.invalid", "variables": { "tenant_of": { "default": "t" } } },
            { "type": "sse", "url": "https://a.invalid", "headers": [{ "name": "X-Mcprove-Key", "isRequired": true }] },
        ],
    });
    let named = |name| target("server.json", &document.to_string(), name);
    let npm = named(Some("npm")).unwrap();
    assert_eq!(npm.command.join(" "), "npx --yes @a/b@1.2.3 mcp");
    assert_eq!(json!([npm.name, npm.env]), json!(["io.example/notes", { "CARGO": "${env.CARGO}" }]));
    assert_eq!(
        named(Some("oci")).unwrap().command.join(" "),
        "docker run -i --rm -e CARGO r.invalid:5000/b:1"
    );
    let pypi = named(Some("pypi")).unwrap();
    assert_eq!(
        [pypi.command.join(" "), pypi.url.unwrap()],
        ["uvx b --mcprove-port 81", "http://127.0.0.1:81/mcp"]
    );
    assert_eq!(named(Some("sse")).unwrap().url.unwrap(), "https://t.invalid");
    assert!(named(Some("sse-2")).unwrap_err().ends_with("MCPROVE_INPUT_X_MCPROVE_KEY"));
    assert!(named(Some("mcpb")).unwrap_err().contains("cannot be started"));
    assert!(named(None).unwrap_err().ends_with("--server: npm, oci, pypi, mcpb, sse, sse-2"));
}
