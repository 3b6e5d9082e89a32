//! Which credentials and endpoint to use. It is a pure function of the options and the environment.
//!
//! Left to itself, the client calls the cloud's instance metadata address whenever it finds nothing
//! else. So the source is chosen here, and the client is told only about that one.

use object_store::aws::AmazonS3ConfigKey as Key;

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::S3Options;

/// It has secrets, and so no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub source: CredentialSource,
    pub endpoint: Option<String>,
    pub entries: Vec<(Key, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CredentialSource {
    Unsigned,
    Keys,
    WebIdentity,
    Container,
    InstanceRole,
}

const NO_CREDENTIALS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (from a profile: eval \"$(aws configure \
    export-credentials --profile NAME --format env)\"), or use ‹instance_role› on EC2, or ‹no_sign_request› for a public bucket";

impl Settings {
    /// Errors name `url`.
    pub fn choose(url: &str, options: &S3Options, environment: impl Fn(&str) -> Option<String>) -> Result<Self> {
        // A token from the environment does not belong to keys that were given in its place.
        let own_keys = options.variables.contains_key("AWS_ACCESS_KEY_ID");
        let get = |name: &str| {
            let outer = || environment(name).filter(|_| !(own_keys && name == "AWS_SESSION_TOKEN"));
            options.variables.get(name).cloned().or_else(outer).filter(|value| !value.is_empty())
        };
        let has = |name: &str| get(name).is_some();
        let refuse = |problem: &str| Err(ErrorKind::Access.in_file(url, problem, NO_CREDENTIALS));
        let pod = ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"];
        let (source, names): (_, &[&str]) = if options.no_sign_request && options.instance_role {
            return Err(Error::usage("give either ‹no_sign_request› or ‹instance_role›"));
        } else if options.no_sign_request {
            (CredentialSource::Unsigned, &[])
        } else if options.instance_role {
            (CredentialSource::InstanceRole, &[])
        } else if has("AWS_ACCESS_KEY_ID") && has("AWS_SECRET_ACCESS_KEY") {
            (CredentialSource::Keys, &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"])
        } else if has("AWS_ACCESS_KEY_ID") || has("AWS_SECRET_ACCESS_KEY") {
            return refuse("only one of the two AWS keys is set");
        } else if has("AWS_WEB_IDENTITY_TOKEN_FILE") && has("AWS_ROLE_ARN") {
            let names =
                &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME", "AWS_ENDPOINT_URL_STS"];
            (CredentialSource::WebIdentity, names)
        } else if has("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
            (CredentialSource::Container, &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"])
        } else if pod.iter().all(|name| has(name)) {
            (CredentialSource::Container, &pod)
        } else if has("AWS_CONTAINER_CREDENTIALS_FULL_URI") {
            return refuse("AWS_CONTAINER_CREDENTIALS_FULL_URI works only with AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
        } else if has("AWS_PROFILE") {
            return refuse("AWS_PROFILE is set, but profiles are not read");
        } else {
            return refuse("there are no AWS credentials");
        };

        let common = ["AWS_REQUEST_PAYER", "AWS_VIRTUAL_HOSTED_STYLE_REQUEST"];
        let entry = |name: &&str| Some((name.to_lowercase().parse().ok()?, get(name)?));
        let mut entries: Vec<_> = names.iter().chain(&common).filter_map(entry).collect();
        entries.extend(get("AWS_REGION").or_else(|| get("AWS_DEFAULT_REGION")).map(|region| (Key::Region, region)));
        entries.extend(get("AWS_EC2_METADATA_SERVICE_ENDPOINT").map(|address| (Key::MetadataEndpoint, address)));
        if source == CredentialSource::Unsigned {
            // With keys, even unused ones, the client has no reason to look for others.
            let unsigned = [(Key::SkipSignature, "true"), (Key::AccessKeyId, ""), (Key::SecretAccessKey, "")];
            entries.extend(unsigned.map(|(key, value)| (key, value.to_owned())));
        }
        let endpoint = match options.variables.get("AWS_ENDPOINT_URL") {
            Some(endpoint) => Some(endpoint.clone()),
            None => get("AWS_ENDPOINT_URL_S3").or_else(|| get("AWS_ENDPOINT_URL")),
        };
        let is_plain = |endpoint: &String| {
            let is_web = |url: reqwest::Url| url.scheme().starts_with("http") && url.has_host();
            reqwest::Url::parse(endpoint).is_ok_and(is_web) && !endpoint.contains(['@', '?', ' '])
        };
        if !endpoint.iter().all(is_plain) {
            let remedy = "write it as https://HOST:PORT";
            return Err(ErrorKind::Access.in_file(url, "AWS_ENDPOINT_URL is no plain URL", remedy));
        }
        // They go into headers and host names, where the client would panic on anything else.
        let is_sent = |key: &Key| matches!(key, Key::AccessKeyId | Key::Token | Key::Region);
        if entries.iter().any(|(key, value)| is_sent(key) && !value.bytes().all(|byte| byte.is_ascii_graphic())) {
            let problem = "an AWS key, token or region has a space or line break in it";
            return Err(ErrorKind::Access.in_file(url, problem, "remove that"));
        }
        Ok(Self { source, endpoint, entries })
    }

    /// Servers echo parts of a request in their errors.
    pub fn without_secrets(&self, message: String) -> String {
        let secrets = self.entries.iter().filter(|(key, _)| matches!(key, Key::SecretAccessKey | Key::Token));
        secrets.filter(|(_, value)| value.len() > 3).fold(message, |message, (_, value)| message.replace(value, "***"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(names: &str, options: &S3Options) -> Result<Settings> {
        let variable = |name: &str| names.split(' ').any(|set| name == format!("AWS_{set}")).then(|| "value".into());
        Settings::choose("s3://b", options, variable)
    }

    #[test]
    fn the_instance_role_is_used_only_on_request() {
        let all = "ACCESS_KEY_ID SECRET_ACCESS_KEY WEB_IDENTITY_TOKEN_FILE ROLE_ARN CONTAINER_CREDENTIALS_RELATIVE_URI \
                   CONTAINER_CREDENTIALS_FULL_URI CONTAINER_AUTHORIZATION_TOKEN_FILE PROFILE";
        let all: Vec<_> = all.split(' ').collect();
        for subset in 0..1 << all.len() {
            let names: Vec<_> = (0..all.len()).filter(|bit| subset >> bit & 1 == 1).map(|bit| all[bit]).collect();
            let has = |bits: i32| subset & bits == bits;
            let expected = match () {
                () if has(0b11) => Some(CredentialSource::Keys),
                () if subset & 0b11 != 0 => None,
                () if has(0b1100) => Some(CredentialSource::WebIdentity),
                () if has(0b1_0000) || has(0b110_0000) => Some(CredentialSource::Container),
                () => None,
            };
            let source = |options: S3Options| choose(&names.join(" "), &options).ok().map(|settings| settings.source);
            assert_eq!(source(S3Options::default()), expected, "{names:?}");
            let on_request = source(S3Options { instance_role: true, ..S3Options::default() });
            assert_eq!(on_request, Some(CredentialSource::InstanceRole));
            let unsigned = source(S3Options { no_sign_request: true, ..S3Options::default() });
            assert_eq!(unsigned, Some(CredentialSource::Unsigned));
        }
    }

    #[test]
    fn the_client_hears_of_the_chosen_source_alone() {
        let keys = |names, options: &S3Options| -> Vec<_> {
            choose(names, options).unwrap().entries.into_iter().map(|(key, _)| key).collect()
        };
        let everything = "ACCESS_KEY_ID SECRET_ACCESS_KEY SESSION_TOKEN CONTAINER_CREDENTIALS_RELATIVE_URI";
        assert_eq!(keys(everything, &S3Options::default()), [Key::AccessKeyId, Key::SecretAccessKey, Key::Token]);
        assert_eq!(keys(everything, &S3Options { instance_role: true, ..S3Options::default() }), []);
        let own = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name.into(), "own".into())).into();
        let with_own = keys(everything, &S3Options { variables: own, ..S3Options::default() });
        assert_eq!(with_own, [Key::AccessKeyId, Key::SecretAccessKey]);
    }
}
