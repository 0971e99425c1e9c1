//! A message as a wire rule sees it: with its request, its exchange and all that went before.

use serde_json::Value;

use super::conversation::{Conversation, declares};
use super::exchange::Exchange;
use super::party::{Party, SentRequest};
use crate::transcript::Entry;
use crate::wire::message::{items, members};
use crate::wire::{Frame, Kind, Message, Revision, Side, keys, large};

pub struct Seen<'a> {
    pub entry: &'a Entry,
    pub frame: &'a Frame,
    pub message: &'a Message,
    pub revision: Revision,
    /// As it was before this message.
    pub link: &'a Conversation,
    pub exchange: Option<&'a Exchange>,
    /// For a response, the request that it is meant for.
    pub asked: Option<&'a SentRequest>,
}

impl<'a> Seen<'a> {
    pub fn sender(&self) -> &'a Party {
        self.link.party(self.frame.from)
    }

    pub fn receiver(&self) -> &'a Party {
        self.link.party(self.frame.from.other())
    }

    /// The HTTP exchange whose response carries this message.
    pub fn server_exchange(&self) -> Option<&'a Exchange> {
        if self.frame.from == Side::Server { self.exchange } else { None }
    }

    pub fn of_kind(&self, kind: Kind) -> Option<&'a Message> {
        Some(self.message).filter(|message| message.kind == kind)
    }

    /// The params, if this is a request or notification of that method.
    pub fn params_of(&self, method: &str) -> Option<&'a Value> {
        self.message.is(method).then(|| self.message.params())
    }

    /// The request that this message answers.
    pub fn request(&self) -> Option<&'a Message> {
        self.asked?.message()
    }

    /// Shows `visit` the whole message, or if that is too large to hold, pieces of it that together hold all.
    pub fn for_each_piece(&self, visit: &mut dyn FnMut(&Value)) {
        if self.message.is_abridged {
            large::for_each_piece(&self.frame.text(), visit);
        } else {
            visit(&self.message.json);
        }
    }

    /// Any result that is an object.
    pub fn result(&self) -> Option<&'a Value> {
        self.message.result().filter(|result| {
            result.is_object() && self.message.fully_parsed && self.message.error().is_none()
        })
    }

    /// The final result of a request of that method: no request for input, and no task.
    pub fn result_of(&self, method: &str) -> Option<&'a Value> {
        let request = self.request().filter(|request| request.is(method))?;
        let is_task = request.params().get("task").is_some() && self.result()?.get("task").is_some();
        self.result()
            .filter(|result| result.get("resultType").is_none_or(|kind| kind == "complete") && !is_task)
    }

    /// The result of `initialize` or `server/discover`.
    pub fn introduction(&self) -> Option<&'a Value> {
        self.result_of("initialize").or_else(|| self.result_of("server/discover"))
    }

    pub fn input_required(&self) -> Option<&'a Value> {
        self.result().filter(|result| result["resultType"] == "input_required")
    }

    /// What the server asks of the client here, in either era, as objects with `method` and `params`.
    pub fn inputs(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        let direct = self.of_kind(Kind::Request).filter(|_| self.frame.from == Side::Server);
        let embedded = self.input_required().into_iter().flat_map(|result| members(&result["inputRequests"]));
        direct.map(|request| &request.json).into_iter().chain(embedded.map(|(_, request)| request))
    }

    /// The params of each input of that method.
    pub fn inputs_of(&self, method: &'static str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.inputs().filter(move |input| input["method"] == method).map(|input| &input["params"])
    }

    /// What the client declared: in the handshake, or on the request that is being answered.
    pub fn client_capabilities(&self) -> Option<&'a Value> {
        match self.revision.is_modern() {
            true => self.request()?.meta().get(keys::CLIENT_CAPABILITIES),
            false => self.link.party(Side::Client).capabilities.as_ref(),
        }
    }

    pub fn client_declares(&self, path: &[&str]) -> Option<bool> {
        Some(declares(self.client_capabilities()?, path))
    }

    /// The request whose HTTP response stream carries this message.
    pub fn stream_request(&self) -> Option<&'a SentRequest> {
        self.link.party(Side::Client).requests.get(self.exchange?.stream.request.as_ref()?)
    }

    pub fn tool_content(&self) -> &'a [Value] {
        self.result_of("tools/call").map_or(&[], |result| items(&result["content"]))
    }

    /// The content blocks of a prompt that have this `type`.
    pub fn prompt_content(&self, kind: &'static str) -> impl Iterator<Item = &'a Value> + use<'a> {
        let messages = self.result_of("prompts/get").map_or(&[][..], |result| items(&result["messages"]));
        messages.iter().map(|message| &message["content"]).filter(move |block| block["type"] == kind)
    }
}
