//! The settings for Azure Blob Storage and Data Lake Storage.

use std::path::PathBuf;

use super::settings::{Settings, Unusable, Variables, endpoint};

pub const CREDENTIALS: &[&str] = &[
    "AZURE_STORAGE_CONNECTION_STRING",
    "AZURE_STORAGE_ACCOUNT_KEY",
    "AZURE_STORAGE_KEY",
    "AZURE_STORAGE_ACCESS_KEY",
    "AZURE_STORAGE_SAS_TOKEN",
    "AZURE_STORAGE_SAS_KEY",
    "AZURE_STORAGE_TOKEN",
    "AZURE_FEDERATED_TOKEN_FILE",
    "AZURE_CLIENT_SECRET",
];

/// Credentials go only to these, unless an endpoint is set.
const SUFFIXES: [&str; 3] = ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net"];
const FORMS: &str = "write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH, or az://CONTAINER/PATH with \
                     AZURE_STORAGE_ACCOUNT_NAME or AZURE_STORAGE_CONNECTION_STRING set";
const NO_CREDENTIALS: &str = "set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN, \
                              or run az login, or use ‹instance_role› on Azure, or ‹no_sign_request› for a public container";

pub fn fill(settings: &mut Settings, variables: Variables) -> Result<(), Unusable> {
    let variables = variables.with_credentials(CREDENTIALS);
    let bucket = settings.bucket.clone();
    let (container, host) =
        bucket.split_once('@').map_or((&*bucket, None), |(container, host)| (container, Some(host)));
    let in_url = host.map(|host| account_of(host).ok_or(("that is no host of Azure's".into(), FORMS))).transpose()?;
    let named = in_url.map(|(account, _)| account.to_owned());

    let mut connection = variables.get("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    // That of another account would send the rows to the wrong place.
    let chosen = named.clone().or(variables.options.variables.get("AZURE_STORAGE_ACCOUNT_NAME").cloned());
    if chosen.as_ref().zip(account_in(&connection)).is_some_and(|(chosen, own)| *chosen != own) {
        connection.clear();
    }
    let field = |name| field(&connection, name);
    settings.set("container_name", container.to_owned());
    if is_development(&connection) {
        settings.set("use_emulator", "true".to_owned());
        return Ok(());
    }
    let blob_endpoint = variables.get("AZURE_STORAGE_ENDPOINT").or(field("BlobEndpoint"));
    let blob_endpoint = blob_endpoint.map(|text| endpoint(&text, "Azure's endpoint")).transpose()?;
    let in_endpoint = blob_endpoint.as_ref().and_then(account_at);
    if named.as_ref().zip(in_endpoint.as_ref()).is_some_and(|(named, own)| named != own) {
        return Err(("AZURE_STORAGE_ENDPOINT is of another account".into(), "unset it, or correct the URL"));
    }
    let in_variables = || variables.first_of(&["AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"]);
    let account = named.or(field("AccountName")).or(in_endpoint).or_else(in_variables);
    let account = account.ok_or(("no storage account is named".into(), FORMS))?;
    let suffix = in_url.map(|(_, suffix)| suffix.into()).or(field("EndpointSuffix")).unwrap_or(SUFFIXES[0].into());
    settings.set(
        "endpoint",
        blob_endpoint.map_or(format!("https://{account}.blob.{suffix}"), String::from).trim_end_matches('/').to_owned(),
    );
    settings.set("account_name", account);

    let keys = ["AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCESS_KEY"];
    let signatures = ["AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"];
    let of_principal =
        |name| variables.get(name).filter(|_| variables.has("AZURE_CLIENT_ID") && variables.has("AZURE_TENANT_ID"));
    let login =
        variables.get("AZURE_CONFIG_DIR").map(PathBuf::from).or(variables.home().map(|home| home.join(".azure")));
    let has_login = login.is_some_and(|folder| folder.join("azureProfile.json").exists());
    let sources = [
        ("bearer_token", "bearer_token", variables.options.no_sign_request.then(String::new)),
        ("managed_identity", "use_azure_cli", variables.options.instance_role.then(|| "false".into())),
        ("access_key", "account_key", field("AccountKey")),
        ("sas_token", "sas_key", field("SharedAccessSignature")),
        ("access_key", "account_key", variables.first_of(&keys)),
        ("sas_token", "sas_key", variables.first_of(&signatures)),
        ("bearer_token", "bearer_token", variables.get("AZURE_STORAGE_TOKEN")),
        ("workload_identity", "federated_token_file", of_principal("AZURE_FEDERATED_TOKEN_FILE")),
        ("client_secret", "client_secret", of_principal("AZURE_CLIENT_SECRET")),
        ("azure_cli", "use_azure_cli", has_login.then(|| "true".into())),
    ];
    let source = sources.into_iter().find(|(.., value)| value.is_some());
    let (kind, entry, value) = source.ok_or(("there are no Azure credentials".into(), NO_CREDENTIALS))?;
    settings.set("credential_type", kind.to_owned());
    settings.set(entry, value);
    settings.set("skip_signature", variables.options.no_sign_request.then(|| "true".into()));
    settings.set("client_id", variables.get("AZURE_CLIENT_ID"));
    settings.set("tenant_id", variables.get("AZURE_TENANT_ID"));
    settings.set("authority_host", variables.get("AZURE_AUTHORITY_HOST").map(|host| host.trim_end_matches('/').into()));
    settings.set("msi_endpoint", variables.first_of(&["IDENTITY_ENDPOINT", "AZURE_MSI_ENDPOINT"]));
    Ok(())
}

/// And the suffix of its cloud.
fn account_of(host: &str) -> Option<(&str, &str)> {
    let (account, rest) = host.split_once('.')?;
    let suffix = rest.strip_prefix("dfs.").or(rest.strip_prefix("blob."))?;
    SUFFIXES.contains(&suffix).then_some((account, suffix))
}

/// By an endpoint's host or, as an emulator has it, by its path.
fn account_at(endpoint: &reqwest::Url) -> Option<String> {
    let by_path = || endpoint.path_segments()?.next().filter(|account| !account.is_empty());
    account_of(endpoint.host_str()?).map(|(account, _)| account).or_else(by_path).map(String::from)
}

fn account_in(connection: &str) -> Option<String> {
    let by_endpoint = || account_at(&field(connection, "BlobEndpoint")?.parse().ok()?);
    let development = is_development(connection).then(|| "devstoreaccount1".into());
    field(connection, "AccountName").or_else(by_endpoint).or(development)
}

fn is_development(connection: &str) -> bool {
    field(connection, "UseDevelopmentStorage").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn field(connection: &str, name: &str) -> Option<String> {
    let mut fields = connection.split(';').filter_map(|field| field.trim().split_once('='));
    fields.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.into())
}
