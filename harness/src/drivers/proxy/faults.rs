//! The faults that the proxy can inject, and which requests they strike.

use std::str::FromStr;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::StatusCode;
use mcprove_core::error::Error;
use mcprove_core::seconds::duration;
use mcprove_core::sync::Locked;
use mcprove_core::typo;
use mcprove_core::wire::{Frame, Kind, Message};
use mcprove_net::serving::{Pieces, cut, wait_for};
use mcprove_net::transport::Chunking;

const KINDS: [&str; 10] =
    ["delay", "chunk", "crlf", "cr", "drop", "double", "truncate", "disconnect", "expire", "status"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Delay(Duration),
    /// Writes of up to this many bytes, cut by chance.
    Chunk(usize),
    LineEnding(&'static str),
    /// The server gets the request, and the client never the response.
    Drop,
    Double,
    Truncate,
    /// The server gets the request, and the connection drops where the response would be.
    Disconnect,
    /// The request, and all later ones of its session, get 404 without reaching the server.
    Expire,
    /// The request gets this status without reaching the server.
    Status(StatusCode),
}

/// `KIND[=VALUE][,method=M][,tool=T][,nth=N][,chance=P]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub effect: Effect,
    method: Option<String>,
    tool: Option<String>,
    nth: Option<u64>,
    chance: f64,
}

impl FromStr for Effect {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (kind, value) = text.split_once('=').unwrap_or((text, ""));
        let needs = |what: &str| Error::Usage(format!("write {kind}={what}"));
        Ok(match kind {
            "delay" => Self::Delay(duration(value.parse().map_err(|_| needs("SECONDS"))?)?),
            "chunk" => {
                Self::Chunk(value.parse().ok().filter(|size| *size > 0).ok_or_else(|| needs("BYTES"))?)
            }
            "status" => Self::Status(value.parse().map_err(|_| needs("CODE"))?),
            "crlf" => Self::LineEnding("\r\n"),
            "cr" => Self::LineEnding("\r"),
            "drop" => Self::Drop,
            "double" => Self::Double,
            "truncate" => Self::Truncate,
            "disconnect" => Self::Disconnect,
            "expire" => Self::Expire,
            _ => {
                return Err(Error::Usage(format!(
                    "there is no fault `{kind}`; there are {}",
                    KINDS.join(", ")
                )));
            }
        })
    }
}

impl FromStr for Fault {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.split(',').map(str::trim);
        let effect = parts.next().unwrap_or_default().parse()?;
        let mut fault = Self { effect, method: None, tool: None, nth: None, chance: 1.0 };
        for part in parts {
            match part.split_once('=').unwrap_or((part, "")) {
                ("method", method) => fault.method = Some(method.into()),
                ("tool", tool) => fault.tool = Some(tool.into()),
                ("nth", nth) => {
                    fault.nth = Some(
                        nth.parse()
                            .ok()
                            .filter(|nth| *nth > 0)
                            .ok_or(Error::Usage("`nth` counts from 1".into()))?,
                    )
                }
                ("chance", chance) => {
                    fault.chance = chance
                        .parse()
                        .ok()
                        .filter(|p| (0.0..=1.0).contains(p))
                        .ok_or(Error::Usage("`chance` is from 0 to 1".into()))?;
                }
                (key, _) => {
                    let hint = typo::suggestion(key, ["method", "tool", "nth", "chance"]);
                    return Err(Error::Usage(format!(
                        "a fault is chosen by method, tool, nth or chance, not by `{key}`{hint}"
                    )));
                }
            }
        }
        Ok(fault)
    }
}

impl Effect {
    pub fn needs_http(self) -> bool {
        matches!(self, Self::Expire | Self::Status(_) | Self::LineEnding("\r"))
    }

    /// What the client gets in place of one frame, given as it was spelled. `seed` decides the cuts.
    pub fn apply(self, frame: &Frame, mut bytes: Vec<u8>, seed: u64) -> Pieces {
        let is_response = frame.response().is_some();
        let mut chunking = Chunking::default();
        match self {
            Self::Chunk(most) => {
                let mut random = fastrand::Rng::with_seed(seed);
                let offsets = std::iter::successors(Some(0), |at| Some(at + random.usize(1..=most)));
                chunking.cuts = offsets
                    .take_while(|at| *at < bytes.len())
                    .map(|at| (at, Duration::from_millis(1)))
                    .collect();
            }
            Self::LineEnding(ending) => {
                let lines =
                    bytes.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
                bytes = lines.collect::<Vec<_>>().join(ending.as_bytes());
            }
            _ if !is_response => {}
            Self::Drop => bytes.clear(),
            Self::Double => bytes.extend_from_within(..),
            Self::Truncate => bytes.truncate(bytes.len() / 2),
            Self::Disconnect => return cut(),
            Self::Delay(_) | Self::Expire | Self::Status(_) => {}
        }
        let pause = match self {
            Self::Delay(pause) if is_response => pause,
            _ => Duration::ZERO,
        };
        let pause = wait_for(tokio::time::sleep(pause));
        let pieces = pause.chain(chunking.paced(Bytes::from(bytes)).map(Ok));
        if self == Self::Truncate && is_response { pieces.chain(cut()).boxed() } else { pieces.boxed() }
    }
}

pub struct Faults {
    /// Each with how many requests it has matched.
    state: Mutex<(Vec<(Fault, u64)>, fastrand::Rng)>,
}

impl Faults {
    pub fn new(faults: &[Fault], seed: u64) -> Self {
        Self {
            state: (faults.iter().map(|fault| (fault.clone(), 0)).collect(), fastrand::Rng::with_seed(seed))
                .into(),
        }
    }

    /// The first fault that strikes this request, with a seed for its details.
    pub fn strike(&self, request: &Message) -> Option<(Effect, u64)> {
        if request.kind != Kind::Request {
            return None;
        }
        let (faults, random) = &mut *self.state.locked();
        let mut struck = None;
        for (fault, count) in faults {
            let is_tool = |tool: &String| request.is("tools/call") && request.subject() == Some(tool);
            if fault.method.as_ref().is_none_or(|method| request.is(method))
                && fault.tool.as_ref().is_none_or(is_tool)
            {
                *count += 1;
                if fault.nth.is_none_or(|nth| nth == *count) && random.f64() < fault.chance {
                    struck.get_or_insert((fault.effect, random.u64(..)));
                }
            }
        }
        struck
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fault_strikes_only_the_chosen_call() {
        let faults = Faults::new(&["drop, tool=save, nth=2".parse().unwrap()], 1);
        let call =
            |tool| Message::new(json!({ "id": 1, "method": "tools/call", "params": { "name": tool } }));
        let struck = ["save", "load", "save", "save"].map(|tool| faults.strike(&call(tool)).is_some());
        assert_eq!(struck, [false, false, true, false]);
        assert!("drop,tol=a".parse::<Fault>().unwrap_err().to_string().ends_with("did you mean `tool`?"));
    }
}
