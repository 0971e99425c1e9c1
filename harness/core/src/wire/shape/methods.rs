//! The methods of each revision, with their params and results.

use std::collections::HashMap;

use super::language::Shape::{Any, Count, Either, Flag, Integer, Number, Text, Word};
use super::language::{Shape, list, map, object};
use super::payloads::{LOG_LEVELS, ROLE, id};
use super::{MethodShape, Shapes, payloads};
use crate::wire::frame::Side;
use crate::wire::keys;
use crate::wire::revision::Revision;
use crate::wire::revision::Revision::{V2025_03_26, V2025_06_18, V2025_11_25};

const CLIENT: Option<Side> = Some(Side::Client);
const SERVER: Option<Side> = Some(Side::Server);
const BOTH: Option<Side> = None;

struct MethodTable {
    r: Revision,
    methods: HashMap<&'static str, MethodShape>,
}

pub(super) fn of(r: Revision) -> Shapes {
    let mut table = MethodTable { r, methods: HashMap::new() };
    table.features();
    table.notifications();
    if r.is_modern() {
        table.modern();
    } else {
        table.legacy();
    }
    if r == V2025_11_25 {
        table.tasks();
    }
    let inputs = table.inputs(object(), object());
    let inputs = inputs.map(|(method, params, _)| with_params(object().must("method", Word(method)), params));
    Shapes {
        input_required: table
            .result()
            .may("inputRequests", map(Either(inputs.into())))
            .may("requestState", Text),
        task_created: table.result().must("task", payloads::task(object())),
        methods: table.methods,
    }
}

fn with_params(message: Shape, params: Shape) -> Shape {
    if params.has_required_member() { message.must("params", params) } else { message.may("params", params) }
}

impl MethodTable {
    fn request(&mut self, sender: Option<Side>, name: &'static str, params: Shape, result: Shape) {
        self.methods.insert(
            name,
            MethodShape { message: with_params(object(), params), result: Some(result), sender },
        );
    }

    fn notification(&mut self, sender: Option<Side>, name: &'static str, params: Shape) {
        self.methods
            .insert(name, MethodShape { message: with_params(object(), params), result: None, sender });
    }

    fn params(&self) -> Shape {
        let meta = object().may("progressToken", id());
        if !self.r.is_modern() {
            return object().may("_meta", meta);
        }
        let meta = meta
            .must(keys::PROTOCOL_VERSION, Text)
            .must(keys::CLIENT_CAPABILITIES, payloads::client_capabilities(self.r))
            .may(keys::CLIENT_INFO, payloads::implementation(self.r))
            .may(keys::LOG_LEVEL, Word(LOG_LEVELS));
        object().must("_meta", meta)
    }

    fn task_params(&self) -> Shape {
        self.params().when(self.r == V2025_11_25, |o| o.may("task", object().may("ttl", Integer)))
    }

    fn notice(&self) -> Shape {
        object().may("_meta", object().when(self.r.is_modern(), |o| o.may(keys::SUBSCRIPTION_ID, id())))
    }

    fn result(&self) -> Shape {
        if !self.r.is_modern() {
            return object().may("_meta", object());
        }
        object()
            .must("resultType", Text)
            .may("_meta", object().may(keys::SERVER_INFO, payloads::implementation(self.r)))
    }

    fn cacheable(&self) -> Shape {
        let hints = |o: Shape| o.must("ttlMs", Count).must("cacheScope", Word(&["public", "private"]));
        self.result().when(self.r.is_modern(), hints)
    }

    /// What a server may ask of a client: the method, its params and its result.
    fn inputs(&self, params: Shape, result: Shape) -> [(&'static [&'static str], Shape, Shape); 3] {
        let r = self.r;
        let sample =
            payloads::sampled(object().may("_meta", object()), r).must("model", Text).may("stopReason", Text);
        let roots = if r.is_modern() { object().may("_meta", object()) } else { self.params() };
        [
            (&["roots/list"], roots, payloads::roots_result(result.clone(), r)),
            (&["sampling/createMessage"], payloads::sampling_params(params.clone(), r), sample),
            (
                &["elicitation/create"],
                payloads::elicitation_params(params, r),
                payloads::elicitation_result(result, r),
            ),
        ]
    }

    fn features(&mut self) {
        let r = self.r;
        for (method, key, item) in [
            ("tools/list", "tools", payloads::tool(r)),
            ("prompts/list", "prompts", payloads::prompt(r)),
            ("resources/list", "resources", payloads::resource(r)),
            ("resources/templates/list", "resourceTemplates", payloads::resource_template(r)),
        ] {
            let page = self.cacheable().must(key, list(item)).may("nextCursor", Text);
            self.request(CLIENT, method, self.params().may("cursor", Text), page);
        }
        let answers = map(Either(self.inputs(object(), object()).map(|(_, _, result)| result).into()));
        let retried = |o: Shape| {
            o.when(r.is_modern(), |o| o.may("inputResponses", answers.clone()).may("requestState", Text))
        };

        let call = retried(self.task_params()).must("name", Text).may("arguments", object());
        self.request(CLIENT, "tools/call", call, payloads::tool_outcome(self.result(), r));

        let get = retried(self.params()).must("name", Text).may("arguments", map(Text));
        let messages = list(object().must("role", ROLE).must("content", payloads::content(r)));
        self.request(
            CLIENT,
            "prompts/get",
            get,
            self.result().must("messages", messages).may("description", Text),
        );

        let contents = self.cacheable().must("contents", list(payloads::resource_contents(r)));
        self.request(CLIENT, "resources/read", retried(self.params()).must("uri", Text), contents);

        let complete = self.params().must("ref", payloads::prompt_reference(r));
        let complete = complete
            .must("argument", object().must("name", Text).must("value", Text))
            .when(r >= V2025_06_18, |o| o.may("context", object().may("arguments", map(Text))));
        let completion = object().must("values", list(Text)).may("total", Integer).may("hasMore", Flag);
        self.request(CLIENT, "completion/complete", complete, self.result().must("completion", completion));
    }

    fn notifications(&mut self) {
        let r = self.r;
        // 2025-11-25 alone leaves the id optional, for tasks.
        let cancelled = self.notice().may("reason", Text).may("requestId", id());
        self.notification(
            BOTH,
            "notifications/cancelled",
            cancelled.when(r != V2025_11_25, |o| o.must("requestId", id())),
        );
        let progress =
            self.notice().must("progressToken", id()).must("progress", Number).may("total", Number);
        let sender = if r.is_modern() { SERVER } else { BOTH };
        self.notification(
            sender,
            "notifications/progress",
            progress.when(r >= V2025_03_26, |o| o.may("message", Text)),
        );
        let log = self.notice().must("level", Word(LOG_LEVELS)).must("data", Any).may("logger", Text);
        self.notification(SERVER, "notifications/message", log);
        self.notification(SERVER, "notifications/resources/updated", self.notice().must("uri", Text));
        self.notification(SERVER, "notifications/tools/list_changed", self.notice());
        self.notification(SERVER, "notifications/prompts/list_changed", self.notice());
        self.notification(SERVER, "notifications/resources/list_changed", self.notice());
    }

    fn introduction(&self, base: Shape) -> Shape {
        base.must("capabilities", payloads::server_capabilities(self.r)).may("instructions", Text)
    }

    fn legacy(&mut self) {
        let r = self.r;
        let offer = self
            .params()
            .must("protocolVersion", Text)
            .must("capabilities", payloads::client_capabilities(r));
        let answer = self.introduction(self.result()).must("protocolVersion", Text);
        let who = payloads::implementation(r);
        self.request(
            CLIENT,
            "initialize",
            offer.must("clientInfo", who.clone()),
            answer.must("serverInfo", who),
        );
        self.request(BOTH, "ping", self.params(), self.result());
        self.request(
            CLIENT,
            "logging/setLevel",
            self.params().must("level", Word(LOG_LEVELS)),
            self.result(),
        );
        self.request(CLIENT, "resources/subscribe", self.params().must("uri", Text), self.result());
        self.request(CLIENT, "resources/unsubscribe", self.params().must("uri", Text), self.result());
        self.notification(CLIENT, "notifications/initialized", self.notice());
        self.notification(CLIENT, "notifications/roots/list_changed", self.notice());
        let inputs = self.inputs(self.task_params(), self.result());
        for (method, params, result) in inputs.into_iter().take(if r >= V2025_06_18 { 3 } else { 2 }) {
            self.request(SERVER, method[0], params, result);
        }
    }

    fn tasks(&mut self) {
        let named = self.params().must("taskId", Text);
        self.request(BOTH, "tasks/get", named.clone(), payloads::task(self.result()));
        self.request(BOTH, "tasks/cancel", named.clone(), payloads::task(self.result()));
        self.request(BOTH, "tasks/result", named, self.result());
        let page = self.result().must("tasks", list(payloads::task(object()))).may("nextCursor", Text);
        self.request(BOTH, "tasks/list", self.params().may("cursor", Text), page);
        self.notification(BOTH, "notifications/tasks/status", payloads::task(self.notice()));
        self.notification(
            SERVER,
            "notifications/elicitation/complete",
            self.notice().must("elicitationId", Text),
        );
    }

    fn modern(&mut self) {
        let discovered = self.introduction(self.cacheable()).must("supportedVersions", list(Text));
        self.request(CLIENT, "server/discover", self.params(), discovered);
        let changes = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];
        let filter = changes
            .into_iter()
            .fold(object().may("resourceSubscriptions", list(Text)), |o, k| o.may(k, Flag));
        let ended = self.result().must("_meta", object().must(keys::SUBSCRIPTION_ID, id()));
        self.request(
            CLIENT,
            "subscriptions/listen",
            self.params().must("notifications", filter.clone()),
            ended,
        );
        self.notification(
            SERVER,
            "notifications/subscriptions/acknowledged",
            self.notice().must("notifications", filter),
        );
    }
}
