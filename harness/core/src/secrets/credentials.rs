//! Finding credentials in the places where users put them.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use regex::bytes::Regex;
use serde_json::Value;

use crate::pattern::constant;
use crate::schema::words;

/// The parameters of OAuth, and the query parameters that carry a credential under a name that does not say so.
const PARAMETERS: [&str; 8] =
    ["code", "sig", "config", "assertion", "client_assertion", "code_verifier", "device_code", "ticket"];

/// Whether a variable, header, flag or parameter of this name holds a credential.
pub fn suggests_secret(name: &str) -> bool {
    const SUFFIXES: [&str; 11] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "credential",
        "credentials",
        "apikey",
        "cookie",
        "pgpass",
        "webhook",
    ];
    const WORDS: [&str; 15] = [
        "key",
        "keys",
        "auth",
        "authorization",
        "pass",
        "pwd",
        "pw",
        "pat",
        "sk",
        "jwt",
        "bearer",
        "signature",
        "secrets",
        "accesskey",
        "secretkey",
    ];
    // `TOKEN_FILE` says where a credential is, and `SORT_KEY` is none.
    const ENDINGS_ABOUT_ONE: [&str; 26] = [
        "hint", "file", "path", "dir", "sock", "url", "uri", "endpoint", "host", "port", "domain", "mode",
        "type", "method", "name", "user", "username", "id", "header", "enabled", "required", "limit", "ttl",
        "length", "provider", "env",
    ];
    const OTHER_SENSES: [&str; 17] = [
        "no",
        "skip",
        "disable",
        "enable",
        "use",
        "max",
        "page",
        "next",
        "progress",
        "continuation",
        "sort",
        "primary",
        "partition",
        "cache",
        "public",
        "idempotency",
        "www",
    ];
    let words = words(name);
    let has_word = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let ends_with = |known: &[&str]| words.last().is_some_and(|last| known.contains(&last.as_str()));
    let has_suffix = |word: &String| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        SUFFIXES.iter().any(|suffix| word.ends_with(suffix))
    };
    let is_other_sense = has_word(&OTHER_SENSES) && !has_word(&["secret", "password", "api", "auth"])
        || words.first().is_some_and(|first| ["no", "skip", "disable", "enable"].contains(&first.as_str()));
    let is_about_one = ends_with(&ENDINGS_ABOUT_ONE) && !has_word(&["webhook"]);
    (words.iter().any(has_suffix) || has_word(&WORDS)) && !is_about_one && !is_other_sense && name != "PWD"
}

/// Whether a value is made of ordinary words and numbers, such as `eu-west-1`, which may stand anywhere by chance.
pub fn is_plain(value: &str) -> bool {
    value.split(['-', '_', '.', ',', '/', ' ', ':']).all(|part| {
        let part = part.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(part);
        let is_all = |class: fn(&u8) -> bool| part.as_bytes().iter().all(class);
        part.len() <= 3
            || is_all(u8::is_ascii_lowercase)
            || is_all(u8::is_ascii_uppercase)
            || is_all(u8::is_ascii_digit)
    })
}

/// Whether a value has the look of a generated key, whatever it is called.
fn looks_generated(value: &str) -> bool {
    let is_mixed = |run: &str| {
        let changes =
            run.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        run.len() >= 12 && changes.count() >= 3
    };
    value.len() >= 20
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+=".contains(&byte))
        && value.split(['-', '_']).any(is_mixed)
}

/// A switch or a file's name, as in `--auth none` or `--key server.pem`.
fn is_setting(value: &str) -> bool {
    const SWITCHES: [&str; 13] =
        ["", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "oauth", "basic", "bearer"];
    SWITCHES.contains(&value.to_lowercase().as_str())
        || ["./", "../", "~/", ".\\", "..\\"].iter().any(|start| value.starts_with(start))
        || value.starts_with('/') && is_plain(value)
        || value.starts_with(|drive: char| drive.is_ascii_uppercase())
            && value[1..].strip_prefix(":\\").is_some_and(|path| path.split('\\').all(is_plain))
        || [".pem", ".key", ".json", ".txt"].iter().any(|extension| value.ends_with(extension))
}

/// The credentials in a value that the user gave under a name: a variable, a header or a flag.
pub fn in_named(name: &str, value: &str) -> Vec<String> {
    let mut found = in_variable(name, value);
    if looks_generated(value) {
        found.push(value.to_owned());
    }
    found
}

/// The same for an inherited variable, where the look of a value alone says too little.
pub fn in_variable(name: &str, value: &str) -> Vec<String> {
    let value = value.trim();
    if let Ok(json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(value) {
        return in_json(name, &json);
    }
    let mut found = in_text(value);
    if name.to_lowercase().ends_with("cookie") {
        found.extend(in_cookies(name, value));
    } else if suggests_secret(name) && !is_setting(value) {
        found.extend(parts_of(value));
    }
    found
}

/// A credential with the parts of it that a server may repeat alone.
fn parts_of(value: &str) -> Vec<String> {
    if let Some((scheme, credential)) = value.split_once(' ')
        && ["bearer", "basic", "token", "dpop", "apikey", "bot"].contains(&scheme.to_lowercase().as_str())
    {
        let decoded = BASE64_STANDARD.decode(credential.trim()).unwrap_or_default();
        let login = String::from_utf8(decoded).unwrap_or_default();
        let password = login.split_once(':').map(|(_, password)| password);
        return [credential.trim()].into_iter().chain(password).map(str::to_owned).collect();
    }
    let mut parts = vec![value.to_owned()];
    if value.contains("://") {
        parts.extend(value.rsplit('/').next().filter(|last| !is_plain(last)).map(str::to_owned));
    }
    let lines = value.split(['\n', '\r', ',', ':']).flat_map(|line| line.split("\\n"));
    parts.extend(lines.filter(|line| !line.starts_with(['-', '/']) && !is_plain(line)).map(str::to_owned));
    parts
}

fn in_cookies(name: &str, value: &str) -> Vec<String> {
    // In `Set-Cookie`, the pairs after the first are its attributes.
    let count = if name.eq_ignore_ascii_case("set-cookie") { 1 } else { usize::MAX };
    let pairs = value.split(';').take(count).map(|pair| pair.trim().split_once('=').unwrap_or(("", pair)));
    pairs.map(|(_, value)| value.to_owned()).collect()
}

fn in_json(name: &str, json: &Value) -> Vec<String> {
    match json {
        Value::String(text) => in_named(name, text),
        Value::Array(items) => items.iter().flat_map(|item| in_json(name, item)).collect(),
        Value::Object(members) => members.iter().flat_map(|(key, member)| in_json(key, member)).collect(),
        _ => Vec::new(),
    }
}

/// The credentials in any text: in URLs, in the pairs of a connection string, and keys with a known prefix.
pub fn in_text(text: &str) -> Vec<String> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r#"([A-Za-z][\w.-]*)["']?\s*[=:]\s*(?:"([^"]+)"|'([^']+)'|\{([^}"]+)\}|((?i:(?:bearer|basic|token) )?[^\s;&,"'=/][^\s;&"']*))"#,
        )
    });
    let bytes = text.as_bytes();
    let owned = |range: Range<usize>| String::from_utf8_lossy(&bytes[range]).into_owned();
    let mut found: Vec<String> = self_evident(bytes).into_iter().map(owned).collect();
    let mut start = 0;
    while let Some(pair) = PAIR.captures_at(bytes, start) {
        let mut groups = pair.iter().skip(1).flatten();
        let (Some(name), Some(value)) = (groups.next(), groups.next()) else { break };
        // The value may hold pairs of its own, as in `CONN=Password=x`.
        start = value.start();
        let value = owned(value.range());
        if suggests_secret(&owned(name.range())) && !is_setting(&value) {
            found.extend(parts_of(&value));
        }
    }
    found
}

/// Where text holds what is a credential by its place or form alone, whoever wrote it.
pub fn self_evident(text: &[u8]) -> Vec<Range<usize>> {
    static USERINFO: LazyLock<Regex> = LazyLock::new(|| constant(r#"(?-u)://[^\s/:@"'\\]*:([^\s/"\\]+)@"#));
    static QUERY: LazyLock<Regex> = LazyLock::new(|| constant(r#"(?-u)[?&]([\w.-]+)=([^\s&#"'`\\<>)]+)"#));
    static TOKEN_REPLY: LazyLock<Regex> = LazyLock::new(|| {
        constant(r#"(?-u)(?:(?:access|refresh|id)_token|client_secret)"\s*:\s*"([^"\\]{8,})""#)
    });
    static PREFIXED: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r"(?-u)\b((?:sk-|sk_live_|sk_test_|gh[pousr]_|github_pat_|glpat-|xox[abpr]-|AIza)[\w-]*[0-9][\w-]{12,})",
        )
    });
    let mut found = Vec::new();
    for pattern in [&USERINFO, &TOKEN_REPLY, &PREFIXED] {
        found.extend(pattern.captures_iter(text).filter_map(|groups| Some(groups.get(1)?.range())));
    }
    for pair in QUERY.captures_iter(text) {
        if suggests_secret(&String::from_utf8_lossy(&pair[1])) {
            found.extend(pair.get(2).map(|value| value.range()));
        }
    }
    found
}

/// The credentials in a query or a form's body, OAuth's parameters among them.
pub fn in_form(form: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in form.split('&').filter_map(|pair| pair.split_once('=')) {
        if PARAMETERS.contains(&name) && !is_plain(value) {
            found.push(value.to_owned());
        }
        found.extend(in_variable(name, value));
    }
    found
}

/// The credentials in a JSON body outside MCP, such as a token request or its reply.
pub fn in_oauth_json(body: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in body.as_object().into_iter().flatten() {
        match value.as_str() {
            Some(text) if PARAMETERS.contains(&name.as_str()) && !is_plain(text) => {
                found.push(text.to_owned())
            }
            Some(text) if suggests_secret(name) => found.extend(in_variable(name, text)),
            _ => {}
        }
    }
    found
}

/// The credentials in a URL that the user gave.
pub fn in_url(url: &str) -> Vec<String> {
    let (address, query) = url.split_once(['?', '#']).unwrap_or((url, ""));
    let mut found = in_text(url);
    found.extend(in_form(query));
    let after_scheme = address.split_once("://").map_or(address, |(_, rest)| rest);
    if let Some((userinfo, _)) =
        after_scheme.split('/').next().and_then(|authority| authority.rsplit_once('@'))
    {
        let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
        // A token is often given as the user's name.
        let is_token = password.is_empty() && url.starts_with("http") || !is_plain(user);
        if is_token {
            found.push(user.to_owned());
        }
        if !password.is_empty() {
            found.push(password.to_owned());
        }
    }
    found.extend(url.split(['/', '?', '&', '=']).filter(|part| looks_generated(part)).map(str::to_owned));
    found
}

/// The credentials among a command's words. A word may be a whole line for a shell.
pub fn in_command(words: &[String]) -> Vec<String> {
    let mut found = Vec::new();
    let mut flag = "";
    for word in words {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) if !name.contains([' ', '/', '{', ':']) => (name, value),
            _ if word.starts_with('-') => ("", ""),
            _ => (flag, word.as_str()),
        };
        found.extend(in_named(name.trim_start_matches('-'), value));
        if !word.starts_with('-') && name != flag {
            found.extend(in_named(flag.trim_start_matches('-'), word));
        }
        if value.contains("://") && !value.contains(' ') {
            found.extend(in_url(value));
        } else if ["-u", "--user"].contains(&name) {
            if let Some((_, password)) = value.split_once(':')
                && !is_plain(password)
            {
                found.push(password.to_owned());
            }
        } else if ["-H", "--header"].contains(&name)
            && let Some((header, value)) = value.split_once(':')
        {
            found.extend(in_named(header, value.trim()));
        }
        if let Some(inner) = shell_words::split(word).ok().filter(|inner| inner.len() > 1) {
            found.extend(in_command(&inner));
        }
        flag = if word.starts_with('-') && !word.contains('=') { word } else { "" };
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_hold_a_credential_are_told_from_those_that_do_not() {
        let secret = "GITHUB_TOKEN OPENAI_API_KEY x-api-key PGPASSWORD PGPASS MYSQL_PWD STRIPE_SK accessKey \
                      tavilyApiKey SLACK_WEBHOOK_URL Authorization NEXT_AUTH_SECRET";
        let other = "PATH PWD OLDPWD AUTHOR KEYBOARD MAX_TOKENS TOKENIZERS_PARALLELISM SSH_AUTH_SOCK TOKEN_FILE \
                     progressToken SORT_KEY no-auth www-authenticate";
        assert_eq!(secret.split_whitespace().find(|name| !suggests_secret(name)), None);
        assert_eq!(other.split_whitespace().find(|name| suggests_secret(name)), None);
    }

    #[test]
    fn ordinary_commands_hold_no_credential() {
        let lines = [
            "npx -y @modelcontextprotocol/server-filesystem@2026.8.31 /tmp/.tmpA1b2C3d4/data",
            "server --auth none --key certs/server.pem --token-file t --model claude-3-5-sonnet-20241022",
            r"server --key 'C:\Users\ana\signing' --token '.\token'",
            "docker run -u 1000:1000 -e GITHUB_TOKEN image postgres://reader@db.invalid/x?sslmode=require",
        ];
        for line in lines {
            assert_eq!(in_command(&["sh".into(), "-c".into(), line.into()]), [""; 0], "{line}");
        }
    }
}
