//! What takes arguments: a tool, a prompt, a resource template, a list's cursor or a completion.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{
    scenario::step_for,
    schema::{Generator, LONE_SURROGATE, Plain, with_lone_surrogates},
    session::{List, Session},
    template,
    transport::Outgoing,
    wire::{Message, message::items},
};

/// How many prompts or templates are fuzzed.
const SAMPLE: usize = 16;

pub struct Subject {
    pub name: String,
    pub generator: Generator,
    /// `null` for anything but a tool. Only a tool says which input is valid.
    pub tool: Value,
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
        Some(Self {
            name,
            generator: Generator::new(schema).ok()?,
            tool: Value::Null,
            method,
            params: Box::new(params),
        })
    }

    pub fn of_tool(tool: &Value) -> Result<Self, crate::schema::Unusable> {
        let generator = Generator::new(&tool["inputSchema"])?;
        let random = &mut fastrand::Rng::with_seed(0);
        if generator.plain(Plain::default()).is_none() && (0..20).all(|_| generator.edgy(random).is_none()) {
            return Err(crate::schema::Unusable::Unsatisfied);
        }
        let name = List::Tools.name_of(tool).to_owned();
        let own_name = name.clone();
        let params =
            move |arguments| Value::from_iter([("name", own_name.as_str().into()), ("arguments", arguments)]);
        Ok(Self { name, generator, tool: tool.clone(), method: "tools/call", params: Box::new(params) })
    }

    pub fn is_tool(&self) -> bool {
        !self.tool.is_null()
    }

    pub fn request(&self, session: &Session, arguments: Value) -> Outgoing {
        let request = session.request(self.method, (self.params)(arguments));
        match request.frame.as_ref().map(|frame| frame.text()).filter(|text| text.contains(LONE_SURROGATE)) {
            Some(text) => Outgoing::raw(with_lone_surrogates(&text)),
            None => request,
        }
    }

    /// The scenario step that sends the same request.
    pub fn step(&self, session: &Session, arguments: &Value) -> Value {
        let mut request = session.message(self.method, (self.params)(arguments.clone()));
        request["id"] = "mcprove-finding".into();
        let text = request.to_string();
        match text.contains(LONE_SURROGATE) {
            true => {
                json!({ "raw": { "text": template::literal(&with_lone_surrogates(&text).into()) }, "outcome": "any" })
            }
            false => step_for(&Message::new(request)),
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

/// Each expression of a URI template, with the text before it.
fn expressions(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    template
        .split('}')
        .map(|part| part.split_once('{').map_or((part, None), |(text, inner)| (text, Some(inner))))
}

fn variables(template: &str) -> Vec<&str> {
    let lists = expressions(template).filter_map(|(_, inner)| inner);
    lists
        .flat_map(|list| list.split(','))
        .map(|name| name.trim_matches(|c: char| "+#./;?&*".contains(c)))
        .collect()
}

fn expanded(template: &str, values: &Value) -> String {
    let expand = |inner: &str| {
        let operator =
            inner.chars().next().filter(|c| "#./;?&".contains(*c)).map(String::from).unwrap_or_default();
        let braced = format!("{{{inner}}}");
        let name = variables(&braced).first().copied().unwrap_or_default();
        let label = if operator.contains(['?', '&', ';']) { format!("{name}=") } else { String::new() };
        format!(
            "{operator}{label}{}",
            utf8_percent_encode(values[name].as_str().unwrap_or_default(), NON_ALPHANUMERIC)
        )
    };
    expressions(template)
        .map(|(text, inner)| text.to_owned() + &inner.map(expand).unwrap_or_default())
        .collect()
}

pub async fn beside_tools(session: &Session) -> Vec<Subject> {
    let (mut subjects, mut completable) = (Vec::new(), Vec::new());
    for prompt in session.list_if_declared(List::Prompts).await.items().take(SAMPLE) {
        let (name, names) = (List::Prompts.name_of(prompt).to_owned(), prompt_arguments(prompt, false));
        completable.push((json!({ "type": "ref/prompt", "name": name }), json!(names)));
        let (title, schema) = (format!("prompt {name}"), strings(names, prompt_arguments(prompt, true)));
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
        let (names, own) = (variables(template), template.to_owned());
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
    fn template_values_cannot_leave_their_place() {
        let values = json!({ "id": "../a", "q": "é" });
        assert_eq!(expanded("x://items/{id}/raw{?q}", &values), "x://items/%2E%2E%2Fa/raw?q=%C3%A9");
    }
}
