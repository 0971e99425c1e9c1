//! The variables of a target, and its command, address and headers with them filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName};
use mcprove_core::arguments::Surroundings;
use mcprove_core::error::Error;
use mcprove_core::secrets::Secrets;
use mcprove_core::secrets::credentials::{in_variable, suggests_secret};
use mcprove_core::template;
use serde_json::{Map, Value};
use url::Url;

use crate::actor::Actor;
use crate::credentials::{Credentials, FixedCredentials, basic_authorization};
use crate::issuer::RunningIssuer;
use crate::oauth::{Authorizer, OAuthOptions};
use crate::platform;
use crate::process::Launch;
use crate::scratch::{Scratch, sample_files};
use crate::settings::Settings;
use crate::target::Target;
use crate::transport::http_client::HttpClient;

pub struct ExpandedTarget {
    pub target: Target,
    secrets: Secrets,
    pub scratch: Arc<Scratch>,
    /// What listens at `${issuer}` and `${upstream}`, if the server is told of either.
    pub issuer: Option<RunningIssuer>,
    pub authorizer: Option<Authorizer>,
}

impl ExpandedTarget {
    pub async fn new(
        target: &Target,
        scratch: Arc<Scratch>,
        client: &HttpClient,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let secrets = &settings.secrets;
        let mut expanded = Self {
            target: target.clone(),
            secrets: secrets.clone(),
            scratch,
            issuer: None,
            authorizer: None,
        };
        let trusts_issuer = target.is_told("issuer");
        if trusts_issuer || target.is_told("upstream") {
            expanded.issuer = Some(RunningIssuer::start(0).await?);
        }
        if target.is_http() && (trusts_issuer || target.oauth.is_some()) {
            let mut own_issuer = None;
            if trusts_issuer && let Some(issuer) = &expanded.issuer {
                issuer.prepare_key();
                own_issuer = Some(issuer.url());
            }
            let (routing, _) = expanded.given_headers().unwrap_or_default();
            let options = expanded.oauth_options()?;
            expanded.authorizer =
                Some(Authorizer::new(options, own_issuer, client.clone(), routing, settings));
        }
        expanded.second_token()?;
        // Secrets are known from the start, since the first message may be about any of them.
        if let Some(url) = &target.url {
            secrets.add_url(&expanded.expand(url).unwrap_or_default());
        }
        Launch { words: target.command.clone(), env: target.env.clone(), ..Launch::default() }
            .register_secrets(secrets);
        match expanded.headers() {
            Err(error) if target.ready_file.is_none() => Err(error),
            _ => Ok(expanded),
        }
    }

    /// `${env.NAME}`, `${scratch}`, `${issuer}`, `${upstream}`, or a member of the server's ready file.
    pub fn variable(&self, name: &str) -> Result<Value, Error> {
        if let Some(variable) = name.strip_prefix("env.") {
            return template::environment(variable, &self.secrets);
        }
        let value = match (name, &self.issuer) {
            ("scratch", _) => Some(self.scratch.path().display().to_string().into()),
            ("issuer", Some(issuer)) => Some(issuer.url().into()),
            ("upstream", Some(issuer)) => Some(issuer.upstream_url().into()),
            ("mcprove", _) => std::env::current_exe().ok().map(|path| path.display().to_string().into()),
            _ => self.announced().and_then(|mut members| members.remove(name)),
        };
        let value = value.ok_or_else(|| Error::UnknownVariable(name.to_owned()))?;
        if suggests_secret(name) {
            self.secrets.add_all([template::plain(&value)]);
        }
        Ok(value)
    }

    pub fn ready_path(&self) -> Option<PathBuf> {
        Some(self.scratch.path().join(self.target.ready_file.as_ref()?))
    }

    fn announced(&self) -> Option<Map<String, Value>> {
        serde_json::from_slice(&std::fs::read(self.ready_path()?).ok()?).ok()
    }

    fn expand(&self, text: &str) -> Result<String, Error> {
        template::expand_text(text, &|name| self.variable(name))
    }

    /// Leaves a `${name}` that is not ours alone, since a command may be a shell script.
    fn expand_word(&self, word: &str) -> Result<String, Error> {
        template::expand_text(word, &|name| match self.variable(name) {
            Err(Error::UnknownVariable(_)) => Ok(format!("${{{name}}}").into()),
            found => found,
        })
    }

    pub fn url(&self) -> Result<Url, Error> {
        web_address(&self.expand(self.target.url.as_deref().unwrap_or_default())?)
    }

    /// The command for a new start of the server. `extra_env` has been expanded already, and may hold a peer's text.
    pub fn launch(&self, extra_env: &BTreeMap<String, String>) -> Result<Launch, Error> {
        let Target { command, env, unset_env, clear_env, cwd, .. } = &self.target;
        let mut launch = Launch { unset: unset_env.clone(), clear_env: *clear_env, ..Launch::default() };
        if let Some(folder) = cwd {
            // A config's folder may have been put before a `${scratch}`, which is a whole path itself.
            let text = folder.display().to_string();
            launch.cwd = Some(
                text.find("${scratch}")
                    .map_or(Ok(folder.clone()), |at| self.expand_word(&text[at..]).map(PathBuf::from))?,
            );
        }
        for word in command {
            launch.words.push(self.expand_word(word)?);
        }
        for (name, value) in env {
            launch.env.insert(name.clone(), self.expand_word(value)?);
        }
        launch.env.extend(extra_env.clone());
        launch.register_secrets(&self.secrets);
        Ok(launch)
    }

    /// The folders that the server's command, variables and working folder name, with some of their files.
    pub fn surroundings(&self) -> Surroundings {
        let scratch = self.scratch.path().display().to_string();
        let launch = self.launch(&BTreeMap::new()).unwrap_or_default();
        let base = std::path::absolute(launch.cwd.clone().unwrap_or(".".into())).unwrap_or_default();
        let words =
            launch.words.iter().skip(1).flat_map(|word| {
                [word.clone()].into_iter().chain(platform::words_of(word).unwrap_or_default())
            });
        let values = words.map(|word| word.rsplit('=').next().unwrap_or_default().to_owned());
        let variables = launch
            .env
            .iter()
            .filter(|(name, _)| !name.ends_with("PATH") || name.contains('_'))
            .map(|(_, value)| value.clone());
        // What comes last on a command line is for the server, and what comes first for its launcher.
        let mut named: Vec<String> = variables.chain(values).filter(|word| !word.is_empty()).collect();
        named.reverse();
        let runs_on_scratch = self.target.runs_on_scratch();
        if runs_on_scratch || self.target.scratch_from.is_some() {
            named.push(scratch.clone());
        }
        let mut folders = Vec::new();
        for folder in
            named.iter().map(|word| base.join(word)).filter(|path| path.is_dir() && path.parent().is_some())
        {
            let is_plain = folder.starts_with(&scratch);
            let folder = if is_plain {
                folder.components().collect()
            } else {
                dunce::canonicalize(&folder).unwrap_or(folder)
            }
            .display()
            .to_string();
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let mut files = sample_files(&folders);
        files.retain(|file| Some(file.into()) != self.ready_path());
        let working_folder =
            (!launch.words.is_empty()).then(|| base.components().collect::<PathBuf>().display().to_string());
        Surroundings { scratch, runs_on_scratch, folders, working_folder, files }
    }

    /// A server that is given a copy and not told where it is can ask for the client's roots.
    pub fn root(&self) -> Option<Url> {
        let is_untold = self.target.scratch_from.is_some() && !self.target.runs_on_scratch();
        if is_untold { Url::from_file_path(self.scratch.path()).ok() } else { None }
    }

    /// All that the user gave, the `user:password@` of the URL included.
    pub fn headers(&self) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::new();
        if let Some(value) = self.url().ok().as_ref().and_then(basic_authorization) {
            self.secrets.add_header("authorization", &value);
            insert_header(&mut headers, "authorization", &value)?;
        }
        for (name, value) in &self.target.headers {
            let value = self.expand(value)?;
            self.secrets.add_header(name, &value);
            insert_header(&mut headers, name, &value)?;
        }
        Ok(headers)
    }

    /// The same in two parts: those that only route a request, and the credentials.
    pub fn given_headers(&self) -> Result<(HeaderMap, HeaderMap), Error> {
        let mut routing = HeaderMap::new();
        let mut credentials = HeaderMap::new();
        for (name, value) in &self.headers()? {
            let kind = if suggests_secret(name.as_str()) { &mut credentials } else { &mut routing };
            kind.insert(name, value.clone());
        }
        Ok((routing, credentials))
    }

    /// The headers that only route an actor's requests or are the actor's own, and its credentials.
    pub fn identity(&self, actor: &Actor) -> Result<(HeaderMap, Arc<dyn Credentials>), Error> {
        let (mut plain, fixed) = self.given_headers()?;
        let credentials: Arc<dyn Credentials> =
            match (&self.target.credentials, &self.authorizer, &actor.user) {
                (Some(credentials), ..) => credentials.clone(),
                (_, Some(authorizer), user) if user.is_some() || !fixed.contains_key(AUTHORIZATION) => {
                    plain.extend(fixed);
                    plain.remove(AUTHORIZATION);
                    authorizer.credentials(user.as_deref())
                }
                (_, None, Some(user)) => {
                    return Err(Error::Usage(format!(
                        "an actor is the user `{user}`, which takes --oauth or ${{issuer}}"
                    )));
                }
                _ => Arc::new(FixedCredentials(fixed)),
            };
        for (name, value) in &actor.headers {
            self.secrets.add_all(in_variable(name, value));
            insert_header(&mut plain, name, value)?;
        }
        Ok((plain, credentials))
    }

    pub fn second_token(&self) -> Result<Option<String>, Error> {
        let token = self.target.second_token.as_deref().map(|token| self.expand(token)).transpose()?;
        self.secrets.add_all(token.clone());
        Ok(token)
    }

    fn oauth_options(&self) -> Result<OAuthOptions, Error> {
        let mut options = self.target.oauth.clone().unwrap_or_default();
        for text in
            [&mut options.client, &mut options.secret, &mut options.client_metadata, &mut options.resource]
        {
            *text = text.as_deref().map(|text| self.expand(text)).transpose()?;
        }
        Ok(options)
    }
}

pub fn insert_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Error> {
    let key = HeaderName::try_from(name).map_err(|_| Error::Usage(format!("`{name}` is no header name")))?;
    let value = value
        .trim()
        .parse()
        .map_err(|_| Error::Usage(format!("the header `{name}` holds a control character")))?;
    headers.insert(key, value);
    Ok(())
}

pub fn web_address(text: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::Usage(format!("`{text}` is no URL that starts with http:// or https://")))
}
