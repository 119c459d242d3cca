//! Finds the cluster, its proxy and the user where kubectl would.
//!
//! kube's loader is stricter than kubectl's, so each file is first normalized to what both accept.

use std::{
    env,
    path::{Path, PathBuf},
};

use kube::config::{AuthInfo, Config, KubeConfigOptions, Kubeconfig, KubeconfigError};
use serde_json::{Map, Value};
use serde_saphyr::options::DuplicateKeyPolicy;

use super::Error;
use crate::{
    cluster::no_proxy,
    config::{Endpoint, ProxyChoice, Scheme, file},
    model::{Proxy, Via, list, printable},
};

/// The chosen context of a kubeconfig, or a pod's service account.
pub struct Loaded {
    pub config: Config,
    pub context: Option<String>,
    pub proxy: Option<Proxy>,
}

impl Loaded {
    /// The server's host and port, and its proxy's, for messages.
    pub fn server(&self) -> String {
        let proxy = self.proxy.as_ref().map(|proxy| format!(" through the proxy {proxy}"));
        printable(authority(&self.config)) + &proxy.unwrap_or_default()
    }
}

pub async fn load(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Loaded, Error> {
    let files = kubeconfig.map_or_else(default_files, |path| vec![path.to_owned()]);
    if files.is_empty() {
        let config = Config::incluster().ok().filter(|_| context.is_none());
        return Ok(Loaded {
            config: config.ok_or(Error::NoKubeconfig)?,
            context: None,
            proxy: None,
        });
    }
    let mut merged = Kubeconfig::default();
    for path in &files {
        for document in read(path)? {
            merged = merged.merge(document).map_err(unusable)?;
        }
    }
    let names = list(merged.contexts.iter().map(|context| &context.name));
    let choice = match names.is_empty() {
        true => "It defines no context".to_owned(),
        false => format!("Pass --context with one of: {names}"),
    };
    let context = context.map(str::to_owned).or_else(|| merged.current_context.clone());
    let proxy_url = take_proxy_url(&mut merged, context.as_deref());
    let options = KubeConfigOptions { context: context.clone(), ..Default::default() };
    let config = Config::from_custom_kubeconfig(merged, &options).await;
    let mut config = config.map_err(|error| match error {
        KubeconfigError::CurrentContextNotSet => unusable(format!("no current context. {choice}")),
        KubeconfigError::LoadContext(name) => unusable(format!("no context `{name}`. {choice}")),
        other => unusable(other),
    })?;

    // kube would ignore the CA, and send the credential to a server that it has not verified.
    if config.accept_invalid_certs && config.root_cert.is_some() {
        return Err(unusable("the cluster has both a CA and `insecure-skip-tls-verify`; keep one"));
    }

    let scheme = config.cluster_url.scheme_str().unwrap_or_default();
    let server = (format!("{scheme}://{}", authority(&config)).parse::<Endpoint>().ok())
        .filter(|server| matches!(server.scheme, Some(Scheme::Http | Scheme::Https)))
        .ok_or_else(|| unusable("the cluster's `server` is not an https:// or http:// URL"))?;
    // As with kubectl, no credential crosses a network in the clear.
    if server.scheme == Some(Scheme::Http) && !no_proxy::is_loopback(&server.host) {
        config.auth_info = AuthInfo::default();
    }
    let exec = config.auth_info.exec.as_mut();
    if let Some(cluster_info) = exec.and_then(|exec| exec.cluster.as_mut()) {
        cluster_info.proxy_url.clone_from(&proxy_url);
    }
    let proxy = match proxy_url {
        Some(url) => parse_proxy(&url, "the cluster's `proxy-url`")?,
        None => proxy_from_environment(&server)?,
    };
    Ok(Loaded { config, context, proxy })
}

/// As with kubectl, a file in `KUBECONFIG` that does not exist is passed over.
fn default_files() -> Vec<PathBuf> {
    let mut files: Vec<_> = match env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => env::split_paths(&paths).collect(),
        None => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    files.retain(|file| file.exists());
    files
}

/// The parsers' own messages are left out, as they quote the file, which holds credentials.
fn read(path: &Path) -> Result<Vec<Kubeconfig>, Error> {
    let text = file::decode(&file::read(path, MAX_FILE_BYTES).map_err(unusable)?);
    let malformed = |place: &str| unusable(format!("{} is malformed{place}", path.display()));
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
    };
    let documents: Vec<Map<String, Value>> =
        serde_saphyr::from_str_multiple_with_options(&text, options).map_err(|error| {
            let line = error.location().map(|at| format!(" at line {}", at.line()));
            malformed(&line.unwrap_or_default())
        })?;
    let convert = |mut document| {
        normalize(&mut document, path.parent().unwrap_or(path));
        serde_json::from_value(Value::Object(document))
            .map_err(|_| malformed(": a key is missing, or has a value of the wrong type"))
    };
    documents.into_iter().map(convert).collect()
}

/// Works on a whole kubeconfig, and on each cluster, user and context in it.
fn normalize(object: &mut Map<String, Value>, folder: &Path) {
    // To Go, an empty value is the same as none.
    object.retain(|_, value| !value.is_null() && value != "");
    for (key, value) in object {
        match (key.as_str(), value) {
            ("clusters" | "users" | "contexts", Value::Array(items)) => {
                for item in items.iter_mut().filter_map(Value::as_object_mut) {
                    normalize(item, folder);
                    item.entry("name").or_insert("".into());
                }
            }
            ("cluster" | "user" | "exec", Value::Object(inner)) => normalize(inner, folder),
            ("context", Value::Object(context)) => {
                normalize(context, folder);
                context.entry("cluster").or_insert("".into());
            }
            (key, value @ Value::String(_)) => {
                let normal = normalize_text(key, value.as_str().unwrap_or_default(), folder);
                normal.into_iter().for_each(|normal| *value = normal);
            }
            _ => {}
        }
    }
}

/// `None` leaves the value as it is.
fn normalize_text(key: &str, text: &str, folder: &Path) -> Option<Value> {
    let beside_the_file = || folder.join(text).to_string_lossy().into();
    Some(match key {
        "certificate-authority" | "client-certificate" | "client-key" | "tokenFile" => {
            beside_the_file()
        }
        // A bare name is looked up in PATH.
        "command" if text.contains('/') => beside_the_file(),
        "certificate-authority-data" | "client-certificate-data" | "client-key-data" => {
            text.split_whitespace().collect::<String>().into()
        }
        "server" if !text.contains("://") => format!("http://{text}").into(),
        // Go reads YAML 1.1, which has more words for true and false.
        "insecure-skip-tls-verify" | "disable-compression" | "provideClusterInfo" => {
            serde_saphyr::from_str::<bool>(text).ok()?.into()
        }
        _ => return None,
    })
}

/// Returns the `proxy-url` of the context's cluster, and leaves a placeholder. kube would refuse
/// some URLs that Go takes, and without one it would read the variables by rules of its own.
fn take_proxy_url(kubeconfig: &mut Kubeconfig, context: Option<&str>) -> Option<String> {
    let context = kubeconfig.contexts.iter().find(|named| Some(&*named.name) == context)?;
    let name = &context.context.as_ref()?.cluster;
    let cluster = kubeconfig.clusters.iter_mut().find(|named| named.name == *name)?;
    cluster.cluster.as_mut()?.proxy_url.replace("http://unused.invalid".to_owned())
}

fn proxy_from_environment(server: &Endpoint) -> Result<Option<Proxy>, Error> {
    let first_set = |names: [&'static str; 2]| {
        let set = |name| Some((name, env::var(name).ok().filter(|value| !value.is_empty())?));
        names.into_iter().find_map(set)
    };
    let (_, exempt) = first_set(["NO_PROXY", "no_proxy"]).unwrap_or_default();
    let is_direct = no_proxy::is_loopback(&server.host)
        || exempt.split(',').any(|entry| no_proxy::exempts(entry, &server.host, server.port()));
    let variable = first_set(match server.scheme {
        Some(Scheme::Http) => ["HTTP_PROXY", "http_proxy"],
        _ => ["HTTPS_PROXY", "https_proxy"],
    });
    variable.filter(|_| !is_direct).map_or(Ok(None), |(name, url)| parse_proxy(&url, name))
}

/// An error never shows the URL, which may hold a password.
fn parse_proxy(url: &str, source: &str) -> Result<Option<Proxy>, Error> {
    match url.parse() {
        Ok(ProxyChoice(Via::Proxy(proxy))) => Ok(Some(proxy)),
        Ok(ProxyChoice(Via::Direct)) => Ok(None),
        _ => Err(Error::Failed(format!(
            "{source} is not the URL of an http, https or socks5 proxy. Percent-encode special \
             characters in its password"
        ))),
    }
}

/// Without a user or password.
fn authority(config: &Config) -> &str {
    let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
    authority.rsplit('@').next().unwrap_or_default()
}

fn unusable(cause: impl ToString) -> Error {
    Error::Kubeconfig(printable(&cause.to_string()))
}

const MAX_FILE_BYTES: u64 = 64 << 20;
