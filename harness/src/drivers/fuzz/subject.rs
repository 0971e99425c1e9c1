//! What takes arguments: a tool, a prompt, a resource template, a list's cursor or a completion.

use std::cell::RefCell;

use iri_string::spec::UriSpec;
use iri_string::template::UriTemplateStr;
use iri_string::template::simple_context::SimpleContext;
use mcprove_core::arguments::Guard;
use mcprove_core::arguments::names::is_marked_read_only;
use mcprove_core::schema::{Generator, LONE_SURROGATE, Plain, Unusable, with_lone_surrogates};
use mcprove_core::script::{Action, ExpectedOutcome, RawInput, Step};
use mcprove_core::template;
use mcprove_core::wire::message::{items, members};
use mcprove_core::wire::{List, Message};
use mcprove_net::session::Session;
use mcprove_net::transport::Outgoing;
use serde_json::{Value, json};

/// How many prompts or templates are fuzzed.
const SAMPLE: usize = 16;

pub struct Subject {
    pub name: String,
    pub generator: Generator,
    /// `null` for anything but a tool. Only a tool says which input is valid.
    pub tool: Value,
    /// The arguments that cases start from: ones that the tool takes, if any have been found.
    pub seed: RefCell<Option<Value>>,
    /// `None` where no argument could reach the user's data.
    guard: Option<Guard>,
    method: &'static str,
    params: Box<dyn Fn(Value) -> Value>,
}

impl Subject {
    fn new(
        name: String,
        method: &'static str,
        schema: &Value,
        params: impl Fn(Value) -> Value + 'static,
    ) -> Option<Self> {
        let generator = Generator::new(schema).ok()?;
        Some(Self {
            name,
            seed: generator.plain(Plain::default()).into(),
            guard: None,
            generator,
            tool: Value::Null,
            method,
            params: Box::new(params),
        })
    }

    pub fn of_tool(tool: &Value, guard: &Guard) -> Result<Self, Unusable> {
        let generator = Generator::new(&tool["inputSchema"])?;
        let random = &mut fastrand::Rng::with_seed(0);
        if generator.plain(Plain::default()).is_none() && (0..20).all(|_| generator.edgy(random).is_none()) {
            return Err(Unusable::Unsatisfied);
        }
        let name = List::Tools.name_of(tool).to_owned();
        let own_name = name.clone();
        let params =
            move |arguments| Value::from_iter([("name", own_name.as_str().into()), ("arguments", arguments)]);
        let seed = generator.plain(Plain::default()).and_then(|plain| guard.confined(tool, &plain)).into();
        let guard = guard.concerns(tool).then(|| guard.clone());
        Ok(Self {
            name,
            generator,
            seed,
            guard,
            tool: tool.clone(),
            method: "tools/call",
            params: Box::new(params),
        })
    }

    /// Valid arguments made safe to send, if they then are still valid.
    pub fn confined(&self, arguments: Value) -> Option<Value> {
        let Some(guard) = &self.guard else { return Some(arguments) };
        guard
            .confined(&self.tool, &arguments)
            .filter(|safe| *safe == arguments || self.generator.accepts(safe))
    }

    pub fn permits(&self, arguments: &Value) -> bool {
        self.guard.as_ref().is_none_or(|guard| guard.permits(&self.tool, arguments))
    }

    /// The seed, or half of the time the seed with one argument changed.
    pub fn near_seed(&self, random: &mut fastrand::Rng) -> Option<Value> {
        let seed = self.seed.borrow().clone();
        let changed = match &seed {
            Some(_) if random.bool() => None,
            Some(seed) => self.generator.varied(seed, random),
            None => self.generator.edgy(random),
        };
        let is_plain =
            |made: &Value| made.to_string().len() < 2_000 && !made.to_string().contains(LONE_SURROGATE);
        changed.filter(is_plain).and_then(|made| self.confined(made)).or(seed)
    }

    pub fn is_tool(&self) -> bool {
        !self.tool.is_null()
    }

    /// Only a read can show what another call has changed.
    pub fn is_read(&self) -> bool {
        is_marked_read_only(&self.tool)
    }

    pub fn request(&self, session: &Session, arguments: Value) -> Outgoing {
        let request = session.request(self.method, (self.params)(arguments));
        match request.frame.as_ref().map(|frame| frame.text()).filter(|text| text.contains(LONE_SURROGATE)) {
            Some(text) => Outgoing::raw(with_lone_surrogates(&text)),
            None => request,
        }
    }

    /// The scenario step that sends the same request.
    pub fn step(&self, session: &Session, arguments: &Value) -> Step {
        let mut request = session.message(self.method, (self.params)(arguments.clone()));
        request["id"] = "mcprove-finding".into();
        let text = request.to_string();
        if !text.contains(LONE_SURROGATE) {
            return Step::repeating(&Message::new(request));
        }
        let text = Some(template::literal_text(&with_lone_surrogates(&text)));
        Step {
            outcome: Some(ExpectedOutcome::Any),
            ..Action::Raw(RawInput { text, ..RawInput::default() }).into()
        }
    }
}

fn strings<'a>(names: impl IntoIterator<Item = &'a str>, required: Vec<&'a str>) -> Value {
    let properties: Value = names.into_iter().map(|name| (name, json!({ "type": "string" }))).collect();
    json!({ "type": "object", "properties": properties, "required": required })
}

fn prompt_arguments(prompt: &Value, only_required: bool) -> Vec<&str> {
    let all =
        items(&prompt["arguments"]).iter().filter(|argument| !only_required || argument["required"] == true);
    all.filter_map(|argument| argument["name"].as_str()).collect()
}

/// A URI template's expansion (RFC 6570).
fn expanded(template: &UriTemplateStr, values: &Value) -> String {
    let mut context = SimpleContext::new();
    for (name, value) in members(values) {
        context.insert(name, value.as_str().unwrap_or_default());
    }
    template.expand::<UriSpec, _>(&context).map(|uri| uri.to_string()).unwrap_or_default()
}

pub async fn beside_tools(session: &Session) -> Vec<Subject> {
    let mut subjects = Vec::new();
    let mut completable = Vec::new();
    for prompt in session.list_if_declared(List::Prompts).await.items().take(SAMPLE) {
        let name = List::Prompts.name_of(prompt).to_owned();
        let names = prompt_arguments(prompt, false);
        completable.push((json!({ "type": "ref/prompt", "name": name }), json!(names)));
        let title = format!("prompt {name}");
        let schema = strings(names, prompt_arguments(prompt, true));
        subjects.extend(Subject::new(
            title,
            "prompts/get",
            &schema,
            move |all| json!({ "name": name, "arguments": all }),
        ));
    }
    let templates = session.list_if_declared(List::Templates).await;
    // A web address could make the server reach a real host.
    for template in templates
        .names()
        .into_iter()
        .filter(|uri| !uri.starts_with(['{']) && !uri.starts_with("http"))
        .take(SAMPLE)
    {
        let Ok(parsed) = UriTemplateStr::new(template) else { continue };
        let names: Vec<&str> = parsed.variables().map(|name| name.as_str()).collect();
        let own = parsed.to_owned();
        completable.push((json!({ "type": "ref/resource", "uri": template }), json!(names)));
        let params = move |values| json!({ "uri": expanded(&own, &values) });
        subjects.extend(Subject::new(
            template.into(),
            "resources/read",
            &strings(names.clone(), names),
            params,
        ));
    }
    for list in List::ALL.into_iter().filter(|list| session.declares(list.capability())) {
        subjects.extend(Subject::new(
            list.method().into(),
            list.method(),
            &strings(["cursor"], vec!["cursor"]),
            |all| all,
        ));
    }
    let completion = |(reference, names): &(Value, Value)| {
        let argument = json!({ "properties": { "name": { "enum": names }, "value": { "type": "string" } }, "required": ["name", "value"] });
        json!({ "properties": { "ref": { "const": reference }, "argument": argument }, "required": ["ref", "argument"] })
    };
    let options: Vec<Value> =
        completable.iter().filter(|(_, names)| !items(names).is_empty()).map(completion).collect();
    if session.declares("completions") && !options.is_empty() {
        let method = "completion/complete";
        subjects.extend(Subject::new(method.into(), method, &json!({ "anyOf": options }), |all| all));
    }
    subjects
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_expand_as_the_standard_has_it() {
        let values = json!({ "id": "../a", "q": "é", "r": "xyz" });
        let expand = |template| expanded(UriTemplateStr::new(template).unwrap(), &values);
        assert_eq!(expand("x://items/{id}/raw{?q,r}"), "x://items/..%2Fa/raw?q=%C3%A9&r=xyz");
        assert_eq!(expand("x://{r:2}/{+id}"), "x://xy/../a");
    }
}
