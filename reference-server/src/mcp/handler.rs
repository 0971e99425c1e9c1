//! rmcp's handler. Every method passes through `answer`, which keeps the rules that rmcp leaves to us.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelTaskParams, CompleteRequestParams, CompleteResult,
    CustomRequest, CustomResult, ErrorCode, GetPromptRequestParams, GetPromptResponse, GetTaskParams,
    GetTaskResult, InitializeRequestParams, InitializeResult, InputRequiredResult, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, LoggingLevel, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ServerConfig, SetLevelRequestParams,
    SubscribeRequestParams, SubscriptionFilter, Tool, UnsubscribeRequestParams, UpdateTaskParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::conformance::Fixtures;
use super::exchange::{Exchange, actor_of};
use super::notify::{self, SessionWatch};
use super::revision::Revision;
use super::{Answer, calls, completion, internal_error, invalid_params, prompts, resources};
use crate::app::App;
use crate::service::Event;
use crate::tasks;
use crate::text::quoted;

pub(crate) const INSTRUCTIONS: &str = "A PCB design server. Lengths are millimetres, with y growing \
    downwards; parts go by reference (R1), pads as REF.PAD (R1.2), nets by name. A usual order: \
    library_search_components, designer_create_design, compile_circuit, pcb_place_footprints, \
    pcb_autoroute or pcb_route, designer_run_drc, designer_verify_build. designId defaults to the \
    design that you pinned. Give every write a fresh action_id, and the same one when you retry it; \
    dry_run shows what a write would do. Deletions and changes to the rules come back as pending: \
    only the operator can approve them, so wait with assistant_await_proposal and leave the design \
    alone meanwhile, or the proposal goes stale.";

/// The methods of tools, prompts, resources and completion, which both eras share.
pub(crate) const FEATURE_METHODS: [&str; 8] = [
    "tools/list",
    "tools/call",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "completion/complete",
];
const LEGACY_METHODS: [&str; 5] =
    ["initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"];

type Context = RequestContext<RoleServer>;
type PageRequest = Option<PaginatedRequestParams>;

/// Lives as long as a legacy session, a stdio process or one modern HTTP request.
pub(super) struct Handler {
    app: Arc<App>,
    log_level: Mutex<Option<LoggingLevel>>,
    session: SessionWatch,
    /// rmcp acknowledges a subscription before it calls `listen`, so listening has to start earlier.
    early_listeners: Mutex<VecDeque<broadcast::Receiver<Event>>>,
}

impl Handler {
    pub fn new(app: Arc<App>) -> Self {
        Self {
            app,
            log_level: Mutex::default(),
            session: SessionWatch::default(),
            early_listeners: Mutex::default(),
        }
    }

    async fn answer<Work: Future<Output = Answer>>(
        &self,
        context: Context,
        work: impl FnOnce(Exchange) -> Work,
    ) -> Answer {
        let exchange = Exchange::new(self.app.clone(), context, *self.log_level.lock())?;
        let revision = exchange.revision;
        let _in_flight = self.app.in_flight.token();
        let finished = AssertUnwindSafe(work(exchange)).catch_unwind().await;
        let mut result = finished.map_err(|_| internal_error("the handler panicked"))??;
        revision.fit(&mut result);
        if revision.is_modern() {
            result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
        }
        Ok(result)
    }

    /// `announces` is false where the transport has no stream for unprompted notifications.
    fn description(&self, revision: Revision, announces: bool) -> Value {
        let mut description = json!({
            "protocolVersion": revision.date(),
            "capabilities": {
                "tools": { "listChanged": announces },
                "prompts": { "listChanged": announces && Fixtures::of(&self.app).is_some() },
                "resources": { "listChanged": announces, "subscribe": announces },
                "completions": {},
                "logging": {},
            },
            "serverInfo": server_info(),
            "instructions": INSTRUCTIONS,
        });
        revision.fit(&mut description);
        description
    }
}

fn server_info() -> Value {
    let version = env!("CARGO_PKG_VERSION");
    json!({ "name": "mcprove", "title": "mcprove reference server", "version": version })
}

fn typed<T: DeserializeOwned>(result: Value) -> Result<T, ErrorData> {
    serde_json::from_value(result).map_err(internal_error)
}

/// The result of a request that may instead ask the client for input.
fn typed_or_asking<Complete, Response>(result: Value) -> Result<Response, ErrorData>
where
    Complete: DeserializeOwned,
    Response: From<Complete> + From<InputRequiredResult>,
{
    if result["resultType"] == "input_required" {
        typed::<InputRequiredResult>(result).map(Response::from)
    } else {
        typed::<Complete>(result).map(Response::from)
    }
}

fn cursor(page: PageRequest) -> Option<String> {
    page.and_then(|page| page.cursor)
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        // rmcp asks for this with every modern request.
        let made = || {
            let mut description = self.description(Revision::V2025_11_25, true);
            description["capabilities"]["extensions"] =
                json!({ tasks::EXTENSION: {}, "io.modelcontextprotocol/ui": {} });
            typed(description).unwrap_or_default()
        };
        static BY_PROFILE: [OnceLock<ServerConfig>; 2] = [const { OnceLock::new() }; 2];
        BY_PROFILE[usize::from(Fixtures::of(&self.app).is_some())].get_or_init(made).clone()
    }

    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let revision = Revision::negotiate(request.protocol_version.as_str());
        let result: InitializeResult = typed(self.description(revision, !self.app.plain_json))?;
        request.protocol_version = result.protocol_version.clone();
        context.peer.set_peer_info(request);
        self.session.prepare(&self.app, actor_of(&self.app, &context)?);
        Ok(result)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.session.start(context.peer);
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        *self.log_level.lock() = Some(request.level);
        Ok(())
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        // rmcp asks only to find parameters that travel in headers, which only a fixture has.
        typed(Fixtures::of(&self.app)?.tool(name)?).ok()
    }

    async fn list_tools(&self, page: PageRequest, context: Context) -> Result<ListToolsResult, ErrorData> {
        typed(self.answer(context, |exchange| calls::list(exchange, cursor(page))).await?)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut result = self.answer(context, |exchange| calls::call(exchange, request)).await?;
        if result["resultType"] == "task" {
            return typed(result).map(CallToolResponse::Task);
        }
        // rmcp's reader would copy it, member by member.
        let structured = result.as_object_mut().and_then(|all| all.shift_remove("structuredContent"));
        let mut response = typed_or_asking::<rmcp::model::CallToolResult, _>(result)?;
        if let CallToolResponse::Complete(result) = &mut response {
            result.structured_content = structured;
        }
        Ok(response)
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        typed(
            self.answer(context, async |exchange| exchange.app.tasks.get(&exchange.actor, &request.task_id))
                .await?,
        )
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Result<(), ErrorData> {
        self.app.tasks.update(&actor_of(&self.app, &context)?, &request.task_id, request.input_responses)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        self.app.tasks.cancel(&actor_of(&self.app, &context)?, &request.task_id)
    }

    async fn list_prompts(
        &self,
        page: PageRequest,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        typed(self.answer(context, |exchange| prompts::list(exchange, cursor(page))).await?)
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let result = self.answer(context, |exchange| prompts::get(exchange, request)).await?;
        typed_or_asking::<rmcp::model::GetPromptResult, _>(result)
    }

    async fn list_resources(
        &self,
        page: PageRequest,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        typed(self.answer(context, |exchange| resources::list(exchange, cursor(page))).await?)
    }

    async fn list_resource_templates(
        &self,
        page: PageRequest,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        typed(self.answer(context, |exchange| resources::templates(exchange, cursor(page))).await?)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let result = self.answer(context, |exchange| resources::read(exchange, request.uri)).await?;
        typed_or_asking::<rmcp::model::ReadResourceResult, _>(result)
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        typed(self.answer(context, |exchange| completion::complete(exchange, json!(request))).await?)
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Result<(), ErrorData> {
        self.session.subscribe(actor_of(&self.app, &context)?, request.uri)
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.session.unsubscribe(&request.uri);
        Ok(())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.early_listeners.lock().push_back(self.app.service.events());
        let mut accepted = requested.clone();
        if let Some(uris) = &mut accepted.resource_subscriptions {
            uris.truncate(notify::SUBSCRIPTION_LIMIT);
        }
        Some(accepted)
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let early = self.early_listeners.lock().pop_front();
        let events = early.unwrap_or_else(|| self.app.service.events());
        let actor = actor_of(&self.app, subscription.request_context())?;
        let _place = self
            .app
            .subscriptions
            .try_acquire()
            .map_err(|_| internal_error("the server already has 1,024 subscriptions"))?;
        notify::listen(&self.app, &actor, &subscription, events).await;
        Ok(())
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Result<CustomResult, ErrorData> {
        let method = request.method.as_str();
        let modern = Exchange::new(self.app.clone(), context, None)?.revision.is_modern();
        let of_this_era =
            if modern { method == "subscriptions/listen" } else { LEGACY_METHODS.contains(&method) };
        // rmcp hands over a known method as unknown when its params do not fit.
        if of_this_era || method == "server/discover" || FEATURE_METHODS.contains(&method) {
            return Err(invalid_params(format!("the params do not fit {method}")));
        }
        let message = format!("no method is called {}", quoted(method));
        Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None))
    }
}
