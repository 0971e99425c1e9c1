//! The manual against the binary.

use mcprove_core::script::ServerScript;
use mcprove_harness::drivers::gate::config::Config;
use regex::Regex;

use crate::common::repository;
use crate::support::Folder;

pub fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join(name)).unwrap()
}

/// The fenced blocks of a page in one language.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(Into::into)
        .collect()
}

fn pages() -> Vec<(String, String)> {
    let docs = repository()
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    docs.filter(|name| name.ends_with(".md"))
        .chain(["README.md".into(), "CONTRIBUTING.md".into()])
        .map(|name| (page(&name), name))
        .collect()
}

#[tokio::test]
async fn every_command_line_in_the_manual_uses_real_flags() {
    let folder = Folder::new();
    let flags = Regex::new(r" (--[a-z][a-z-]+)").unwrap();
    let commands = Regex::new(r"(?m)(?:^|`|\$ |run: |- )mcprove ((?:pcb )?[a-z]+)( [^`\n#]*)").unwrap();
    let quoted = Regex::new("`mcprove [^`]*`").unwrap();
    let mut helps = std::collections::HashMap::new();
    for (text, name) in pages() {
        let code = text.split("```").skip(1).step_by(2).collect::<String>();
        let inline: String = quoted.find_iter(&text).map(|found| found.as_str()).collect();
        for found in commands.captures_iter(&(code + &inline)) {
            if !helps.contains_key(&found[1]) {
                helps.insert(found[1].to_owned(), folder.run(&format!("{} --help", &found[1]), &[]).await);
            }
            let own = found[2].split(" -- ").next().unwrap().split('\'').step_by(2).collect::<String>();
            let help = &helps[&found[1]];
            assert!(
                help.status == 0 && flags.captures_iter(&own).all(|flag| help.text.contains(&flag[1])),
                "{name}: {}",
                &found[0]
            );
        }
    }
    assert!(helps.len() > 15);
}

#[tokio::test]
async fn the_command_page_is_current() {
    let printed = Folder::new().run("manual", &[]).await;
    assert!(printed.text == page("docs/commands.md"), "run `mcprove manual > docs/commands.md`");
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let links = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().replace(' ', "-").to_lowercase();
        kept.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    let mut broken = Vec::new();
    for (text, name) in pages() {
        for link in links.captures_iter(&text) {
            let own = repository().join(&name);
            let path = if link[1].is_empty() { own } else { own.with_file_name(&link[1]) };
            let linked = std::fs::read_to_string(&path).unwrap_or_default();
            let mut anchors = linked.lines().filter(|line| line.starts_with('#')).map(anchor);
            if !path.exists() || link.get(2).is_some_and(|wanted| !anchors.any(|own| own == wanted.as_str()))
            {
                broken.push(format!("{name}: {}", &link[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_contributors_guide_quotes_real_code() {
    let guide = page("CONTRIBUTING.md").replace("\n   ", "\n");
    for (language, file) in [
        ("rust", "harness/core/src/rules/clients.rs"),
        ("yaml", "harness/data/client-cases/content.yaml"),
        ("text", "fixtures/checks/patterns.wire"),
    ] {
        assert!(page(file).contains(&blocks(&guide, language)[0]), "{file}");
    }
}

#[tokio::test]
async fn the_manuals_configuration_and_server_script_load() {
    let folder = Folder::new();
    for config in blocks(&(page("docs/gating.md") + &page("docs/oauth.md")), "toml") {
        folder.write(
            "mcprove.toml",
            &if config.starts_with("config") { config } else { format!("config = 1\n{config}") },
        );
        assert!(!Config::read(&folder.path("mcprove.toml")).unwrap().servers.is_empty());
    }
    folder.write("script.yaml", &blocks(&page("docs/client-bugs.md"), "yaml")[0]);
    assert!(ServerScript::read(&folder.path("script.yaml")).unwrap().serves().count() > 0);
    folder.run("completions bash", &[]).await.expect(0, "--update-baseline");
}
