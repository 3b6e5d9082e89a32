//! The settings for Google Cloud Storage.

use std::path::PathBuf;

use super::settings::{Settings, Unusable, Variables, endpoint};

pub const CREDENTIALS: &[&str] = &[
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    "GOOGLE_BEARER_TOKEN",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
    "GOOGLE_SERVICE_ACCOUNT",
    "GOOGLE_SERVICE_ACCOUNT_PATH",
    "GOOGLE_APPLICATION_CREDENTIALS",
];

const NO_CREDENTIALS: &str = "set GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login, or use \
                              ‹instance_role› on Google Cloud, or ‹no_sign_request› for a public bucket";

pub fn fill(settings: &mut Settings, variables: Variables) -> Result<(), Unusable> {
    let variables = variables.with_credentials(CREDENTIALS);
    // Google's own clients take it with no scheme too.
    let with_scheme = |host: String| if host.contains("://") { host } else { format!("http://{host}") };
    if let Some(text) = variables.get("GOOGLE_BASE_URL").or(variables.get("STORAGE_EMULATOR_HOST").map(with_scheme)) {
        let url = endpoint(&text, "GOOGLE_BASE_URL or STORAGE_EMULATOR_HOST")?;
        settings.set("base_url", url.as_str().trim_end_matches('/').to_owned());
    }
    let sources = [
        ("bearer_token", &["GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_BEARER_TOKEN"][..]),
        ("service_account_key", &["GOOGLE_SERVICE_ACCOUNT_KEY"]),
        ("service_account", &["GOOGLE_SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT_PATH"]),
        ("application_credentials", &["GOOGLE_APPLICATION_CREDENTIALS"]),
    ];
    let given = sources.into_iter().find_map(|(entry, names)| Some((entry, variables.first_of(names)?)));
    if variables.options.instance_role {
        return Ok(());
    } else if variables.options.no_sign_request || (given.is_none() && variables.has("STORAGE_EMULATOR_HOST")) {
        // With a token, even an unused one, the client has no reason to look for others.
        settings.entries.extend([("skip_signature", "true".into()), ("bearer_token", String::new())]);
        return Ok(());
    }
    let source = given.or_else(|| Some(("application_credentials", login_file(variables)?.to_str()?.into())));
    settings.entries.push(source.ok_or(("there are no Google Cloud credentials".into(), NO_CREDENTIALS))?);
    Ok(())
}

/// What `gcloud auth application-default login` writes.
fn login_file(variables: Variables) -> Option<PathBuf> {
    let usual = || match cfg!(windows) {
        true => Some(PathBuf::from(variables.get("APPDATA")?).join("gcloud")),
        false => Some(variables.home()?.join(".config/gcloud")),
    };
    let folder = variables.get("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(usual)?;
    Some(folder.join("application_default_credentials.json")).filter(|file| file.exists())
}
