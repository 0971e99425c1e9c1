//! Session ids on Streamable HTTP.

use crate::catalogue::RuleId;
use crate::monitor::{Conversation, Exchange, RuleResult, WireRule};
use crate::rules::forms::on_head;
use crate::wire::headers::SESSION_ID;

pub const RULES: &[WireRule] = &[on_head(RuleId::HttpSessionIdCharset, id_charset)];

fn id_charset(exchange: &Exchange, _: &Conversation) -> RuleResult {
    let id = exchange.received()?.get(SESSION_ID)?;
    if exchange.sent(SESSION_ID).is_some() {
        return None;
    }
    let is_visible = !id.is_empty() && id.as_bytes().iter().all(u8::is_ascii_graphic);
    judge!(is_visible, "only visible ASCII characters", "the session id {id:?}")
}
