//! S-expressions, parsed into one flat list of spans so that any part of the text can be kept.

use std::borrow::Cow;
use std::ops::Range;

use super::{MAX_DEPTH, ParseError};
use crate::geometry::{MAX_COORDINATE, Nm, Point, mm};

#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    /// The span after this one and all that it contains.
    next: u32,
}

pub(super) struct Document<'a> {
    text: &'a str,
    spans: Vec<Span>,
}

/// A list or an atom.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    document: &'a Document<'a>,
    index: u32,
}

pub(super) type Parsed<T> = Result<T, ParseError>;

impl<'a> Document<'a> {
    /// Parses text that starts with a list and is shorter than 4 GiB.
    pub fn parse(text: &'a str) -> Parsed<Self> {
        let bytes = text.as_bytes();
        let fail = |at: usize, cause: String| Err(ParseError::at(text, at, cause));
        let (mut spans, mut open) = (Vec::<Span>::new(), Vec::<usize>::new());
        let mut at = text.find('(').unwrap_or(text.len());
        while let Some(&byte) = bytes.get(at) {
            let start = at;
            at += 1;
            match byte {
                0..=b' ' => continue,
                _ if open.is_empty() && !spans.is_empty() => {
                    return fail(start, "there is more text after the end of the board".to_owned());
                }
                b')' => {
                    let next = spans.len() as u32;
                    if let Some(list) = open.pop().and_then(|list| spans.get_mut(list)) {
                        (list.end, list.next) = (at as u32, next);
                    }
                    continue;
                }
                b'(' if open.len() == MAX_DEPTH => {
                    return fail(start, format!("lists are nested deeper than the limit of {MAX_DEPTH}"));
                }
                b'(' => open.push(spans.len()),
                b'"' => match string_end(bytes, at) {
                    Some(end) => at = end,
                    None => {
                        return fail(start, "the file ends inside this string; it is cut short".to_owned());
                    }
                },
                // Some builds of KiCad 8 left out the bracket that opens this list.
                b'f' if bytes[..start].ends_with(b")") && bytes[start..].starts_with(b"filter_ratio ") => {
                    at += bytes[at..].iter().position(|&byte| byte == b')').map_or(0, |end| end + 1);
                }
                _ => {
                    at += bytes[at..]
                        .iter()
                        .take_while(|&&byte| byte > b' ' && byte != b'(' && byte != b')')
                        .count()
                }
            }
            spans.push(Span { start: start as u32, end: at as u32, next: spans.len() as u32 + 1 });
        }
        if spans.is_empty() || !open.is_empty() {
            return fail(
                text.trim_end().len(),
                "the file ends before its lists are closed; it is cut short".to_owned(),
            );
        }
        Ok(Self { text, spans })
    }

    pub fn root(&'a self) -> Node<'a> {
        Node { document: self, index: 0 }
    }
}

fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// A string as an atom.
pub(super) fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r")
    )
}

impl<'a> Node<'a> {
    fn span(self) -> Span {
        self.document.spans[self.index as usize]
    }

    pub fn range(self) -> Range<usize> {
        self.span().start as usize..self.span().end as usize
    }

    /// Exactly as written.
    pub fn raw(self) -> &'a str {
        &self.document.text[self.range()]
    }

    pub fn is_list(self) -> bool {
        self.document.text.as_bytes()[self.span().start as usize] == b'('
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let end = self.span().next;
        let within = move |index: u32| (index < end).then_some(Self { index, ..self });
        std::iter::successors(within(self.index + 1), move |child| within(child.span().next))
    }

    /// The first word of a list.
    pub fn head(self) -> &'a str {
        self.children().next().map_or("", Self::raw)
    }

    /// The atoms after the head.
    pub fn atoms(self) -> impl Iterator<Item = Self> {
        self.children().skip(1).filter(|child| !child.is_list())
    }

    pub fn lists(self) -> impl Iterator<Item = Self> {
        self.children().filter(|child| child.is_list())
    }

    pub fn all(self, head: &'static str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.head() == head)
    }

    pub fn find(self, head: &'static str) -> Option<Self> {
        self.all(head).next()
    }

    pub fn need(self, head: &'static str) -> Parsed<Self> {
        self.find(head).ok_or_else(|| self.error(format!("`{}` has no `{head}`", self.label())))
    }

    /// The atom at this place after the head.
    pub fn atom(self, place: usize) -> Parsed<Self> {
        self.atoms().nth(place).ok_or_else(|| self.error(format!("`{}` has too few values", self.label())))
    }

    /// The first value of the list with this head.
    pub fn value(self, head: &'static str) -> Option<Self> {
        self.find(head)?.atoms().next()
    }

    /// The first value of the list with this head as written, or else nothing.
    pub fn word(self, head: &'static str) -> &'a str {
        self.value(head).map_or("", Self::raw)
    }

    /// The first value of the list with this head without its quotes, or else nothing.
    pub fn text_of(self, head: &'static str) -> Cow<'a, str> {
        self.value(head).map(Self::text).unwrap_or_default()
    }

    /// True for a bare `name`, `(name)` and `(name yes)`.
    pub fn flag(self, name: &'static str) -> bool {
        self.atoms().any(|atom| atom.raw() == name) || (self.find(name).is_some() && self.word(name) != "no")
    }

    /// An atom without its quotes and escapes.
    pub fn text(self) -> Cow<'a, str> {
        let raw = self.raw();
        let Some(inner) = raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
            return raw.into();
        };
        if !inner.contains('\\') {
            return inner.into();
        }
        let mut characters = inner.chars();
        let unescape = || match characters.next()? {
            '\\' => characters.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            }),
            plain => Some(plain),
        };
        std::iter::from_fn(unescape).collect()
    }

    /// For an atom that may well be none: an error counts the lines of all the text before it.
    pub fn as_number(self) -> Option<f64> {
        self.raw().parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn number(self) -> Parsed<f64> {
        self.as_number().ok_or_else(|| self.error(format!("expected a number, found `{}`", self.label())))
    }

    pub fn length(self) -> Parsed<Nm> {
        match mm(self.number()?) {
            length if length.unsigned_abs() <= MAX_COORDINATE as u64 => Ok(length),
            _ => Err(self.error(format!(
                "{} mm is beyond the limit of {} mm",
                self.label(),
                MAX_COORDINATE / 1_000_000
            ))),
        }
    }

    /// A list whose first two values are lengths.
    pub fn point(self) -> Parsed<Point> {
        Ok(Point::new(self.atom(0)?.length()?, self.atom(1)?.length()?))
    }

    pub fn point_of(self, head: &'static str) -> Parsed<Point> {
        self.need(head)?.point()
    }

    pub fn length_of(self, head: &'static str) -> Parsed<Option<Nm>> {
        self.value(head).map(Self::length).transpose()
    }

    pub fn number_of(self, head: &'static str) -> Parsed<Option<f64>> {
        self.value(head).map(Self::number).transpose()
    }

    /// The place and angle in `(at x y angle)`.
    pub fn position(self) -> Parsed<(Point, f64)> {
        let Some(at) = self.find("at") else { return Ok((Point::ZERO, 0.0)) };
        let angle = at.atoms().nth(2).filter(|atom| atom.raw() != "unlocked");
        Ok((at.point()?, angle.map_or(Ok(0.0), Self::number)?))
    }

    pub fn error(self, cause: String) -> ParseError {
        ParseError::at(self.document.text, self.range().start, cause)
    }

    /// Short, and safe to print.
    pub fn label(self) -> String {
        let text = if self.is_list() { self.head() } else { self.raw() };
        text.chars().take(40).flat_map(char::escape_debug).collect()
    }
}
