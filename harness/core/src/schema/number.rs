//! Numbers for a schema.

use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use super::text::words;
use crate::json::{MAX_SAFE_INTEGER, json_number};

pub struct Range {
    pub least: Option<f64>,
    pub most: Option<f64>,
    /// The distance between neighbours, if the values are not continuous.
    pub step: Option<f64>,
}

impl Range {
    pub fn of(schema: &Value, is_integer: bool) -> Self {
        let step = schema["multipleOf"].as_f64().filter(|step| *step > 0.0).or(is_integer.then_some(1.0));
        let inside = |bound: f64, direction: f64| match step {
            Some(step) => direction * ((direction * bound / step).floor() + 1.0) * step,
            None => bound + direction * bound.abs().max(1.0) * 1e-6,
        };
        let bound = |closed: &str, open: &str, direction| {
            schema[open].as_f64().map(|bound| inside(bound, direction)).or(schema[closed].as_f64())
        };
        Self {
            least: bound("minimum", "exclusiveMinimum", 1.0),
            most: bound("maximum", "exclusiveMaximum", -1.0),
            step,
        }
    }

    /// The value in the range that is nearest to `wanted`.
    pub fn nearest(&self, wanted: f64) -> Value {
        let least = self.least.unwrap_or(f64::MIN);
        let most = self.most.unwrap_or(f64::MAX);
        let inside = wanted.max(least).min(most);
        let on_step = |step: f64| {
            let rounded = (inside / step).round() * step;
            rounded
                + if rounded < least {
                    step
                } else if rounded > most {
                    -step
                } else {
                    0.0
                }
        };
        json_number(self.step.map_or(inside, on_step))
    }

    pub fn edgy(&self, rng: &mut Rng) -> Value {
        let large =
            [255.0, 256.0, 65_536.0, 2_147_483_647.0, 2_147_483_648.0, 4_294_967_296.0, MAX_SAFE_INTEGER];
        let sign = if rng.u8(..3) == 0 { -1.0 } else { 1.0 };
        let anywhere = match (self.least, self.most) {
            (Some(least), Some(most)) => least + (most - least) * rng.f64(),
            (least, most) => {
                least.or(most).unwrap_or(0.0) + sign * (rng.f64() * 6.0).exp2().powi(3) * rng.f64()
            }
        };
        self.nearest(match rng.u8(..32) {
            0 | 1 => 0.0,
            2 => sign,
            3 => self.least.unwrap_or(-MAX_SAFE_INTEGER),
            4 => self.most.unwrap_or(MAX_SAFE_INTEGER),
            5 => sign * large[rng.usize(..large.len())],
            6 if self.step.is_none() => sign * [0.5, 1e-9, 1e308][rng.usize(..3)],
            6..=9 => sign * f64::from(rng.u8(..20)),
            _ => anywhere,
        })
    }
}

/// `pause` in the unit of an argument whose name says that the tool waits that long.
pub fn as_pause(name: &str, pause: Duration) -> Option<f64> {
    let words = words(name);
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
    let per_second = if has(&["ms", "millis", "milliseconds"]) { 1e3 } else { 1.0 };
    has(&["duration", "delay", "sleep", "wait", "seconds"]).then_some(pause.as_secs_f64() * per_second)
}
