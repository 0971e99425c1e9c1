//! `init`, `gate`, `bench` and `merge`.

use std::collections::BTreeSet;
use std::time::Duration;

use mcprove_core::script::ServerScript;
use mcprove_core::wire::Transport;
use serde_json::{Value, json};

use crate::common::repository;
use crate::support::{Folder, words};
use crate::toy::{Act, Toy, fine, tool};

fn tools() -> Vec<Value> {
    let mut count = tool("count", json!({ "of": { "type": "string" } }));
    count["outputSchema"] =
        json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let mut lax = tool("lax", json!({ "n": { "type": "integer" } }));
    lax["lenient"] = true.into();
    vec![count, lax, tool("spare", json!({}))]
}

pub async fn toy() -> Toy {
    let counted = json!({ "content": [{ "type": "text", "text": "1" }], "structuredContent": { "n": 1 } });
    Toy::start(
        Transport::Stdio,
        tools(),
        move |name, _, _| if name == "count" { Act::Result(counted.clone()) } else { fine() },
    )
    .await
}

#[tokio::test]
async fn a_new_gate_passes_and_then_catches_each_regression() {
    let folder = Folder::new();
    let toy = toy().await;
    folder.run("gate", &[]).await.expect(2, "`mcprove init TARGET` writes one");
    folder
        .run("init", &toy.target())
        .await
        .expect(0, "error[tools.input.validated]")
        .expect(0, "the baseline holds 1 finding");
    let config = folder.read("mcprove.toml").replace("cases = 1000", "cases = 200");
    folder.write("mcprove.toml", &config);
    folder.run("init", &toy.target()).await.expect(2, "mcprove.toml exists already");
    assert_eq!(folder.read("mcprove.toml"), config);
    folder.run("gate", &[]).await.expect(0, "in the baseline");

    toy.change_tools(|tools| drop(tools.pop()));
    folder.run("gate", &[]).await.expect(1, "error[snapshot.removed]").expect(1, "about:    spare");
    folder.run("gate --update-snapshot", &[]).await.expect(0, "passed");
    toy.change_tools(|tools| tools[0]["outputSchema"]["properties"]["n"]["type"] = "string".into());
    assert_eq!(
        folder.judge("gate", &[]).await.failed("must"),
        ["snapshot.output-loosened", "tools.input.validated", "tools.output.conforms"].into()
    );
    toy.change_tools(|tools| tools[0]["inputSchema"]["properties"]["of"]["minLength"] = 1.into());
    let check = folder.run("snapshot mcprove.snapshot.json --check", &toy.target()).await;
    check.expect(1, "this call used to be valid: count {\"of\":\"\"}");
}

#[tokio::test]
async fn each_changed_tool_and_each_changed_default_gets_its_own_finding() {
    let described = |name: &str, description: &str, dry_run: bool| {
        let mut tool = tool(name, json!({}));
        tool["description"] = description.into();
        tool["inputSchema"]["properties"]["dry_run"] = json!({ "type": "boolean", "default": dry_run });
        tool
    };
    let before = vec![described("alpha", "Reads.", true), described("beta", "Lists.", true)];
    let folder = Folder::new();
    let toy = Toy::start(Transport::Stdio, before, |_, _, _| fine()).await;
    folder.run("snapshot s.json", &toy.target()).await.expect(0, "2 tools");
    toy.change_tools(|tools| {
        *tools = vec![described("alpha", "Reads all.", true), described("beta", "DELETES.", false)]
    });
    let run = folder.run("snapshot s.json --check", &toy.target()).await;
    run.expect(0, "Reads all.").expect(0, "DELETES.").expect(0, "warning[snapshot.default-changed]");
}

#[tokio::test]
async fn a_budget_fails_only_the_slower_release() {
    let paced = async |ms| {
        Toy::start(Transport::Stdio, vec![tool("t", json!({}))], move |_, _, _| {
            Act::Slowly(Duration::from_millis(ms))
        })
        .await
    };
    let folder = Folder::new();
    let quick = paced(5).await;
    let slow = paced(100).await;
    let gate = async |own: &Toy, other: &Toy| {
        let budget = format!(
            "[[servers.s.budgets]]\ntool = 't'\nagainst = '{}'\nmax_ratio = 1.5\ntime = 0.1",
            other.command_line()
        );
        folder.write(
            "mcprove.toml",
            &format!("config = 1\n[servers.s]\ncheck = false\ncommand = {:?}\n{budget}", &own.target()[1..]),
        );
        folder.run("gate", &[]).await
    };
    gate(&slow, &quick).await.expect(1, "error[bench.budget]");
    gate(&quick, &slow).await.expect(0, "95% interval");
    folder.run("bench --time 0.1 --tool missing", &quick.target()).await.expect(2, "the call was refused");
    let figure = words(["--figure", "answer=$.text"]).into_iter().chain(quick.target()).collect::<Vec<_>>();
    folder.run("bench --time 0.1 --tool t --concurrency 4", &figure).await.expect(0, "answer ok");
}

#[tokio::test]
async fn the_routing_benchmark_shows_its_figures_beside_the_times() {
    let scenario = repository().join("scenarios/_route-benchmark.yaml").display().to_string();
    let run = Folder::new().run("bench --reference --time 0.01 --scenario", &[scenario]).await;
    run.expect(0, "length_mm ").expect(0, "routed 3, vias ");
}

#[tokio::test]
async fn merged_shards_equal_the_whole_and_a_missing_one_fails() {
    let folder = Folder::new();
    let toy = toy().await;
    folder.run("snapshot surface.json", &toy.target()).await.expect(0, "3 tools");
    for name in ["a", "b", "c"] {
        folder.write(&format!("own/{name}.yaml"), "scenario: 1\nsteps: [{ call: { tool: spare } }]");
    }
    let server = format!(
        "command = {:?}\nsnapshot = 'surface.json'\nscenarios = ['own']\nfuzz = {{ cases = 200 }}",
        &toy.target()[1..]
    );
    folder.write("mcprove.toml", &format!("config = 1\n[servers.s]\n{server}"));
    for shard in 1..=3 {
        assert!(folder.run(&format!("gate --shard {shard}/3 --json {shard}.json"), &[]).await.status < 2);
    }
    let whole = folder.judge("gate", &[]).await;
    let merged = folder.judge("merge 3.json 1.json 2.json", &[]).await;
    let gist = |result: &Value| {
        json!(
            ["id", "revision", "level", "outcome", "target", "transport", "subject", "command"]
                .map(|key| &result[key])
        )
    };
    let [of_shards, of_whole] = [&merged, &whole]
        .map(|run| run.results().map(|result| gist(result).to_string()).collect::<BTreeSet<_>>());
    assert_eq!(of_shards.symmetric_difference(&of_whole).collect::<Vec<_>>(), [""; 0]);
    assert_eq!((merged.status, whole.status), (1, 1));
    folder.run("merge 1.json 3.json", &[]).await.expect(2, "the report of shard 2/3 is missing");
    folder.run("merge 1.json 1.json", &[]).await.expect(2, "shard 1/3 is there twice");
}

#[tokio::test]
async fn a_mistake_in_the_configuration_gets_its_line() {
    let folder = Folder::new();
    folder.write("mcprove.toml", "config = 1\n[servers.s]\ncomand = ['x']\n");
    folder
        .run("gate", &[])
        .await
        .expect(2, "unknown key `comand`; did you mean `command`?\n --> mcprove.toml:3");
    folder.write("mcprove.toml", "config = 2\n");
    folder.run("gate", &[]).await.expect(2, "upgrade mcprove");
}

#[tokio::test]
async fn a_file_that_was_pasted_or_edited_is_refused_by_its_cause() {
    let folder = Folder::new();
    let files = [
        ("run pasted -- true", "scenario:\u{a0}1\nsteps: []", "line 1 has a no-break space"),
        ("run pasted -- true", "scenario: '1'", "the plain number 1, and not \"1\""),
        ("gate pasted", "config =\u{a0}1", "line 1 has a no-break space"),
        ("gate pasted", "config = 1.0", "the plain number 1, and not 1.0"),
        (
            "check --baseline pasted -- true",
            "{\n// why\n}",
            "not plain JSON: key must be a string\n --> pasted:2",
        ),
        ("check --baseline pasted -- true", r#"{"baseline":1,"Known":[]}"#, "did you mean `known`?"),
    ];
    for (line, text, cause) in files {
        folder.write("pasted", text);
        folder.run(line, &[]).await.expect(2, cause);
    }
}

#[tokio::test]
async fn a_baseline_under_another_name_says_so() {
    let folder = Folder::new();
    let toy = toy().await;
    let line = "check --revision 2025-11-25 --baseline known.json --name";
    folder.run(&format!("{line} Toy --update-baseline"), &toy.target()).await.expect(0, "in the baseline");
    folder.run(&format!("{line} toy"), &toy.target()).await.expect(1, "the baseline has this for \"Toy\"");
}

/// Each stored format, as this release wrote it, and again as Windows would save it.
#[tokio::test]
async fn every_format_version_still_opens() {
    for resave in [|text: String| text, |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let folder = Folder::new();
        let toy = toy().await;
        for file in repository().join("fixtures/formats/1").read_dir().unwrap().map(Result::unwrap) {
            let text =
                std::fs::read_to_string(file.path()).unwrap().replace("toy-server", &toy.command_line());
            folder.write(file.file_name().to_str().unwrap(), &resave(text));
        }
        let gate = folder.judge("gate", &[]).await;
        assert!(
            ["snapshot.removed", "scenario.steps"]
                .iter()
                .all(|id| gate.expect(0, "2 in the baseline").has_passed(id))
        );
        folder.run("merge report.json", &[]).await.expect(1, "error[http.origin.rejected]");
        folder.run("replay recording.jsonl --judge", &[]).await.expect(1, "error[stdio.stdout.clean]");
        assert!(ServerScript::read(&folder.path("server-script.yaml")).unwrap().serves().count() == 1);
    }
}
