//! Credentials from AWS's shared files: keys, a process, single sign-on or a role. They are renewed before they expire.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, io};

use bytes::Bytes;
use futures_util::FutureExt;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::client::HttpService;
use reqsign_aws_core::{Credential, DefaultCredentialProvider, ProcessCredentialProvider, SharedConfig};
use reqsign_core::{CommandExecute, CommandOutput, Context, FileRead, HttpSend, ProvideCredential, StaticEnv};
use reqsign_crypto_rustcrypto::RustCryptoProvider;

use super::network::Transport;
use super::settings::{Unusable, Variables, is_sendable};
use crate::parallel::lock;
use crate::words::quoted;

/// Tools that log in for a while rewrite the keys in the file.
const FILE_LIFE: Duration = Duration::from_mins(1);
const RENEWAL_MARGIN: Duration = Duration::from_mins(5);

const SOURCES: [&str; 4] = ["role_arn", "aws_access_key_id", "sso_role_name", "credential_process"];
const OTHER_PROPERTIES: [&str; 4] = ["region", "endpoint_url", "services", "web_identity_token_file"];

#[derive(Clone, PartialEq)]
pub struct Profile {
    name: String,
    /// Only the few that we look at ourselves.
    properties: HashMap<&'static str, String>,
    /// All that the library is to see of the environment.
    environment: HashMap<String, String>,
    home: Option<PathBuf>,
    /// In place of AWS's own token service.
    token_endpoint: Option<String>,
}

impl Profile {
    /// The one that is named, or else the default. If it is missing, it has no properties.
    pub fn read(variables: Variables) -> Result<Self, Unusable> {
        let names =
            ["AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_REGION", "AWS_DEFAULT_REGION"];
        let mut profile = Self {
            name: variables.get("AWS_PROFILE").unwrap_or("default".into()),
            properties: HashMap::new(),
            environment: names.iter().filter_map(|name| Some((name.to_string(), variables.get(name)?))).collect(),
            home: variables.home(),
            token_endpoint: variables.first_of(&["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"]),
        };
        // Nothing in it waits, as the files are read at once.
        let Some(Ok(read)) = SharedConfig::new().load(&profile.context()).now_or_never() else {
            return Err((
                "AWS's config or credentials file cannot be parsed".into(),
                "correct it, as aws configure would write it",
            ));
        };
        let property = |name| Some((name, read.get(name).filter(|value| !value.is_empty())?.to_owned()));
        profile.properties = SOURCES.into_iter().chain(OTHER_PROPERTIES).filter_map(property).collect();
        profile.environment.insert("AWS_REGION".into(), read.region().unwrap_or("us-east-1").into());
        profile.token_endpoint = profile.token_endpoint.take().or(profile.get("endpoint_url"));
        Ok(profile)
    }

    pub fn get(&self, property: &str) -> Option<String> {
        self.properties.get(property).cloned()
    }

    fn source(&self) -> Option<&str> {
        SOURCES.into_iter().find(|source| self.properties.contains_key(source))
    }

    pub fn has_credentials(&self) -> bool {
        self.source().is_some()
    }

    fn context(&self) -> Context {
        let environment = StaticEnv { home_dir: self.home.clone(), envs: self.environment.clone() };
        Context::new().with_env(environment).with_file_read(ThisMachine).with_command_execute(ThisMachine)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the AWS profile {}", quoted(&self.name))
    }
}

pub struct ProfileCredentials {
    profile: Profile,
    context: Context,
    patience: Duration,
    /// With the time to renew them, if there is one.
    held: Mutex<Option<(Arc<AwsCredential>, Option<Instant>)>>,
    /// So that many requests at once run a process only once.
    renewing: tokio::sync::Mutex<()>,
}

impl ProfileCredentials {
    pub fn new(profile: Profile, transport: Transport) -> Self {
        let service = TokenService { transport, endpoint: profile.token_endpoint.clone() };
        let context = profile.context().with_http_send(service).with_crypto(RustCryptoProvider::new());
        Self { profile, context, patience: transport.stall(), held: Mutex::default(), renewing: Default::default() }
    }

    /// The server has called them expired.
    pub fn renew_now(&self) {
        lock(&self.held).iter_mut().for_each(|(_, due)| *due = Some(Instant::now()));
    }

    pub fn secrets(&self) -> Vec<String> {
        let held = lock(&self.held);
        held.iter().flat_map(|(keys, _)| [Some(keys.secret_key.clone()), keys.token.clone()]).flatten().collect()
    }

    async fn fetch(&self) -> reqsign_core::Result<Option<Credential>> {
        match self.profile.get("credential_process").filter(|_| self.profile.source() == Some("credential_process")) {
            // The chain would keep to itself why the process has failed.
            Some(command) => {
                ProcessCredentialProvider::new().with_command(command).provide_credential(&self.context).await
            }
            None => {
                let chain =
                    DefaultCredentialProvider::builder().no_env().no_web_identity().no_process().no_ecs().no_imds();
                chain.build().provide_credential(&self.context).await
            }
        }
    }
}

impl fmt::Debug for ProfileCredentials {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.profile, formatter)
    }
}

#[async_trait::async_trait]
impl CredentialProvider for ProfileCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let _alone = self.renewing.lock().await;
        if let Some((keys, _)) = lock(&self.held).clone().filter(|(_, due)| due.is_none_or(|due| Instant::now() < due))
        {
            return Ok(keys);
        }
        let failed = |cause: &str| {
            let problem =
                format!("{} gives no credentials ({}); log in again, or correct it", self.profile, cause.trim());
            object_store::Error::Generic { store: "S3", source: problem.into() }
        };
        let fetched = tokio::time::timeout(self.patience, self.fetch()).await;
        let fetched = fetched.map_err(|_| failed("it has not answered in time, and may be waiting for a login"))?;
        let fetched = fetched.map_err(|error| failed(&error.to_string()))?;
        let is_sound =
            |keys: &Credential| keys.session_token.iter().chain([&keys.access_key_id]).all(|text| is_sendable(text));
        let Credential { access_key_id, secret_access_key, session_token, expires_in } =
            fetched.filter(is_sound).ok_or_else(|| failed("its keys are incomplete or misspelled"))?;
        let left = expires_in.map(|end| end.as_system_time().duration_since(SystemTime::now()).unwrap_or_default());
        let in_file = (self.profile.source() == Some("aws_access_key_id")).then_some(FILE_LIFE);
        let life = left.map(|left| left - RENEWAL_MARGIN.min(left / 2)).or(in_file);
        let keys =
            Arc::new(AwsCredential { key_id: access_key_id, secret_key: secret_access_key, token: session_token });
        *lock(&self.held) = Some((keys.clone(), life.and_then(|life| Instant::now().checked_add(life))));
        Ok(keys)
    }
}

#[derive(Debug)]
struct ThisMachine;

fn unexpected(error: impl fmt::Display) -> reqsign_core::Error {
    reqsign_core::Error::unexpected(error.to_string())
}

/// A line of the shared files in the one spelling that the library knows, of the several that AWS's own tools take.
fn normalised(line: &str) -> String {
    if let Some((section, _)) =
        line.trim_start_matches('\u{feff}').strip_prefix('[').and_then(|rest| rest.split_once(']'))
    {
        let section = section.replace(['"', '\''], "").split_whitespace().collect::<Vec<_>>().join(" ");
        return format!("[{}]", if section == "profile default" { "default" } else { &section });
    }
    match line.split_once('=').map(|(name, value)| (name.to_lowercase(), value)) {
        Some((name, value))
            if name.trim() == "credential_process" && !value.contains('"') && value.matches('\'').count() % 2 == 0 =>
        {
            format!("{name}={}", value.replace('\'', "\""))
        }
        Some((name, value)) => format!("{name}={value}"),
        None => line.into(),
    }
}

impl FileRead for ThisMachine {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        let text = std::fs::read_to_string(path).map_err(unexpected)?;
        // Single sign-on keeps its tokens in JSON.
        Ok(if path.ends_with(".json") { text } else { text.lines().map(normalised).collect::<Vec<_>>().join("\n") }
            .into())
    }
}

impl CommandExecute for ThisMachine {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> reqsign_core::Result<CommandOutput> {
        let mut command = Command::new(program);
        // Ours may be the points.
        command.args(arguments).stdin(Stdio::null());
        let output = tokio::task::spawn_blocking(move || command.output()).await.map_err(io::Error::from).flatten();
        let output = output.map_err(|error| unexpected(format!("cannot run {program}: {error}")))?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

#[derive(Debug)]
struct TokenService {
    transport: Transport,
    endpoint: Option<String>,
}

impl HttpSend for TokenService {
    async fn http_send(&self, mut request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let uri = request.uri();
        if let Some(endpoint) =
            self.endpoint.as_ref().filter(|_| uri.host().is_some_and(|host| host.starts_with("sts.")))
        {
            let rest = uri.path_and_query().map_or("/", |rest| rest.as_str());
            *request.uri_mut() = format!("{}{rest}", endpoint.trim_end_matches('/')).parse().map_err(unexpected)?;
        }
        let (head, body) = self.transport.call(request.map(Into::into)).await.map_err(unexpected)?.into_parts();
        Ok(http::Response::from_parts(head, body.bytes().await.map_err(unexpected)?))
    }
}
