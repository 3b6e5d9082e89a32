//! The settings for S3, and for servers that speak its protocol.

use super::aws_profile::Profile;
use super::settings::{Settings, Unusable, Variables, endpoint};

pub const CREDENTIALS: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_ROLE_ARN",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
];

const NO_CREDENTIALS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or use ‹instance_role› on \
                              EC2, or ‹no_sign_request› for a public bucket";

pub fn fill(settings: &mut Settings, variables: Variables) -> Result<(), Unusable> {
    let variables = variables.with_credentials(CREDENTIALS);
    let profile = choose_credentials(settings, variables)?;
    let of_profile = |name| profile.as_ref()?.get(name);
    settings.set("region", variables.first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"]).or(of_profile("region")));
    settings.set("request_payer", variables.get("AWS_REQUEST_PAYER"));
    settings.set("metadata_endpoint", variables.get("AWS_EC2_METADATA_SERVICE_ENDPOINT"));
    let style = variables.get("AWS_VIRTUAL_HOSTED_STYLE_REQUEST").unwrap_or_default();
    let is_virtual = ["1", "true", "on", "yes", "y"].contains(&&*style.to_lowercase());
    settings.set("virtual_hosted_style_request", is_virtual.then(|| "true".into()));
    if let Some(text) = variables.first_of(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]).or(of_profile("endpoint_url"))
    {
        let mut url = endpoint(&text, "AWS_ENDPOINT_URL")?;
        let host = url.host_str().unwrap_or_default().to_owned();
        // The client expects to find the bucket there.
        if is_virtual && !host.starts_with(&format!("{}.", settings.bucket)) {
            let unusable =
                |_| ("a bucket cannot be put before that endpoint".into(), "unset AWS_VIRTUAL_HOSTED_STYLE_REQUEST");
            url.set_host(Some(&format!("{}.{host}", settings.bucket))).map_err(unusable)?;
        }
        settings.set("endpoint", url.as_str().trim_end_matches('/').to_owned());
    } else if of_profile("services").is_some() {
        // Else what is meant for another server would go to AWS.
        return Err((
            "the profile has its endpoints in a section of services, which is not read".into(),
            "set AWS_ENDPOINT_URL",
        ));
    }
    Ok(())
}

/// Returns the profile, if one is named or gives the credentials.
fn choose_credentials(settings: &mut Settings, variables: Variables) -> Result<Option<Profile>, Unusable> {
    let has = |name| variables.has(name);
    let refuse = |problem: String| Err((problem, NO_CREDENTIALS));
    let named = has("AWS_PROFILE").then(|| Profile::read(variables)).transpose()?;
    let mut pass_on = |entries: &[(&'static str, &str)]| {
        entries.iter().for_each(|(entry, variable)| settings.set(entry, variables.get(variable)))
    };
    let has_named_credentials = named.as_ref().is_some_and(Profile::has_credentials);
    if variables.options.no_sign_request {
        // With keys, even unused ones, the client has no reason to look for others.
        let unsigned = [("skip_signature", "true"), ("access_key_id", ""), ("secret_access_key", "")];
        settings.entries.extend(unsigned.map(|(entry, value)| (entry, value.to_owned())));
    } else if variables.options.instance_role {
    } else if has("AWS_ACCESS_KEY_ID") && has("AWS_SECRET_ACCESS_KEY") {
        pass_on(&[
            ("access_key_id", "AWS_ACCESS_KEY_ID"),
            ("secret_access_key", "AWS_SECRET_ACCESS_KEY"),
            ("token", "AWS_SESSION_TOKEN"),
        ]);
    } else if has("AWS_ACCESS_KEY_ID") || has("AWS_SECRET_ACCESS_KEY") {
        return refuse("only one of the two AWS keys is set".into());
    } else if has("AWS_WEB_IDENTITY_TOKEN_FILE") && has("AWS_ROLE_ARN") {
        pass_on(&[
            ("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE"),
            ("role_arn", "AWS_ROLE_ARN"),
            ("role_session_name", "AWS_ROLE_SESSION_NAME"),
            ("endpoint_url_sts", "AWS_ENDPOINT_URL_STS"),
        ]);
    } else if has("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") && !has_named_credentials {
        pass_on(&[("container_credentials_relative_uri", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")]);
    } else if has("AWS_CONTAINER_CREDENTIALS_FULL_URI") && !has_named_credentials {
        if !has("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
            return refuse(
                "AWS_CONTAINER_CREDENTIALS_FULL_URI works only with AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE".into(),
            );
        }
        pass_on(&[
            ("container_credentials_full_uri", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
            ("container_authorization_token_file", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
        ]);
    } else {
        let profile = named.map_or_else(|| Profile::read(variables), Ok)?;
        if let Some((file, role)) = profile.get("web_identity_token_file").zip(profile.get("role_arn")) {
            pass_on(&[("endpoint_url_sts", "AWS_ENDPOINT_URL_STS")]);
            settings.entries.extend([("web_identity_token_file", file), ("role_arn", role)]);
        } else if profile.has_credentials() {
            settings.profile = Some(profile.clone());
        } else if has("AWS_PROFILE") {
            return refuse(format!("{profile} is missing, or has no credentials"));
        } else {
            return refuse("there are no AWS credentials".into());
        }
        return Ok(Some(profile));
    }
    Ok(named)
}
