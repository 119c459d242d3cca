//! The format of each kind of value in the config file.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

#[cfg(test)]
use serde_json::Value as Json;

#[cfg(test)]
use super::schema;
use super::{
    Endpoint, Error, Invalid, Partition, Pin, Preset, Provider, ProxyChoice, ServiceIp,
    ServiceName, TargetConfig, address, cloud, duration, endpoint,
    error::quote,
    format::{Field, Format, List, Numeric, OneOrMore, Text},
    keys::{MAX_SERVERS, OVERRIDE, TARGET},
    yaml::Value,
};
use crate::model::{Code, Level, Override, printable};

/// Declares [`Text`] formats: what is expected, the parser, and the schema.
macro_rules! texts {
    ($($name:ident: $type:ty = $expected:expr, $parse:expr, $schema:expr;)+) => {
        $(pub(super) const $name: Text<$type> = Text {
            expected: $expected,
            parse: $parse,
            #[cfg(test)]
            schema: || $schema,
        };)+
    };
}

texts! {
    ADDRESS: IpAddr = address::ADDRESS, address::parse_address, schema::address();
    API_SERVER: Endpoint = API_SERVER_FORM, parse_api_server, schema::api_server();
    CODE: Code = CODE_FORM, parse_code, schema::codes();
    DOMAIN: Option<String> = address::DOMAIN, address::parse_domain, schema::domain();
    ENDPOINT: Endpoint = endpoint::ENDPOINT, str::parse, schema::endpoint();
    LABEL_KEY: String = LABEL_KEY_FORM, parse_label_key, schema::label_key();
    LEVEL: Option<Level> = "ignore, warning or failure", parse_level, schema::words(LEVELS);
    NAME: String = address::NAME, address::parse_name, schema::name();
    PARTITION: Partition = "a partition such as aws-cn", str::parse, schema::words(Partition::WORDS);
    PATH: PathBuf = PATH_FORM, parse_path, schema::path();
    PIN: Pin = address::PIN, str::parse, schema::pin();
    PRESET: Preset = "a preset such as aws-sts", str::parse, schema::words(Preset::WORDS);
    PROVIDER: Provider = "a provider such as aws", str::parse, schema::words(Provider::WORDS);
    PROXY: ProxyChoice = endpoint::PROXY, str::parse, schema::proxy();
    REGION: String = cloud::REGION, cloud::parse_region, schema::region();
    SERVER: SocketAddr = address::SERVER, address::parse_server, schema::server();
    SERVICE_NAME: ServiceName = address::SERVICE_NAME, str::parse, schema::service_name();
    TARGET_NAME: String = TARGET_NAME_FORM, parse_target_name, schema::target_name();

    SERVICE_IP: ServiceIp = address::SERVICE_IP, str::parse, schema::service_ip();
    STATUS_TEXT: u16 = STATUS_FORM, parse_status, schema::status();
    DURATION_TEXT: Duration = duration::EXPECTED, duration::parse_duration, schema::duration(duration::ANY);
    INTERVAL_TEXT: Duration = duration::EXPECTED, duration::parse_interval, schema::duration(duration::INTERVAL);
    TIMEOUT_TEXT: Duration = duration::EXPECTED, duration::parse_timeout, schema::duration(duration::TIMEOUT);
}

pub(super) const DURATION: Numeric<Duration> = Numeric(DURATION_TEXT);
pub(super) const INTERVAL: Numeric<Duration> = Numeric(INTERVAL_TEXT);
pub(super) const TIMEOUT: Numeric<Duration> = Numeric(TIMEOUT_TEXT);
pub(super) const STATUS: Numeric<u16> = Numeric(STATUS_TEXT);

/// An endpoint alone, or keys.
pub(super) struct TargetFormat;

impl Format for TargetFormat {
    type Value = TargetConfig;

    fn read(&self, field: &Field<'_>) -> Result<TargetConfig, Error> {
        if !matches!(field.value(), Value::Map(_)) {
            return ENDPOINT.read(field).map(TargetConfig::from);
        }
        let keys = TARGET.read(field)?;
        let endpoint = keys.endpoint.ok_or_else(|| missing(field, "endpoint"))?;
        Ok(TargetConfig {
            name: keys.name.unwrap_or_else(|| endpoint.to_string()),
            ca_file: keys.ca_file,
            proxy: keys.proxy,
            expected_status: keys.expected_status,
            ..endpoint.into()
        })
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        schema::target(ENDPOINT.schema(), TARGET.schema())
    }
}

pub(super) struct OverrideFormat;

impl Format for OverrideFormat {
    type Value = Override;

    fn read(&self, field: &Field<'_>) -> Result<Override, Error> {
        let keys = OVERRIDE.read(field)?;
        Ok(Override {
            code: keys.code.ok_or_else(|| missing(field, "code"))?,
            target: keys.target,
            level: keys.level.ok_or_else(|| missing(field, "level"))?,
        })
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        schema::requiring(OVERRIDE.schema(), &["code", "level"])
    }
}

pub(super) struct ServiceIpFormat;

impl Format for ServiceIpFormat {
    type Value = ServiceIp;

    fn read(&self, field: &Field<'_>) -> Result<ServiceIp, Error> {
        let items = OneOrMore(List(SERVICE_IP, MAX_SERVERS)).read(field)?;
        ServiceIp::join(&items).map_err(|problem| field.error(problem))
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        schema::any_of([SERVICE_IP.schema(), List(SERVER, MAX_SERVERS).schema()])
    }
}

pub(super) struct PresetEndpoints;

impl Format for PresetEndpoints {
    type Value = BTreeMap<Preset, Endpoint>;

    fn read(&self, field: &Field<'_>) -> Result<Self::Value, Error> {
        let entries = field.entries().ok_or_else(|| field.mismatch("`preset: host` pairs"))?;
        let mut endpoints = BTreeMap::new();
        for (name, child) in entries {
            let preset = name.parse().map_err(|problem| field.key_error(&child, problem))?;
            if !matches!(child.value(), Value::Null) {
                endpoints.insert(preset, ENDPOINT.read(&child)?);
            }
        }
        Ok(endpoints)
    }

    #[cfg(test)]
    fn schema(&self) -> Json {
        schema::map(PRESET.schema(), ENDPOINT.schema())
    }
}

fn missing(field: &Field<'_>, key: &str) -> Error {
    field.error(Invalid::new(format!("expected the key `{key}`")))
}

fn parse_api_server(text: &str) -> Result<Endpoint, Invalid> {
    let endpoint: Endpoint = text.parse()?;
    match endpoint.is_tls() && endpoint.path_and_query == "/" {
        true => Ok(endpoint),
        false => Err(Invalid::expected(API_SERVER_FORM, text)),
    }
}

fn parse_code(text: &str) -> Result<Code, Invalid> {
    Code::from_name(text).ok_or_else(|| {
        let guess = Code::closest_to(&printable(text).to_ascii_lowercase())
            .map(|code| format!(" (did you mean `{code}`?)"))
            .unwrap_or_default();
        Invalid::new(format!("unknown code {}{guess}; expected {CODE_FORM}", quote(text)))
    })
}

fn parse_level(text: &str) -> Result<Option<Level>, Invalid> {
    match text.to_ascii_lowercase().as_str() {
        "ignore" => Ok(None),
        "warning" => Ok(Some(Level::Warning)),
        "failure" => Ok(Some(Level::Failure)),
        _ => Err(Invalid::unknown("level", text, LEVELS)),
    }
}

fn parse_label_key(text: &str) -> Result<String, Invalid> {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
    let is_edge = |character: char| character.is_ascii_alphanumeric();
    let valid = prefix.is_none_or(|it| it.len() <= 253 && it.split('.').all(address::is_label))
        && name.len() <= 63
        && name.starts_with(is_edge)
        && name.ends_with(is_edge)
        && name.chars().all(|character| is_edge(character) || "-_.".contains(character));
    if valid { Ok(text.to_owned()) } else { Err(Invalid::expected(LABEL_KEY_FORM, text)) }
}

fn parse_path(text: &str) -> Result<PathBuf, Invalid> {
    if text.contains('\n') {
        return Err(Invalid::new(format!("expected {PATH_FORM}, found several lines of text")));
    }
    if text.is_empty() { Err(Invalid::expected(PATH_FORM, text)) } else { Ok(text.into()) }
}

fn parse_status(text: &str) -> Result<u16, Invalid> {
    let status = text.parse().ok().filter(|status| (200..=599).contains(status));
    status.ok_or_else(|| Invalid::expected(STATUS_FORM, text))
}

fn parse_target_name(text: &str) -> Result<String, Invalid> {
    // The longest name that a target can get by default is a whole DNS name and a port.
    match (1..=260).contains(&text.len()) && printable(text) == text {
        true => Ok(text.to_owned()),
        false => Err(Invalid::expected(TARGET_NAME_FORM, text)),
    }
}

const LEVELS: &[&str] = &["ignore", "warning", "failure"];
const API_SERVER_FORM: &str = "host:port, or an https:// URL without a path";
const CODE_FORM: &str = "a code that `nodeprobe explain` lists";
const LABEL_KEY_FORM: &str = "the key of a label, such as topology.kubernetes.io/zone";
const PATH_FORM: &str = "a path";
const STATUS_FORM: &str = "an HTTP status from 200 to 599";
const TARGET_NAME_FORM: &str = "a name of 1 to 260 printable bytes, in quotes if it is a number";
