//! The syntax of conditions, such as `A.NetClass == 'HV' && !B.intersectsArea('slot')`.

use super::property::Property;
use super::surfaces::Surfaces;
use crate::board::{Side, Stackup};

/// Longer expressions are refused, which also bounds how deep they nest.
const MAX_TOKENS: usize = 2_000;
const MAX_BRACKETS: usize = 64;

/// Which of the two items an expression asks about: 0 for `A`, 1 for `B`.
pub(super) type Which = usize;

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Null,
    Number(f64),
    /// With the layers that it names, in case it is compared with one.
    Text(String, Surfaces),
    /// `L`, the layer that is being checked.
    Layer,
    Property(Which, Property),
    Call(Which, Function),
    Not(Box<Self>),
    Binary(Operator, Box<[Self; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    And,
    Or,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// With how tightly each binds. Unlike C, KiCad binds `||` tighter than `&&`.
const OPERATORS: [(&str, Operator, u8); 12] = [
    ("&&", Operator::And, 1),
    ("||", Operator::Or, 2),
    ("==", Operator::Equal, 3),
    ("!=", Operator::Unequal, 3),
    ("<=", Operator::AtMost, 3),
    (">=", Operator::AtLeast, 3),
    ("<", Operator::Less, 3),
    (">", Operator::Greater, 3),
    ("+", Operator::Add, 5),
    ("-", Operator::Subtract, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
];

/// Numbers are places in the list of [`Selector`]s.
#[derive(Clone, Debug)]
pub(super) enum Function {
    ExistsOnLayer(Surfaces),
    IsPlated,
    IsMicroVia,
    IsBlindBuriedVia,
    Intersects(usize),
    EnclosedBy(usize),
    FromTo(usize),
    MemberOfGroup(String),
    MemberOfFootprint(String),
    MemberOfSheet { name: String, or_children: bool },
    IsCoupledDiffPair,
    InDiffPair(String),
    GetField(String),
    HasNetclass(String),
    HasExactNetclass(String),
    HasComponentClass(String),
}

/// Other things on the board that a condition asks about, by patterns of their names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Selector {
    Areas(String),
    Courtyards(String, Option<Side>),
    /// The copper between two pads.
    Route([String; 2]),
}

type Parsing<T> = Result<T, String>;

pub(super) fn parse(text: &str, stackup: &Stackup, selectors: &mut Vec<Selector>) -> Parsing<Expression> {
    let mut parser = ExpressionParser { rest: text, tokens: 0, brackets: 0, stackup, selectors };
    let expression = parser.binary(0)?;
    if parser.rest.trim().is_empty() { Ok(expression) } else { Err(parser.unexpected()) }
}

struct ExpressionParser<'a> {
    rest: &'a str,
    tokens: usize,
    brackets: usize,
    stackup: &'a Stackup,
    selectors: &'a mut Vec<Selector>,
}

impl<'a> ExpressionParser<'a> {
    fn unexpected(&self) -> String {
        match self.rest.trim() {
            "" => "an expression ends too soon".to_owned(),
            rest => {
                format!("an expression cannot be read at {:?}", rest.chars().take(30).collect::<String>())
            }
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Parsing<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let (taken, rest) = text.split_at(text.find(|c| !fits(c)).unwrap_or(text.len()));
        self.rest = rest;
        taken
    }

    fn name(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Parsing<Expression> {
        self.brackets += 1;
        self.tokens += 1;
        if self.tokens > MAX_TOKENS || self.brackets > MAX_BRACKETS {
            return Err(format!("an expression has more than {MAX_TOKENS} terms or {MAX_BRACKETS} levels"));
        }
        let mut left = self.operand()?;
        while let Some(&(token, operator, strength)) = OPERATORS
            .iter()
            .find(|(token, _, strength)| *strength > floor && self.rest.trim_start().starts_with(token))
        {
            self.eat(token);
            left = Expression::Binary(operator, Box::new([left, self.binary(strength)?]));
        }
        self.brackets -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Parsing<Expression> {
        if self.eat("!") {
            return Ok(Expression::Not(Box::new(self.binary(4)?)));
        }
        if self.eat("-") {
            return Ok(Expression::Binary(
                Operator::Subtract,
                Box::new([Expression::Number(0.0), self.binary(5)?]),
            ));
        }
        if self.eat("+") {
            return self.binary(5);
        }
        if self.eat("(") {
            let inner = self.binary(0)?;
            return self.expect(")").map(|()| inner);
        }
        match self.rest.trim_start().chars().next() {
            Some('\'') => {
                let text = self.string()?;
                let surfaces = Surfaces::matching(&text, self.stackup);
                Ok(Expression::Text(text, surfaces))
            }
            Some('0'..='9' | '.') => self.number(),
            _ => self.reference(),
        }
    }

    fn string(&mut self) -> Parsing<String> {
        self.expect("'")?;
        let mut text = String::new();
        loop {
            let (part, rest) = self.rest.split_once('\'').ok_or("a quote is not closed")?;
            self.rest = rest;
            match part.strip_suffix('\\') {
                Some(before_escape) => text = text + before_escape + "'",
                None => return Ok(text + part),
            }
        }
    }

    /// Lengths become nanometres.
    fn number(&mut self) -> Parsing<Expression> {
        let digits = self.take_while(|c| c.is_ascii_digit() || c == '.' || c == ',');
        let value: f64 = digits.replace(',', ".").parse().map_err(|_| format!("{digits:?} is no number"))?;
        Ok(Expression::Number(match self.name() {
            "mm" => (value * 1e6).round(),
            "mil" => (value * 25_400.0).round(),
            "in" => (value * 25_400_000.0).round(),
            "" | "deg" => value,
            other => return Err(format!("{other:?} is none of the units mm, mil, in and deg")),
        }))
    }

    fn reference(&mut self) -> Parsing<Expression> {
        let which = match self.name() {
            "A" | "AB" => 0,
            "B" => 1,
            "L" => return Ok(Expression::Layer),
            "" => return Err(self.unexpected()),
            null if null.eq_ignore_ascii_case("null") => return Ok(Expression::Null),
            other => return Err(format!("{other:?} is none of A, B, AB and L")),
        };
        self.expect(".")?;
        let name = self.name();
        if !self.eat("(") {
            let property =
                Property::named(name).ok_or_else(|| format!("the property {name} is not supported"))?;
            return Ok(Expression::Property(which, property));
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            arguments.push(self.string()?);
            self.eat(",");
        }
        Ok(Expression::Call(which, self.function(name, &arguments)?))
    }

    fn function(&mut self, name: &str, arguments: &[String]) -> Parsing<Function> {
        // KiCad 6 had `inside` for `intersects`.
        let plain_name = name.to_lowercase().replace("inside", "intersects");
        let courtyards = |pattern: &String, side| Selector::Courtyards(pattern.clone(), side);
        Ok(match (plain_name.as_str(), arguments) {
            ("isplated", []) => Function::IsPlated,
            ("ismicrovia", []) => Function::IsMicroVia,
            ("isblindburiedvia", []) => Function::IsBlindBuriedVia,
            ("iscoupleddiffpair", []) => Function::IsCoupledDiffPair,
            ("existsonlayer", [layers]) => Function::ExistsOnLayer(Surfaces::matching(layers, self.stackup)),
            ("intersectsarea", [area]) => Function::Intersects(self.select(Selector::Areas(area.clone()))?),
            ("enclosedbyarea", [area]) => Function::EnclosedBy(self.select(Selector::Areas(area.clone()))?),
            ("intersectscourtyard", [part]) => Function::Intersects(self.select(courtyards(part, None))?),
            ("intersectsfrontcourtyard", [part]) => {
                Function::Intersects(self.select(courtyards(part, Some(Side::Front)))?)
            }
            ("intersectsbackcourtyard", [part]) => {
                Function::Intersects(self.select(courtyards(part, Some(Side::Back)))?)
            }
            ("fromto", [from, to]) => {
                Function::FromTo(self.select(Selector::Route([from.clone(), to.clone()]))?)
            }
            ("memberof" | "memberofgroup", [group]) => Function::MemberOfGroup(group.clone()),
            ("memberoffootprint", [part]) => Function::MemberOfFootprint(part.clone()),
            ("memberofsheet", [sheet]) => Function::MemberOfSheet { name: sheet.clone(), or_children: false },
            ("memberofsheetorchildren", [sheet]) => {
                Function::MemberOfSheet { name: sheet.clone(), or_children: true }
            }
            ("indiffpair", [pair]) => Function::InDiffPair(pair.clone()),
            ("getfield", [field]) => Function::GetField(field.clone()),
            ("hasnetclass", [class]) => Function::HasNetclass(class.clone()),
            ("hasexactnetclass", [class]) => Function::HasExactNetclass(class.clone()),
            ("hascomponentclass", [class]) => Function::HasComponentClass(class.clone()),
            _ => return Err(format!("no function {name} takes {} arguments", arguments.len())),
        })
    }

    fn select(&mut self, selector: Selector) -> Parsing<usize> {
        if let Selector::Areas(name) | Selector::Courtyards(name, _) = &selector {
            let is_uuid = name.len() == 36 && name.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
            if is_uuid || name == "A" || name == "B" {
                return Err(format!("areas and courtyards can be given only by name, and not as {name:?}"));
            }
        }
        Ok(self.selectors.iter().position(|known| *known == selector).unwrap_or_else(|| {
            self.selectors.push(selector);
            self.selectors.len() - 1
        }))
    }
}

impl Expression {
    /// Whether it calls a function of which `test` holds.
    pub fn calls(&self, test: fn(&Function) -> bool) -> bool {
        match self {
            Self::Call(_, function) => test(function),
            Self::Not(inner) => inner.calls(test),
            Self::Binary(_, sides) => sides.iter().any(|side| side.calls(test)),
            _ => false,
        }
    }

    /// Its value, if it is only arithmetic.
    pub fn constant(&self) -> Option<f64> {
        match self {
            Self::Number(value) => Some(*value),
            Self::Binary(operator, sides) => {
                Some(operator.on_numbers(sides[0].constant()?, sides[1].constant()?))
            }
            _ => None,
        }
    }
}

impl Operator {
    pub fn on_numbers(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::And => f64::from(a != 0.0 && b != 0.0),
            Self::Or => f64::from(a != 0.0 || b != 0.0),
            Self::Equal => f64::from(a == b),
            Self::Unequal => f64::from(a != b),
            Self::Less => f64::from(a < b),
            Self::AtMost => f64::from(a <= b),
            Self::Greater => f64::from(a > b),
            Self::AtLeast => f64::from(a >= b),
        }
    }
}
