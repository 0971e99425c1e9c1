//! Whether a condition holds for one or two objects.

use rustc_hash::FxHashSet;

use super::super::object::{Object, Origin, Part, Role};
use super::constraint::ConstraintKind;
use super::expression::{Expression, Function, Operator};
use super::property::{Value, net, via_type};
use super::regions::{Region, is_selected};
use super::surfaces::Surfaces;
use crate::board::{ItemId, Net, Pad, Rules, Surface};
use crate::glob;

/// The pads, tracks and vias on the routes that one `fromTo` names.
pub(crate) type RouteMembers = FxHashSet<(ItemId, Part)>;

/// What the rules are asked.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub kind: ConstraintKind,
    pub a: &'a Object,
    pub b: Option<&'a Object>,
    /// With none, a rule applies whatever its `layer` says.
    pub surface: Option<Surface>,
    /// By selector. Only the checks of whole routes know them.
    pub routes: &'a [RouteMembers],
}

impl<'a> Question<'a> {
    pub fn new(kind: ConstraintKind, a: &'a Object) -> Self {
        Self { kind, a, b: None, surface: None, routes: &[] }
    }

    pub fn against(self, b: &'a Object) -> Self {
        Self { b: Some(b), ..self }
    }

    pub fn on(self, surface: Surface) -> Self {
        Self { surface: Some(surface), ..self }
    }
}

/// What conditions know of the board.
#[derive(Clone, Debug, Default)]
pub(super) struct Surroundings {
    /// By selector.
    pub regions: Vec<Vec<Region>>,
    /// The nets whose partner in a differential pair is on the board.
    pub paired: FxHashSet<Net>,
}

pub(super) struct Evaluation<'a> {
    pub question: Question<'a>,
    pub rules: &'a Rules,
    pub surroundings: &'a Surroundings,
}

impl<'a> Evaluation<'a> {
    /// A pair meets a condition if it does so either way round.
    pub fn holds(&self, condition: &'a Expression) -> bool {
        let Question { a, b, .. } = self.question;
        self.number(condition, [Some(a), b]) != 0.0
            || (b.is_some() && self.number(condition, [b, Some(a)]) != 0.0)
    }

    pub fn number(&self, expression: &'a Expression, items: [Option<&'a Object>; 2]) -> f64 {
        if let Value::Number(number) = self.value(expression, items) { number } else { 0.0 }
    }

    fn value(&self, expression: &'a Expression, items: [Option<&'a Object>; 2]) -> Value<'a> {
        match expression {
            Expression::Null => Value::Null,
            Expression::Number(number) => Value::Number(*number),
            Expression::Text(text, _) => Value::Text(text),
            Expression::Layer => self.question.surface.map_or(Value::Null, Value::Layer),
            Expression::Property(which, property) => {
                items[*which].map_or(Value::Undefined, |item| property.read(item, self.rules))
            }
            Expression::Call(which, Function::GetField(name)) => {
                field(items[*which], name).unwrap_or_default().into()
            }
            Expression::Call(_, Function::IsCoupledDiffPair) => self.is_coupled(items).into(),
            Expression::Call(which, function) => {
                items[*which].is_some_and(|item| self.call(function, item)).into()
            }
            Expression::Not(inner) => (self.number(inner, items) == 0.0).into(),
            Expression::Binary(operator, sides) => self.binary(*operator, sides, items),
        }
    }

    fn binary(
        &self,
        operator: Operator,
        sides: &'a [Expression; 2],
        items: [Option<&'a Object>; 2],
    ) -> Value<'a> {
        let number = |side: usize| self.number(&sides[side], items);
        match operator {
            Operator::And => (number(0) != 0.0 && number(1) != 0.0).into(),
            Operator::Or => (number(0) != 0.0 || number(1) != 0.0).into(),
            Operator::Equal | Operator::Unequal => {
                let values = [0, 1].map(|side| self.value(&sides[side], items));
                (are_equal(values, &sides[1]) == Some(operator == Operator::Equal)).into()
            }
            _ => Value::Number(operator.on_numbers(number(0), number(1))),
        }
    }

    fn is_coupled(&self, items: [Option<&Object>; 2]) -> bool {
        let [a, b] = items.map(|item| item?.net_name());
        let is_about_one = matches!(
            self.question.kind,
            ConstraintKind::PairGap | ConstraintKind::Length | ConstraintKind::Skew
        );
        a.is_some_and(|a| {
            (is_about_one && self.surroundings.paired.contains(a)) || b.is_some_and(|b| a.is_paired_with(b))
        })
    }

    fn call(&self, function: &Function, item: &Object) -> bool {
        let Question { kind, surface, routes, .. } = self.question;
        let regions = |selector: &usize| self.surroundings.regions[*selector].iter();
        let class = || net(item).map(|net| self.rules.class_names(net));
        let is_via = |name| matches!(item.origin(), Origin::Via(via) if via_type(via) == name);
        match function {
            Function::ExistsOnLayer(surfaces) => exists_on(item, *surfaces),
            Function::IsPlated => {
                matches!(item.origin(), Origin::Via(_)) || item.pad().is_some_and(Pad::is_plated)
            }
            Function::IsMicroVia => is_via("Micro"),
            Function::IsBlindBuriedVia => is_via("Blind/buried"),
            Function::Intersects(selector) => {
                let as_hole = kind == ConstraintKind::Disallow && item.role == Role::Hole;
                regions(selector).any(|region| region.intersects(item, surface, as_hole))
            }
            Function::EnclosedBy(selector) => regions(selector).any(|region| region.encloses(item)),
            Function::FromTo(selector) => {
                routes.get(*selector).is_some_and(|members| members.contains(&item.key()))
            }
            Function::MemberOfGroup(pattern) => {
                let mut groups = self.rules.groups.iter();
                groups.any(|(name, members)| members.contains(&item.id) && glob::matches(pattern, name))
            }
            Function::MemberOfFootprint(pattern) => {
                item.part != Part::Whole
                    && item.footprint().is_some_and(|parent| is_selected(parent, pattern))
            }
            Function::MemberOfSheet { name, or_children } => {
                item.footprint().is_some_and(|part| is_on_sheet(&part.details.sheet, name, *or_children))
            }
            Function::InDiffPair(pattern) => {
                let paired = net(item).filter(|net| self.surroundings.paired.contains(net));
                paired.and_then(Net::pair_parts).is_some_and(|(base, ..)| {
                    glob::matches(pattern, base)
                        || base.strip_suffix('_').is_some_and(|base| glob::matches(pattern, base))
                })
            }
            Function::HasNetclass(pattern) => {
                class().is_some_and(|names| names.split(',').any(|name| glob::matches(pattern, name)))
            }
            Function::HasExactNetclass(name) => class() == Some(name),
            Function::HasComponentClass(name) => {
                item.footprint().is_some_and(|part| part.details.classes.contains(name))
            }
            Function::IsCoupledDiffPair | Function::GetField(_) => false,
        }
    }
}

/// `None` if one is undefined. Wildcards count only in a string that is written on the right.
fn are_equal(values: [Value; 2], right: &Expression) -> Option<bool> {
    let written = if let Expression::Text(_, surfaces) = right { Some(surfaces) } else { None };
    let fits = |text: &str, pattern: &str| match written {
        Some(_) => glob::matches_any_case(pattern, text),
        None => text.eq_ignore_ascii_case(pattern),
    };
    Some(match values {
        [Value::Undefined, _] | [_, Value::Undefined] => return None,
        [Value::Null, Value::Null] => true,
        [Value::Number(a), Value::Number(b)] => a == b,
        [Value::Net(a), Value::Net(b)] => a == b,
        [Value::Layer(a), Value::Layer(b)] => a == b,
        [Value::Class(a), Value::Class(b)] => a == b,
        [Value::Classes(a), Value::Classes(b)] => a == b,
        [Value::Layer(layer), Value::Text(_)] => written.is_some_and(|surfaces| surfaces.contains(layer)),
        [Value::Text(text), Value::Layer(layer)] => fits(&layer.to_string(), text),
        [Value::Class(names), Value::Text(text)] => {
            fits(names, text) || names.split(',').any(|name| fits(name, text))
        }
        [Value::Classes(names), Value::Text(text)] => names.iter().any(|name| fits(name, text)),
        [Value::Net(net), Value::Text(text)] | [Value::Text(text), Value::Net(net)] => fits(net.name(), text),
        [Value::Text(a), Value::Text(b) | Value::Class(b)] => fits(a, b),
        _ => false,
    })
}

fn field<'a>(item: Option<&'a Object>, name: &str) -> Option<&'a str> {
    let Origin::Footprint(footprint) = item?.origin() else { return None };
    match name {
        "Reference" => Some(&footprint.reference),
        "Value" => Some(&footprint.value),
        _ => footprint.details.fields.get(name).map(String::as_str),
    }
}

pub(super) fn exists_on(item: &Object, surfaces: Surfaces) -> bool {
    let mask = item.pad().map_or(item.mask, Pad::mask);
    let is_on_own = match item.surface() {
        Surface::Copper(_) => surfaces.copper.meets(item.item_layers()),
        other => surfaces.contains(other),
    };
    is_on_own || mask.iter().any(|layer| surfaces.contains(Surface::Mask(layer.side())))
}

fn is_on_sheet(sheet: &str, pattern: &str, or_children: bool) -> bool {
    let [sheet, pattern] = [sheet, pattern].map(|name| name.strip_suffix('/').unwrap_or(name));
    if !or_children {
        return glob::matches(pattern, sheet);
    }
    let mut steps = sheet.split('/');
    pattern.split('/').all(|wanted| steps.next().is_some_and(|step| glob::matches(wanted, step)))
}
