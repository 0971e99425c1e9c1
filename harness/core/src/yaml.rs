//! YAML files as JSON values that remember their lines, so that a message can point into the user's file.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::error::Error;
use crate::files;
use crate::location::Location;
use crate::typo::with_suggestion;

#[derive(Debug, Default)]
struct SourceFile {
    file: String,
    lines: Vec<String>,
    /// The line of each JSON pointer.
    index: HashMap<String, u64>,
}

/// A place in a file. The default is in no file, for scripts that mcprove makes itself.
#[derive(Clone, Debug, Default)]
pub struct Span {
    source: Arc<SourceFile>,
    pointer: String,
}

pub fn read(path: &Path) -> Result<(Value, Span), Error> {
    parse(&files::portable_path(path), &files::read(path)?)
}

pub fn parse(file: &str, text: &str) -> Result<(Value, Span), Error> {
    let mut source = SourceFile {
        file: file.to_owned(),
        lines: text.lines().map(Into::into).collect(),
        ..SourceFile::default()
    };
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false };
    let node: Node = serde_saphyr::from_str_with_options(text, options).map_err(|cause| {
        let line = cause.location().map_or(1, |location| location.line());
        files::error_at(
            file,
            text,
            line as usize,
            cause.to_string().split(" at line ").next().unwrap_or_default(),
        )
    })?;
    let value = node.into_value("", &mut source.index);
    Ok((value, Span { source: source.into(), pointer: String::new() }))
}

/// Where a thing stands is no part of what it is.
impl PartialEq for Span {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Span {
    pub fn inner(&self, key: impl fmt::Display) -> Self {
        Self { source: self.source.clone(), pointer: format!("{}/{key}", self.pointer) }
    }

    pub fn file(&self) -> &Path {
        Path::new(&self.source.file)
    }

    /// A path that the file names, which starts from the file's own folder.
    pub fn beside(&self, path: &str) -> std::path::PathBuf {
        self.file().parent().unwrap_or(Path::new("")).join(path)
    }

    /// The line of this place, or of the nearest one around it.
    pub fn location(&self) -> Option<Location> {
        let mut pointers =
            std::iter::successors(Some(self.pointer.as_str()), |inner| Some(inner.rsplit_once('/')?.0));
        let line = pointers.find_map(|pointer| self.source.index.get(pointer)).copied().unwrap_or(1);
        let text = self.source.lines.get((line as usize).saturating_sub(1)).map_or("", String::as_str);
        (!self.source.file.is_empty()).then(|| Location::new(&self.source.file, line, text))
    }

    /// An error that points at this place.
    pub fn error(&self, why: impl fmt::Display) -> Error {
        match self.location() {
            Some(location) => Error::Invalid { why: why.to_string(), location },
            None => Error::Usage(why.to_string()),
        }
    }

    /// Refuses a value whose member `key` is not format version 1.
    pub fn require_version(&self, value: &Value, key: &str) -> Result<(), Error> {
        let version = value.get(key).ok_or_else(|| self.error(format!("a {key} starts with `{key}: 1`")))?;
        files::require_version(key, version).map_err(|why| self.inner(key).error(&why))
    }

    /// The value at this place as a `T`.
    pub fn typed<T: DeserializeOwned>(&self, value: &Value) -> Result<T, Error> {
        serde_path_to_error::deserialize(value).map_err(|cause| {
            let span = cause.path().iter().fold(self.clone(), |span, segment| match segment {
                serde_path_to_error::Segment::Seq { index } => span.inner(index),
                other => span.inner(other),
            });
            span.error(with_suggestion(&cause.inner().to_string()))
        })
    }
}

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Node)>),
}

impl Node {
    fn into_value(self, pointer: &str, index: &mut HashMap<String, u64>) -> Value {
        let mut inner = |key: &dyn fmt::Display, line: u64, node: Self| {
            let pointer = format!("{pointer}/{key}");
            let value = node.into_value(&pointer, index);
            index.insert(pointer, line);
            value
        };
        match self {
            Self::Scalar(value) => value,
            Self::List(all) => {
                (0..).zip(all).map(|(at, item)| inner(&at, item.referenced.line(), item.value)).collect()
            }
            Self::Map(all) => all
                .into_iter()
                .map(|(key, node)| (key.value.clone(), inner(&key.value, key.referenced.line(), node)))
                .collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_scalars {
    ($($method:ident($kind:ty)),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Node, E> {
            Ok(Node::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
