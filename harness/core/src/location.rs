//! A line of one of the user's files, for a message that points at it.

use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use crate::secrets::{Secrets, credentials};
use crate::text::sanitize;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u64,
    pub text: String,
}

impl Location {
    pub fn new(file: &str, line: u64, text: &str) -> Self {
        // The line may be one of a file that has not been understood, so its secrets are not known yet.
        let secrets = Secrets::default();
        secrets.add_all(credentials::in_text(text));
        let words = text.split(['"', '\'', ',', '[', ']', ' ']).filter(|word| !word.is_empty());
        secrets.add_command(&words.map(str::to_owned).collect::<Vec<_>>());
        Self { file: file.to_owned(), line, text: sanitize(&text.replace('\t', " "), &secrets) }
    }

    /// The line under its file and number, with carets.
    pub fn excerpt(&self) -> String {
        let text = if self.text.trim().is_empty() { " " } else { self.text.trim_end() };
        let indent = text.find(|c: char| !c.is_whitespace()).unwrap_or(0);
        let snippet = Snippet::source(text)
            .line_start(self.line.min(u32::MAX.into()) as usize)
            .path(&self.file)
            .annotation(AnnotationKind::Primary.span(indent..text.len()));
        Renderer::plain().render(&[Group::with_level(annotate_snippets::Level::ERROR).element(snippet)])
    }
}
