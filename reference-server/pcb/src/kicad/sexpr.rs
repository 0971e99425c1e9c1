//! S-expressions. One pass notes where each list starts and ends, so that any part of the text can
//! be kept or skipped; atoms are found only when they are asked for.

use std::borrow::Cow;
use std::ops::Range;

use wide::u8x16;

use super::{MAX_DEPTH, ParseError, decimal};
use crate::geometry::{MAX_COORDINATE, Nm, Point, mm};

/// The text is searched for brackets and quotes this many bytes at a time.
const BLOCK: usize = 64;
/// The index of a node that is no list.
const ATOM: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    /// The list after this one and all that it contains.
    next: u32,
    /// The first two bytes of its head, which rule out most lists without a look at the text.
    initials: u16,
}

pub(super) struct Document<'a> {
    text: &'a str,
    spans: Vec<Span>,
}

/// A list or an atom.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    document: &'a Document<'a>,
    start: u32,
    end: u32,
    index: u32,
}

pub(super) type Parsed<T> = Result<T, ParseError>;

impl<'a> Document<'a> {
    /// Parses text that starts with a list and is shorter than 4 GiB.
    pub fn parse(text: &'a str) -> Parsed<Self> {
        let bytes = text.as_bytes();
        let fail = |at: usize, cause: &str| Err(ParseError::at(text, at, cause.to_owned()));
        let mut spans: Vec<Span> = Vec::with_capacity(text.len() / 16);
        let mut open: Vec<usize> = Vec::with_capacity(MAX_DEPTH);
        let begin = |start: usize| Span {
            start: start as u32,
            end: 0,
            next: 0,
            initials: initials(&bytes[start + 1..]),
        };
        // The quote that opened the string which is being passed over.
        let mut string = None;
        let first = text.find('(').unwrap_or(text.len());
        for (offset, block) in (first..).step_by(BLOCK).zip(bytes[first..].chunks(BLOCK)) {
            let mut marks = marks(block);
            while marks != 0 {
                let at = offset + marks.trailing_zeros() as usize;
                marks &= marks - 1;
                match bytes[at] {
                    b'"' if string.is_some() && !is_escaped(bytes, at) => string = None,
                    _ if string.is_some() => {}
                    b'"' if ends_word(bytes[at - 1]) || bytes[at - 1] == b'"' => string = Some(at),
                    b'"' => {}
                    b'(' if open.len() == MAX_DEPTH => {
                        return fail(at, &format!("lists are nested deeper than the limit of {MAX_DEPTH}"));
                    }
                    b'(' => {
                        open.push(spans.len());
                        spans.push(begin(at));
                    }
                    _ => {
                        let next = spans.len() as u32;
                        if let Some(list) = open.pop().and_then(|list| spans.get_mut(list)) {
                            list.end = at as u32 + 1;
                            list.next = next;
                        }
                        if open.is_empty() {
                            return match bytes[at + 1..].iter().position(|&byte| byte > b' ') {
                                Some(more) => {
                                    fail(at + 1 + more, "there is more text after the end of the board")
                                }
                                None => Ok(Self { text, spans }),
                            };
                        }
                        // Some builds of KiCad 8 left out the bracket that opens this list.
                        if bytes[at + 1..].starts_with(b"filter_ratio ") {
                            open.push(spans.len());
                            spans.push(begin(at + 1));
                        }
                    }
                }
            }
        }
        match string {
            Some(start) => fail(start, "the file ends inside this string; it is cut short"),
            None => fail(text.trim_end().len(), "the file ends before its lists are closed; it is cut short"),
        }
    }

    pub fn root(&'a self) -> Node<'a> {
        self.list(0)
    }

    #[inline]
    fn list(&'a self, index: u32) -> Node<'a> {
        let Span { start, end, .. } = self.spans[index as usize];
        Node { document: self, start, end, index }
    }
}

/// One bit for each bracket or quote in a block.
#[inline]
fn marks(block: &[u8]) -> u64 {
    let mut padded = [0; BLOCK];
    let whole = <&[u8; BLOCK]>::try_from(block).unwrap_or_else(|_| {
        padded[..block.len()].copy_from_slice(block);
        &padded
    });
    let mut marks = 0;
    for (place, &lanes) in whole.as_chunks::<16>().0.iter().enumerate() {
        let lanes = u8x16::from_array(lanes);
        // The two brackets differ only in their lowest bit.
        let found = (lanes | u8x16::splat(1)).simd_eq(u8x16::splat(b')')) | lanes.simd_eq(u8x16::splat(b'"'));
        marks |= u64::from(found.to_bitmask() as u16) << (16 * place);
    }
    marks
}

#[inline]
fn ends_word(byte: u8) -> bool {
    byte <= b' ' || byte == b'(' || byte == b')'
}

fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

#[inline]
fn initials(text: &[u8]) -> u16 {
    match *text.trim_ascii_start() {
        [first, second, ..] if !ends_word(second) => u16::from_le_bytes([first, second]),
        [first, ..] => first.into(),
        [] => 0,
    }
}

/// The lists and atoms directly inside a list.
struct Children<'a> {
    document: &'a Document<'a>,
    at: usize,
    /// The place of the closing bracket.
    end: usize,
    next_list: u32,
}

impl<'a> Iterator for Children<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        let bytes = &self.document.text.as_bytes()[..self.end];
        while *bytes.get(self.at)? <= b' ' {
            self.at += 1;
        }
        let start = self.at;
        if let Some(span) =
            self.document.spans.get(self.next_list as usize).filter(|span| span.start as usize == start)
        {
            let list = self.document.list(self.next_list);
            self.at = span.end as usize;
            self.next_list = span.next;
            return Some(list);
        }
        self.at += 1;
        if bytes[start] == b'"' {
            while let Some(&byte) = bytes.get(self.at) {
                self.at += if byte == b'\\' { 2 } else { 1 };
                if byte == b'"' {
                    break;
                }
            }
        } else {
            while bytes.get(self.at).is_some_and(|&byte| !ends_word(byte)) {
                self.at += 1;
            }
        }
        Some(Node {
            document: self.document,
            start: start as u32,
            end: self.at.min(self.end) as u32,
            index: ATOM,
        })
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
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Exactly as written.
    #[inline]
    pub fn raw(self) -> &'a str {
        self.document.text.get(self.range()).unwrap_or_default()
    }

    #[inline]
    fn bytes(self) -> &'a [u8] {
        self.document.text.as_bytes().get(self.range()).unwrap_or_default()
    }

    #[inline]
    pub fn is_list(self) -> bool {
        self.index != ATOM
    }

    #[inline]
    pub fn children(self) -> impl Iterator<Item = Self> {
        let end = if self.is_list() { self.end as usize - 1 } else { 0 };
        Children {
            document: self.document,
            at: self.start as usize + 1,
            end,
            next_list: self.index.wrapping_add(1),
        }
    }

    /// The first word of a list.
    #[inline]
    pub fn head(self) -> &'a str {
        self.children().next().map_or("", Self::raw)
    }

    /// The atoms after the head.
    #[inline]
    pub fn atoms(self) -> impl Iterator<Item = Self> {
        let mut children = self.children();
        children.next();
        children.filter(|child| !child.is_list())
    }

    /// The indexes of the lists directly inside it.
    #[inline]
    fn list_indexes(self) -> impl Iterator<Item = u32> {
        let spans = &self.document.spans;
        let end = spans.get(self.index as usize).map_or(0, |span| span.next);
        let mut next = self.index.wrapping_add(1);
        std::iter::from_fn(move || {
            let index = next;
            (index < end).then(|| {
                next = spans[index as usize].next;
                index
            })
        })
    }

    #[inline]
    pub fn lists(self) -> impl Iterator<Item = Self> {
        self.list_indexes().map(move |index| self.document.list(index))
    }

    #[inline]
    pub fn all(self, head: &'static str) -> impl Iterator<Item = Self> {
        let wanted = initials(head.as_bytes());
        let likely =
            self.list_indexes().filter(move |&index| self.document.spans[index as usize].initials == wanted);
        likely.map(move |index| self.document.list(index)).filter(move |list| list.has_head(head))
    }

    #[inline]
    fn has_head(self, head: &str) -> bool {
        match self.bytes().get(1..).and_then(|inside| inside.strip_prefix(head.as_bytes())) {
            Some([next, ..]) => ends_word(*next),
            _ => self.head() == head,
        }
    }

    #[inline]
    pub fn find(self, head: &'static str) -> Option<Self> {
        self.all(head).next()
    }

    pub fn need(self, head: &'static str) -> Parsed<Self> {
        self.find(head).ok_or_else(|| self.error(format!("`{}` has no `{head}`", self.label())))
    }

    /// The atom at this place after the head.
    pub fn atom(self, place: usize) -> Parsed<Self> {
        self.atoms().nth(place).ok_or_else(|| self.too_short())
    }

    #[cold]
    fn too_short(self) -> ParseError {
        self.error(format!("`{}` has too few values", self.label()))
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
        match self.find(name) {
            Some(list) => list.atoms().next().is_none_or(|value| value.raw() != "no"),
            None => self.atoms().any(|atom| atom.raw() == name),
        }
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

    #[inline]
    pub fn length(self) -> Parsed<Nm> {
        match decimal::length(self.bytes()) {
            Some((length, [])) => Ok(length),
            _ => self.unusual_length(),
        }
    }

    #[cold]
    fn unusual_length(self) -> Parsed<Nm> {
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
        let mut values = self.atoms();
        let mut length = || values.next().ok_or_else(|| self.too_short())?.length();
        Ok(Point::new(length()?, length()?))
    }

    /// The point of an `(xy x y)` that is written in the usual way.
    #[inline]
    pub fn plain_xy(self) -> Option<Point> {
        decimal::point(self.bytes().strip_prefix(b"(xy ")?)
    }

    pub fn point_of(self, head: &'static str) -> Parsed<Point> {
        let list = self.need(head)?;
        let values = list.bytes().get(1 + head.len()..).and_then(|rest| rest.strip_prefix(b" "));
        values.and_then(decimal::point).map_or_else(|| list.point(), Ok)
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
