//! A small language for the shape of a JSON value. Members that a shape does not name are allowed.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug)]
pub enum Shape {
    Any,
    Null,
    Flag,
    Integer,
    /// An integer of zero or more.
    Count,
    Number,
    /// A number from 0 to 1.
    Fraction,
    Text,
    Word(&'static [&'static str]),
    List(Box<Shape>),
    Map(Box<Shape>),
    Object(Vec<Member>),
    Either(Vec<Shape>),
}

#[derive(Clone, Debug)]
pub struct Member {
    name: &'static str,
    required: bool,
    shape: Shape,
}

/// The first place where a value departs from its shape.
#[derive(Debug)]
pub struct Problem {
    /// Innermost first.
    path: Vec<String>,
    pub expected: String,
    /// `None` if the member is missing.
    found: Option<Value>,
}

impl Problem {
    /// The path of the member, from the outside in.
    pub fn place(&self) -> String {
        self.path.iter().rev().map(|step| format!("/{step}")).collect()
    }

    pub(super) fn inside(mut self, step: impl ToString) -> Self {
        self.path.push(step.to_string());
        self
    }

    /// Among alternatives, one whose `type` or the like does not even match is the least likely meant.
    fn closeness(&self) -> usize {
        let is_tag =
            matches!(self.path.as_slice(), [only] if ["type", "mode", "method"].contains(&only.as_str()));
        if is_tag { 1 } else { self.path.len() * 4 + usize::from(self.found.is_some()) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: Vec<&str> = self.path.iter().rev().map(String::as_str).collect();
        match &self.found {
            Some(found) => write!(f, "`{}` is {found}", path.join(".")),
            None => write!(f, "`{}` is missing", path.join(".")),
        }
    }
}

pub fn object() -> Shape {
    Shape::Object(Vec::new())
}

pub fn list(item: Shape) -> Shape {
    Shape::List(item.into())
}

pub fn map(value: Shape) -> Shape {
    Shape::Map(value.into())
}

impl Shape {
    pub fn must(self, name: &'static str, shape: Self) -> Self {
        self.with(Member { name, required: true, shape })
    }

    pub fn may(self, name: &'static str, shape: Self) -> Self {
        self.with(Member { name, required: false, shape })
    }

    /// Applies `extend` only in the revisions for which `holds` is true.
    pub fn when(self, holds: bool, extend: impl FnOnce(Self) -> Self) -> Self {
        if holds { extend(self) } else { self }
    }

    pub fn has_required_member(&self) -> bool {
        matches!(self, Self::Object(members) if members.iter().any(|member| member.required))
            || matches!(self, Self::Either(options) if options.iter().all(Self::has_required_member))
    }

    fn with(mut self, member: Member) -> Self {
        if let Self::Object(members) = &mut self {
            members.push(member);
        }
        self
    }

    pub fn check(&self, value: &Value) -> Result<(), Problem> {
        let whole = || value.as_f64().filter(|number| number.fract() == 0.0);
        let fits = match (self, value) {
            (Self::List(item), Value::Array(items)) => {
                return (0..)
                    .zip(items)
                    .try_for_each(|(at, each)| item.check(each).map_err(|p| p.inside(at)));
            }
            (Self::Map(shape), Value::Object(members)) => {
                return members
                    .iter()
                    .try_for_each(|(key, each)| shape.check(each).map_err(|p| p.inside(key)));
            }
            (Self::Object(members), Value::Object(_)) => {
                return members.iter().try_for_each(|m| m.check(value));
            }
            (Self::Either(options), _) => return Self::check_either(options, value),
            (Self::Any, _) | (Self::Null, Value::Null) | (Self::Flag, Value::Bool(_)) => true,
            (Self::Number, Value::Number(_)) | (Self::Text, Value::String(_)) => true,
            (Self::Integer, _) => whole().is_some(),
            (Self::Count, _) => whole().is_some_and(|count| count >= 0.0),
            (Self::Fraction, _) => value.as_f64().is_some_and(|number| (0.0..=1.0).contains(&number)),
            (Self::Word(words), Value::String(text)) => words.contains(&text.as_str()),
            _ => false,
        };
        if fits { Ok(()) } else { Err(self.problem(Some(value))) }
    }

    fn check_either(options: &[Self], value: &Value) -> Result<(), Problem> {
        let mut problems = Vec::new();
        for option in options {
            match option.check(value) {
                Ok(()) => return Ok(()),
                Err(problem) => problems.push(problem),
            }
        }
        let best = problems.iter().map(Problem::closeness).max();
        problems.retain(|problem| Some(problem.closeness()) == best);
        let merged = problems.into_iter().reduce(|mut first, next| {
            if first.path == next.path && !first.expected.contains(&next.expected) {
                first.expected = format!("{} or {}", first.expected, next.expected);
            }
            first
        });
        merged.map_or(Ok(()), Err)
    }

    fn problem(&self, found: Option<&Value>) -> Problem {
        Problem { path: Vec::new(), expected: self.to_string(), found: found.cloned() }
    }
}

impl Member {
    fn check(&self, parent: &Value) -> Result<(), Problem> {
        let outcome = match parent.get(self.name) {
            Some(value) => self.shape.check(value),
            None if self.required => Err(self.shape.problem(None)),
            None => Ok(()),
        };
        outcome.map_err(|problem| problem.inside(self.name))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Any => "any value",
            Self::Null => "null",
            Self::Flag => "true or false",
            Self::Integer => "an integer",
            Self::Count => "an integer of zero or more",
            Self::Number => "a number",
            Self::Fraction => "a number from 0 to 1",
            Self::Text => "a string",
            Self::List(_) => "an array",
            Self::Map(_) | Self::Object(_) => "an object",
            Self::Word(words) => &format!("\"{}\"", words.join("\" or \"")),
            Self::Either(options) => {
                let mut names: Vec<String> = options.iter().map(Self::to_string).collect();
                names.dedup();
                &names.join(" or ")
            }
        };
        f.write_str(name)
    }
}
