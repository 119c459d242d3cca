//! Each kind of value that is written as text: what is expected, its parser and its schema.

use std::{
    borrow::Cow,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use jiff::civil::Date;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};

use super::{
    address::{self, Pin, ServiceIp, ServiceName},
    clients::ClientChoice,
    cloud::{self, Partition, Preset, Provider},
    duration,
    endpoint::{self, Endpoint, ProxyChoice},
    error::{Invalid, quote},
    patterns,
    shapes::{number, text},
};
use crate::model::{Code, Level, is_printable, printable};

/// A row that has a type in brackets also declares a wrapper for that type.
macro_rules! texts {
    ($($name:ident $(($inner:ty))? = $reader:expr, $schema:expr;)+) => {$(
        $(
            pub(super) struct $name(pub $inner);

            impl From<$name> for $inner {
                fn from(value: $name) -> Self {
                    value.0
                }
            }

            impl From<$name> for Option<$inner> {
                fn from(value: $name) -> Self {
                    Some(value.0)
                }
            }
        )?

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $reader.read(deserializer)$(.map(|value: $inner| Self(value)))?
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )+};
}

texts! {
    ClientChoice = text("`all`, `none` or a profile such as go-1.27", str::parse), patterns::words(&ClientChoice::words());
    Endpoint = text(endpoint::ENDPOINT, str::parse), patterns::endpoint();
    Partition = text("a partition such as aws-cn", str::parse), patterns::words(Partition::WORDS);
    Pin = text(address::PIN, str::parse), patterns::pin();
    Preset = text("a preset such as aws-sts", str::parse), patterns::words(Preset::WORDS);
    Provider = text("a provider such as aws", str::parse), patterns::words(Provider::WORDS);
    ProxyChoice = text(endpoint::PROXY, str::parse), patterns::proxy();
    ServiceIp = text(address::SERVICE_IP, str::parse), patterns::service_ip();
    ServiceName = text(address::SERVICE_NAME, str::parse), patterns::service_name();

    Address(IpAddr) = text(address::ADDRESS, address::parse_address), patterns::address();
    ApiServer(Endpoint) = text(API_SERVER_FORM, parse_api_server), patterns::api_server();
    CodeName(Code) = text(CODE_FORM, parse_code), patterns::codes();
    Day(Date) = text(DAY_FORM, parse_day), patterns::day();
    Domain(Option<String>) = text(address::DOMAIN, address::parse_domain), patterns::name();
    Expect(bool) = text("reachable or blocked", parse_expect), patterns::words(EXPECTATIONS);
    FilePath(PathBuf) = text(PATH_FORM, parse_path), patterns::path();
    Grace(Duration) = number(duration::EXPECTED, duration::parse_duration), patterns::duration(duration::ANY);
    Interval(Duration) = number(duration::EXPECTED, duration::parse_interval), patterns::duration(duration::INTERVAL);
    LabelKey(String) = text(LABEL_KEY_FORM, parse_label_key), patterns::label_key();
    LevelName(Option<Level>) = text("ignore, warning or failure", parse_level), patterns::words(LEVELS);
    Name(String) = text(address::NAME, address::parse_name), patterns::name();
    PoolName(String) = text(TARGET_NAME_FORM, parse_target_name), patterns::target_name();
    Reason(String) = text(REASON_FORM, parse_reason), patterns::reason();
    Region(String) = text(cloud::REGION, cloud::parse_region), patterns::region();
    Server(SocketAddr) = text(address::SERVER, address::parse_server), patterns::server();
    Status(u16) = number(STATUS_FORM, parse_status), patterns::status();
    TargetName(String) = text(TARGET_NAME_FORM, parse_target_name), patterns::target_name();
    Timeout(Duration) = number(duration::EXPECTED, duration::parse_timeout), patterns::duration(duration::TIMEOUT);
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

fn parse_day(text: &str) -> Result<Date, Invalid> {
    // jiff would also take a time of day, and drop it.
    let day = text.parse().ok().filter(|_| text.len() == "2027-03-01".len());
    day.ok_or_else(|| Invalid::expected(DAY_FORM, text))
}

/// Whether the target must be blocked.
fn parse_expect(text: &str) -> Result<bool, Invalid> {
    match text.to_ascii_lowercase().as_str() {
        "reachable" => Ok(false),
        "blocked" => Ok(true),
        _ => Err(Invalid::unknown("expectation", text, EXPECTATIONS)),
    }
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

fn parse_reason(text: &str) -> Result<String, Invalid> {
    match (1..=250).contains(&text.chars().count()) {
        true => Ok(printable(&text.replace('\n', " "))),
        false => Err(Invalid::expected(REASON_FORM, text)),
    }
}

fn parse_status(text: &str) -> Result<u16, Invalid> {
    let status = text.parse().ok().filter(|status| (200..=599).contains(status));
    status.ok_or_else(|| Invalid::expected(STATUS_FORM, text))
}

fn parse_target_name(text: &str) -> Result<String, Invalid> {
    // The longest name that a target can get by default is a whole DNS name and a port.
    match (1..=260).contains(&text.len()) && text.chars().all(is_printable) {
        true => Ok(text.to_owned()),
        false => Err(Invalid::expected(TARGET_NAME_FORM, text)),
    }
}

const EXPECTATIONS: &[&str] = &["reachable", "blocked"];
const LEVELS: &[&str] = &["ignore", "warning", "failure"];
const API_SERVER_FORM: &str = "host:port, or an https:// URL without a path";
const CODE_FORM: &str = "a code that `nodeprobe explain` lists";
const DAY_FORM: &str = "a date as YYYY-MM-DD, such as 2027-03-01";
const REASON_FORM: &str = "1 to 250 characters, in quotes if they are a number";
const LABEL_KEY_FORM: &str = "the key of a label, such as topology.kubernetes.io/zone";
const PATH_FORM: &str = "a path";
const STATUS_FORM: &str = "an HTTP status from 200 to 599";
const TARGET_NAME_FORM: &str = "a name of 1 to 260 printable bytes, in quotes if it is a number";
