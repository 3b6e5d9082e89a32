//! Which credentials and endpoint a bucket is reached with.
//!
//! Left to itself, each cloud's client calls the instance metadata address whenever it finds nothing else.
//! So the source is chosen here, and the client is told only about that one.

use std::path::PathBuf;
use std::time::Duration;

use super::aws_profile::Profile;
use super::{aws, azure, google};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::S3Options;

const STALL: Duration = Duration::from_secs(120);
const STALL_VARIABLE: &str = "POINTSIEVE_STALL_SECONDS";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cloud {
    Aws,
    Google,
    Azure,
}

/// The options' variables, over those of the environment.
#[derive(Clone, Copy)]
pub struct Variables<'a> {
    pub options: &'a S3Options,
    pub environment: &'a dyn Fn(&str) -> Option<String>,
    /// Not to be taken from the environment.
    pub shadowed: &'a [&'a str],
}

impl<'a> Variables<'a> {
    /// Credentials that are given as options are not to be mixed with, or outranked by, those of the environment.
    pub fn with_credentials(self, names: &'a [&'a str]) -> Self {
        let has_own = names.iter().any(|name| self.options.variables.contains_key(*name));
        Self { shadowed: if has_own { names } else { &[] }, ..self }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let outer = || (self.environment)(name).filter(|_| !self.shadowed.contains(&name));
        self.options.variables.get(name).cloned().or_else(outer).filter(|value| !value.is_empty())
    }

    /// Any option comes before the environment.
    pub fn first_of(&self, names: &[&str]) -> Option<String> {
        let own = names.iter().filter(|name| self.options.variables.contains_key(**name));
        own.chain(names).find_map(|name| self.get(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" }).map(PathBuf::from)
    }

    /// How long a request may make no progress.
    pub fn stall(&self) -> Result<Duration> {
        let Some(seconds) = self.get(STALL_VARIABLE) else { return Ok(STALL) };
        let seconds = seconds.parse::<u32>().ok().filter(|seconds| *seconds > 0);
        let misspelled = || Error::usage(format!("{STALL_VARIABLE} must be a whole number, from 1 up"));
        seconds.map(|seconds| Duration::from_secs(seconds.into())).ok_or_else(misspelled)
    }
}

/// It has secrets, and so no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub cloud: Cloud,
    /// What stands between the scheme and the path.
    pub bucket: String,
    /// For the client's builder, by its names for them.
    pub entries: Vec<(&'static str, String)>,
    pub profile: Option<Profile>,
    pub stall: Duration,
}

/// What is wrong with the settings, and the remedy.
pub type Unusable = (String, &'static str);

const SECRETS: [&str; 7] =
    ["secret_access_key", "token", "bearer_token", "account_key", "sas_key", "client_secret", "service_account_key"];
/// They go into headers and host names, where the client would panic on anything but printable ASCII.
const SENT: [&str; 6] = ["access_key_id", "token", "bearer_token", "region", "account_name", "sas_key"];

impl Settings {
    /// Errors name `url`.
    pub fn choose(cloud: Cloud, bucket: &str, url: &str, variables: Variables) -> Result<Self> {
        if variables.options.no_sign_request && variables.options.instance_role {
            return Err(Error::usage("give either ‹no_sign_request› or ‹instance_role›"));
        }
        let stall = variables.stall()?;
        let mut settings = Self { cloud, bucket: bucket.into(), entries: Vec::new(), profile: None, stall };
        let filled = match cloud {
            Cloud::Aws => aws::fill(&mut settings, variables),
            Cloud::Google => google::fill(&mut settings, variables),
            Cloud::Azure => azure::fill(&mut settings, variables),
        };
        let is_unsendable = |(name, value): &(&str, String)| SENT.contains(name) && !is_sendable(value);
        match filled {
            Err((problem, remedy)) => Err(ErrorKind::Access.in_file(url, problem, remedy)),
            Ok(()) if settings.entries.iter().any(is_unsendable) => {
                let problem = "a key, token, account or region has a space or line break in it";
                Err(ErrorKind::Access.in_file(url, problem, "remove that"))
            }
            Ok(()) => Ok(settings),
        }
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<Option<String>>) {
        self.entries.extend(value.into().map(|value| (name, value)));
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.entries.iter().filter(|(name, _)| SECRETS.contains(name)).map(|(_, value)| value.clone())
    }
}

pub fn is_sendable(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_graphic())
}

/// `variable` is where it is from.
pub fn endpoint(text: &str, variable: &str) -> Result<reqwest::Url, Unusable> {
    let is_plain =
        |url: &reqwest::Url| url.scheme().starts_with("http") && url.has_host() && !text.contains(['@', '?', ' ']);
    let unusable = || (format!("{variable} is no plain URL"), "write it as https://HOST:PORT");
    reqwest::Url::parse(text).ok().filter(is_plain).ok_or_else(unusable)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries(cloud: Cloud, set: &[&str], options: &S3Options) -> Option<Vec<&'static str>> {
        let environment = |name: &str| (set.contains(&name) || name == "AZURE_STORAGE_ACCOUNT").then(|| "value".into());
        let settings =
            Settings::choose(cloud, "b", "b", Variables { options, environment: &environment, shadowed: &[] });
        Some(settings.ok()?.entries.into_iter().map(|(name, _)| name).collect())
    }

    #[test]
    fn without_the_instance_role_every_client_is_given_credentials_or_is_not_made() {
        let sources = [
            ["access_key_id", "secret_access_key"],
            ["web_identity_token_file", "role_arn"],
            ["container_credentials_relative_uri"; 2],
            ["container_credentials_full_uri", "container_authorization_token_file"],
            ["bearer_token"; 2],
            ["service_account_key"; 2],
            ["service_account"; 2],
            ["application_credentials"; 2],
            ["credential_type"; 2],
        ];
        let count = |given: &[&str]| sources.iter().filter(|pair| pair.iter().all(|name| given.contains(name))).count();
        let usual = S3Options::default();
        let on_request = S3Options { instance_role: true, ..S3Options::default() };
        let unsigned = S3Options { no_sign_request: true, ..S3Options::default() };
        for (cloud, all) in
            [(Cloud::Aws, aws::CREDENTIALS), (Cloud::Google, google::CREDENTIALS), (Cloud::Azure, azure::CREDENTIALS)]
        {
            let mut made = 0;
            for subset in 0..1 << all.len() {
                let set: Vec<_> = (0..all.len()).filter(|bit| subset >> bit & 1 == 1).map(|bit| all[bit]).collect();
                if let Some(given) = entries(cloud, &set, &usual) {
                    assert!(subset > 0 && count(&given) > 0, "{set:?}");
                    made += 1;
                }
                let [role, public] = [&on_request, &unsigned].map(|options| entries(cloud, &set, options).unwrap());
                assert!(count(&role) == usize::from(cloud == Cloud::Azure), "{set:?}");
                assert!(count(&public) > 0 && public.contains(&"skip_signature"), "{set:?}");
            }
            assert!(made > 1 << (all.len() - 2), "{cloud:?}");
        }
    }

    #[test]
    fn the_client_hears_of_the_chosen_source_alone() {
        let all = aws::CREDENTIALS;
        assert_eq!(
            entries(Cloud::Aws, all, &S3Options::default()).unwrap(),
            ["access_key_id", "secret_access_key", "token"]
        );
        let own = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name.into(), "own".into())).into();
        let with_own = entries(Cloud::Aws, all, &S3Options { variables: own, ..S3Options::default() });
        assert_eq!(with_own.unwrap(), ["access_key_id", "secret_access_key"]);
        assert_eq!(
            entries(
                Cloud::Aws,
                &["AWS_ACCESS_KEY_ID", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
                &S3Options::default()
            ),
            None
        );
    }
}
