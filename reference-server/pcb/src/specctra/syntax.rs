//! Specctra's lists. Unlike KiCad's, they have no escapes, choose their own quote, and ignore the case of keywords.

use super::{DesignError, Reading};

const MAX_DEPTH: usize = 64;

#[derive(Debug, Default)]
pub(super) struct List {
    line: usize,
    /// The first is its keyword, in lower case.
    words: Vec<String>,
    pub lists: Vec<List>,
}

pub(super) fn parse(text: &str) -> Reading<List> {
    let mut open: Vec<List> = Vec::new();
    let mut quotes = vec!['"', '\''];
    let mut last_line = 1;
    for (line, content) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let fail = |cause: &str| Err(DesignError { line, cause: cause.to_owned() });
        let mut rest = content.trim_ascii_start();
        if rest.starts_with("# ") || (open.is_empty() && rest.starts_with('#')) {
            continue;
        }
        while let Some(character) = rest.chars().next() {
            last_line = line;
            let after = &rest[character.len_utf8()..];
            let depth = open.len();
            rest = match (character, open.last_mut()) {
                ('(', _) if depth == MAX_DEPTH => {
                    return fail("lists are nested deeper than the limit of 64");
                }
                ('(', _) => {
                    open.push(List { line, ..List::default() });
                    after
                }
                (_, None) => return fail(FOREIGN),
                (')', Some(list)) => {
                    let list = std::mem::take(list);
                    open.pop();
                    match open.last_mut() {
                        Some(parent) => parent.lists.push(list),
                        None => return Ok(list),
                    }
                    after
                }
                (_, Some(list)) if list.words == ["string_quote"] => {
                    quotes = vec![character];
                    list.words.push(character.into());
                    after
                }
                (_, Some(list)) => {
                    let Some((word, after)) = word(rest, &quotes) else {
                        return fail("a quote is not closed");
                    };
                    list.words.push(if list.words.is_empty() { word.to_lowercase() } else { word });
                    if depth == 1 && list.head() != "pcb" {
                        return fail(FOREIGN);
                    }
                    after
                }
            }
            .trim_ascii_start();
        }
    }
    let cause = if open.is_empty() {
        "the file is empty"
    } else {
        "the file ends before its lists are closed; it is cut short"
    };
    Err(DesignError { line: last_line, cause: cause.to_owned() })
}

const FOREIGN: &str = "this is not a Specctra design, which starts with `(pcb`";

/// The word at the start of a text, and the rest. Either half of a pin's name may be quoted, as in `"J1"-"D+"`.
fn word<'a>(mut rest: &'a str, quotes: &[char]) -> Option<(String, &'a str)> {
    let mut word = String::new();
    while let Some(character) =
        rest.chars().next().filter(|&c| !c.is_ascii_whitespace() && c != '(' && c != ')')
    {
        rest = &rest[character.len_utf8()..];
        if quotes.contains(&character) && (word.is_empty() || word.ends_with('-')) {
            let (quoted, after) = rest.split_once(character)?;
            word += quoted;
            rest = after;
        } else {
            word.push(character);
        }
    }
    Some((word, rest))
}

impl List {
    pub fn head(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// The words after the keyword.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(String::as_str)
    }

    pub fn word(&self, place: usize) -> Reading<&str> {
        self.words().nth(place).ok_or_else(|| self.error(format!("{:?} has too few values", self.head())))
    }

    /// Its words from this place on, as numbers.
    pub fn numbers(&self, from: usize) -> Reading<Vec<f64>> {
        self.words().skip(from).map(|word| self.parse_number(word)).collect()
    }

    pub fn number(&self, place: usize) -> Reading<f64> {
        self.parse_number(self.word(place)?)
    }

    fn parse_number(&self, word: &str) -> Reading<f64> {
        let number = word.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| self.error(format!("expected a number, found {word:.40?}")))
    }

    pub fn all(&self, head: &str) -> impl Iterator<Item = &Self> {
        self.lists.iter().filter(move |list| list.head() == head)
    }

    pub fn find(&self, head: &str) -> Option<&Self> {
        self.lists.iter().find(|list| list.head() == head)
    }

    pub fn need(&self, head: &str) -> Reading<&Self> {
        self.find(head).ok_or_else(|| self.error(format!("{:?} has no {head:?}", self.head())))
    }

    /// The first value of the list with this keyword.
    pub fn word_of(&self, head: &str) -> Option<&str> {
        self.find(head)?.words().next()
    }

    pub fn error(&self, cause: String) -> DesignError {
        DesignError { line: self.line, cause }
    }

    /// The error for a rule that would otherwise be passed over.
    pub fn unsupported(&self) -> DesignError {
        self.error(format!("the rule {:?} cannot be applied", self.head()))
    }
}
