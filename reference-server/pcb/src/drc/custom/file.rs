//! Reads the text of a `.kicad_dru` file.

use super::super::Unapplied;
use super::constraint::{Constraint, ConstraintKind, banned};
use super::expression::{self, Expression, Function, Selector};
use super::surfaces::Surfaces;
use crate::board::{Layers, PadConnection, Rules, Severity};
use crate::geometry::{MAX_COORDINATE, Nm};

/// A rule nests three deep.
const MAX_DEPTH: usize = 8;

/// The constraints that are not applied, with KiCad's default severity for each.
const UNSUPPORTED: [(&str, Severity); 2] =
    [("connection_width", Severity::Warning), ("creepage", Severity::Error)];

#[derive(Clone, Debug, Default)]
pub(super) struct CustomRule {
    pub name: String,
    pub surfaces: Option<Surfaces>,
    pub condition: Option<Expression>,
    pub severity: Option<Severity>,
    pub constraints: Vec<(ConstraintKind, Constraint)>,
    pub bans: u16,
    pub connection: Option<PadConnection>,
    pub assertion: Option<Expression>,
    /// Skew is measured inside each differential pair, and not across all the nets.
    pub within_pairs: bool,
}

#[derive(Default)]
pub(super) struct RuleFile {
    pub rules: Vec<CustomRule>,
    pub selectors: Vec<Selector>,
    pub unapplied: Vec<Unapplied>,
}

enum Term {
    Word(String),
    List(Vec<Term>),
}

type Read<T> = Result<T, String>;

impl Term {
    fn word(&self) -> &str {
        if let Self::Word(word) = self { word } else { "" }
    }

    /// The first word of a list, and the rest.
    fn split(&self) -> (&str, &[Self]) {
        match self {
            Self::List(terms) => terms.split_first().map_or(("", &[]), |(head, rest)| (head.word(), rest)),
            Self::Word(word) => (word, &[]),
        }
    }
}

/// The lists at the top of a text, each with its line.
fn terms(text: &str) -> Read<Vec<(usize, Term)>> {
    let mut top = Vec::new();
    let mut open: Vec<(usize, Vec<Term>)> = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let mut rest = line.trim_start();
        while !rest.is_empty() && !rest.starts_with('#') {
            let mut start = number;
            let term = match rest.as_bytes()[0] {
                b'(' if open.len() == MAX_DEPTH => return Err(format!("line {number} nests too deep")),
                b'(' => {
                    open.push((number, Vec::new()));
                    rest = rest[1..].trim_start();
                    continue;
                }
                b')' => {
                    let (line, list) =
                        open.pop().ok_or_else(|| format!("line {number} has a `)` too many"))?;
                    start = line;
                    rest = &rest[1..];
                    Term::List(list)
                }
                _ => Term::Word(word(&mut rest).ok_or_else(|| format!("line {number} leaves a quote open"))?),
            };
            match open.last_mut() {
                Some((_, list)) => list.push(term),
                None => top.push((start, term)),
            }
            rest = rest.trim_start();
        }
    }
    open.first().map_or(Ok(top), |(line, _)| Err(format!("the `(` on line {line} is never closed")))
}

fn word(rest: &mut &str) -> Option<String> {
    let Some(quoted) = rest.strip_prefix('"') else {
        let end = rest.find(|c: char| c.is_whitespace() || c == '(' || c == ')').unwrap_or(rest.len());
        let word = rest[..end].to_owned();
        *rest = &rest[end..];
        return Some(word);
    };
    let (end, _) = quoted.match_indices('"').find(|&(at, _)| !quoted[..at].ends_with('\\'))?;
    *rest = &quoted[end + 1..];
    Some(quoted[..end].replace("\\\"", "\""))
}

impl RuleFile {
    pub fn read(rules: &Rules) -> Self {
        let mut file = Self::default();
        match terms(&rules.custom) {
            Ok(terms) => {
                for (line, term) in terms {
                    file.statement(line, &term, rules);
                }
            }
            Err(cause) => file.refuse(Severity::Error, format!("no custom rule is applied: {cause}")),
        }
        file
    }

    fn refuse(&mut self, severity: Severity, message: String) {
        if severity != Severity::Ignore {
            self.unapplied.push(Unapplied { severity, custom: true, message });
        }
    }

    fn statement(&mut self, line: usize, term: &Term, rules: &Rules) {
        let (name, clauses) = match term.split() {
            ("version", _) => return,
            ("rule", [Term::Word(name), clauses @ ..]) => (name, clauses),
            _ => return self.refuse(Severity::Error, format!("line {line} of the custom rules is no rule")),
        };
        let title = format!("the custom rule {name:?} on line {line}");
        let mut rule = CustomRule { name: name.clone(), ..CustomRule::default() };
        let mut unsupported = Vec::new();
        let mut fault = None;
        for clause in clauses {
            let kind = clause.split().1.first().map_or("", Term::word);
            match UNSUPPORTED.iter().find(|entry| clause.split().0 == "constraint" && entry.0 == kind) {
                Some(entry) => unsupported.push(entry),
                None => fault = fault.or(self.clause(clause, &mut rule, rules).err()),
            }
        }
        for &&(name, usual) in &unsupported {
            let severity = match rules.unchecked.get(name) {
                Some(Severity::Ignore) => Severity::Ignore,
                stated => rule.severity.or(stated.copied()).unwrap_or(usual),
            };
            self.refuse(severity, format!("{title} asks for {name}, which is not checked"));
        }
        let is_moot = !unsupported.is_empty() && rule.constraints.is_empty();
        match fault.or_else(|| rule.limitation()) {
            Some(cause) if !is_moot => {
                self.refuse(Severity::Error, format!("{title} cannot be applied: {cause}"))
            }
            _ => self.rules.push(rule),
        }
    }

    fn clause(&mut self, clause: &Term, rule: &mut CustomRule, rules: &Rules) -> Read<()> {
        match clause.split() {
            ("condition", [Term::Word(text)]) if text.trim().is_empty() => {}
            ("condition", [Term::Word(text)]) => rule.condition = Some(self.expression(text, rules)?),
            ("layer", [Term::Word(name)]) => {
                let surfaces = match name.as_str() {
                    "outer" => Surfaces::copper(Layers::OUTER),
                    "inner" => Surfaces::copper(Layers::ALL.without(Layers::OUTER)),
                    pattern => Surfaces::matching(pattern, &rules.stackup),
                };
                if surfaces.is_empty() {
                    return Err(format!("there is no layer {name:?}"));
                }
                rule.surfaces = Some(surfaces);
            }
            ("severity", [Term::Word(name)]) => {
                rule.severity = Some(match name.as_str() {
                    "error" => Severity::Error,
                    "warning" => Severity::Warning,
                    "ignore" | "exclusion" => Severity::Ignore,
                    _ => return Err(format!("{name:?} is no severity")),
                });
            }
            ("constraint", [Term::Word(name), arguments @ ..]) => {
                let kind = ConstraintKind::named(name).ok_or_else(|| format!("{name:?} is no constraint"))?;
                // Listed first, so that the rule is known to matter even if its values are wrong.
                rule.constraints.push((kind, Constraint::default()));
                let constraint = self.constraint(kind, arguments, rule, rules)?;
                rule.constraints.pop();
                rule.constraints.push((kind, constraint));
            }
            (head, _) => return Err(format!("its clause {head:?} cannot be read")),
        }
        Ok(())
    }

    fn constraint(
        &mut self,
        kind: ConstraintKind,
        arguments: &[Term],
        rule: &mut CustomRule,
        rules: &Rules,
    ) -> Read<Constraint> {
        let mut constraint = Constraint::default();
        for argument in arguments {
            match (kind, argument.split()) {
                (ConstraintKind::Disallow, (name, [])) => {
                    let bit = banned::NAMES.iter().position(|known| *known == name);
                    rule.bans |= 1 << bit.ok_or_else(|| format!("{name:?} cannot be disallowed"))?;
                }
                (ConstraintKind::ZoneConnection, ("solid", [])) => {
                    rule.connection = Some(PadConnection::Solid)
                }
                (ConstraintKind::ZoneConnection, ("none", [])) => rule.connection = Some(PadConnection::None),
                (ConstraintKind::ZoneConnection, ("thermal_reliefs", [])) => {
                    rule.connection = Some(PadConnection::Thermal);
                }
                (ConstraintKind::Assertion, (text, [])) => {
                    rule.assertion = Some(self.expression(text, rules)?)
                }
                (ConstraintKind::Spokes, (count, [])) => {
                    constraint.min = Some(self.value(kind, count, rules)?)
                }
                (ConstraintKind::Skew, ("within_diff_pairs", [])) => rule.within_pairs = true,
                (_, (limit @ ("min" | "opt" | "max"), words @ [_, ..])) => {
                    let text: String = words.iter().map(Term::word).collect();
                    let value = Some(self.value(kind, &text, rules)?);
                    match limit {
                        "min" => constraint.min = value,
                        "opt" => constraint.preferred = value,
                        _ => constraint.max = value,
                    }
                }
                (_, (other, _)) => return Err(format!("its constraint cannot take {other:?}")),
            }
        }
        Ok(constraint)
    }

    fn value(&mut self, kind: ConstraintKind, text: &str, rules: &Rules) -> Read<Nm> {
        let value =
            self.expression(text, rules)?.constant().filter(|value| value.abs() <= MAX_COORDINATE as f64);
        let value = value.ok_or_else(|| format!("{text:?} is no usable value"))?;
        if !kind.is_unitless() && value != 0.0 && !text.contains(char::is_alphabetic) {
            return Err(format!("{text:?} has no unit"));
        }
        Ok(value.round() as Nm)
    }

    fn expression(&mut self, text: &str, rules: &Rules) -> Read<Expression> {
        expression::parse(text, &rules.stackup, &mut self.selectors)
    }
}

impl CustomRule {
    /// Why a rule that could be read would be applied only in part.
    fn limitation(&self) -> Option<String> {
        let calls = |test| self.condition.iter().chain(&self.assertion).any(|it| it.calls(test));
        let has = |test: fn(ConstraintKind) -> bool| self.constraints.iter().any(|entry| test(entry.0));
        if calls(|it| matches!(it, Function::FromTo(_))) && has(|kind| !kind.is_about_routes()) {
            return Some("fromTo is supported only for lengths, skews, via counts and pairs".to_owned());
        }
        let is_in_area = calls(|it| matches!(it, Function::Intersects(_) | Function::EnclosedBy(_)));
        let bans_drawings = self.bans & (banned::TEXT | banned::GRAPHIC) != 0;
        let measures_drawings = has(|kind| {
            use ConstraintKind::{PhysicalClearance, SilkClearance, TextHeight, TextThickness};
            matches!(kind, PhysicalClearance | SilkClearance | TextHeight | TextThickness)
        });
        let reaches_unread = match self.surfaces {
            Some(surfaces) => surfaces.unread && (bans_drawings || measures_drawings),
            None => bans_drawings && !is_in_area,
        };
        reaches_unread.then(|| "it is about drawings on layers that are not read, such as F.Fab".to_owned())
    }
}
