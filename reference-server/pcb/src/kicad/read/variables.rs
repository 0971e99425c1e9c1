//! The `${NAME}` variables in a board's texts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::super::project::Project;
use super::super::sexpr::Node;

/// A variable may hold others, to this depth.
const MAX_DEPTH: usize = 4;
/// Expanding stops at this many bytes.
const MAX_LENGTH: usize = 10_000;

/// Names that KiCad always knows, by their start. Their values depend on the day or the machine.
const BUILT_IN: [&str; 18] = [
    "CURRENT_DATE",
    "FILENAME",
    "FILEPATH",
    "PROJECTNAME",
    "LAYER",
    "KIPRJMOD",
    "KICAD",
    "ISSUE_DATE",
    "REVISION",
    "TITLE",
    "COMPANY",
    "COMMENT",
    "FOOTPRINT_NAME",
    "FOOTPRINT_LIBRARY",
    "NET_NAME(",
    "SHORT_NET_NAME(",
    "NET_CLASS(",
    "PIN_NAME(",
];

pub(super) struct Variables<'a> {
    project: &'a Project,
    /// From the title block and the board's properties.
    board: BTreeMap<String, String>,
}

impl<'a> Variables<'a> {
    pub fn new(root: Node, project: &'a Project) -> Self {
        let mut board = BTreeMap::new();
        for entry in root.find("title_block").into_iter().flat_map(Node::lists).chain(root.all("property")) {
            let values: Vec<Cow<str>> = entry.atoms().map(Node::text).collect();
            let name = match (entry.head(), &values[..]) {
                ("date", [_]) => "ISSUE_DATE".to_owned(),
                ("rev", [_]) => "REVISION".to_owned(),
                ("comment", [number, _]) => format!("COMMENT{number}"),
                ("property", [name, _]) => name.to_string(),
                (head, _) => head.to_uppercase(),
            };
            board.extend(values.last().map(|value| (name, value.to_string())));
        }
        Self { project, board }
    }

    /// The text as it is shown. A variable that is not defined stays as it is.
    pub fn expand(&self, text: &str, footprint: Option<Node>) -> String {
        let text = match text {
            "%R" if footprint.is_some() => "${REFERENCE}",
            "%V" if footprint.is_some() => "${VALUE}",
            other => other,
        };
        let mut shown = text.to_owned();
        for _ in 0..MAX_DEPTH {
            if !shown.contains("${") || shown.len() > MAX_LENGTH {
                break;
            }
            shown = self.expand_once(&shown, footprint);
        }
        shown
    }

    fn expand_once(&self, mut rest: &str, footprint: Option<Node>) -> String {
        let mut shown = String::new();
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, after)| Some((before, after.split_once('}')?)))
        {
            shown += before;
            if shown.len() > MAX_LENGTH {
                return shown;
            }
            shown += &self.value(name, footprint).unwrap_or_else(|| format!("${{{name}}}"));
            rest = after;
        }
        shown + rest
    }

    fn value(&self, name: &str, footprint: Option<Node>) -> Option<String> {
        if let Some(footprint) = footprint {
            let is_named = |field: &Node| {
                let own = field.atoms().next().map(Node::text).unwrap_or_default();
                own == name || (matches!(name, "REFERENCE" | "VALUE") && own.eq_ignore_ascii_case(name))
            };
            let field =
                footprint.lists().filter(|list| matches!(list.head(), "property" | "fp_text")).find(is_named);
            let is_standard =
                matches!(name, "REFERENCE" | "VALUE" | "Datasheet" | "Description" | "Footprint");
            if field.is_some() || is_standard {
                return Some(
                    field.and_then(|field| field.atoms().nth(1)).map(Node::text).unwrap_or_default().into(),
                );
            }
        }
        let defined = self.project.variable(name).or_else(|| self.board.get(name).map(String::as_str));
        // A name with a colon is a field of another footprint.
        let is_known =
            name.is_empty() || name.contains(':') || BUILT_IN.iter().any(|known| name.starts_with(known));
        let is_marker =
            ["DRC_ERROR", "DRC_WARNING", "ERC_ERROR", "ERC_WARNING"].iter().any(|it| name.starts_with(it));
        defined.or((is_known || is_marker).then_some("")).map(str::to_owned)
    }
}
