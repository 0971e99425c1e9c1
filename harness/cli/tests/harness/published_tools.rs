//! What a first run does for the tools of servers that we did not write.

use crate::common::{LEGACY, peer};
use crate::manual::{blocks, page};
use crate::peers::server;
use crate::support::{Folder, words};

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn the_readme_shows_what_the_binary_prints() {
    let [visible] = &blocks(&page("README.md"), "console")[..] else { panic!("one console block") };
    let (line, output) = visible.strip_prefix("$ mcprove ").unwrap().split_once('\n').unwrap();
    let own = line.split(" -- ").next().unwrap().replace('\'', "");
    let run = Folder::new()
        .run(
            &format!("{own} --allow-tool create_entities").replace("--allow-writes", ""),
            &words(["--", &peer(), "memory"]),
        )
        .await;
    for line in output.lines() {
        run.expect(1, line.trim_end_matches(" …").split(" mp").next().unwrap());
    }
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn the_manuals_race_loses_an_edit_on_the_file_server() {
    let folder = Folder::new();
    folder.write("race.yaml", &blocks(&page("docs/state.md"), "yaml")[0]);
    let run = folder.run(&format!("run race.yaml --revision {LEGACY}"), &server("filesystem", "stdio")).await;
    run.expect(1, "both calls succeeded, and then `read_text_file`");
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn a_default_check_fails_only_on_what_users_meet() {
    for (name, place, status) in [
        ("time", "stdio", 0),
        ("memory", "stdio", 0),
        ("sequential-thinking", "stdio", 0),
        ("supergateway", "/mcp", 1),
    ] {
        Folder::new().run("check", &server(name, place)).await.expect(status, "tools succeeded");
    }
}

#[tokio::test]
#[ignore = "outside: needs the peers"]
async fn every_file_tool_succeeds_and_the_users_data_stays() {
    let folder = Folder::new();
    let entity = r#"{"type":"entity","name":"Ana","entityType":"person","observations":["likes tea"]}"#;
    folder.write("data/notes/plan.txt", "first line\nsecond line\n");
    folder.write("memory.jsonl", entity);
    let fuzz = "fuzz --allow-writes --seed 1 --cases 900";
    let data = folder.path("data").display().to_string();
    folder
        .run(fuzz, &words(["--", &peer(), "filesystem", &data]))
        .await
        .expect(0, "14 of 14 tools succeeded");
    assert_eq!(folder.read("data/notes/plan.txt"), "first line\nsecond line\n");
    let file = format!("MEMORY_FILE_PATH={}", folder.path("memory.jsonl").display());
    let run = folder.run(fuzz, &words(["--env", &file, "--", &peer(), "memory"])).await;
    assert!(
        run.text.contains("9 of 9 tools succeeded") && folder.read("memory.jsonl").contains(entity),
        "{}",
        run.text
    );
}
