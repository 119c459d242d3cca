//! YAML text to a tree in which every value knows its line.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Spanned, UserMessageFormatter};

use super::error::{Error, Invalid, quote};

pub(super) struct Node {
    pub line: u64,
    pub value: Value,
}

pub(super) enum Value {
    Null,
    Boolean(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    /// Each value has the line of its key.
    Map(Vec<(String, Node)>),
}

/// Parses the one document, if there is any, with aliases and merge keys expanded.
pub(super) fn parse(text: &str) -> Result<Option<Node>, Error> {
    let mut options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        reject_unsupported_tags: true,
    };
    let budget = options.budget.get_or_insert_default();
    budget.max_depth = MAX_DEPTH;
    budget.max_nodes = MAX_NODES;
    budget.max_aliases = MAX_ALIASES;
    budget.max_total_scalar_bytes = MAX_EXPANDED_BYTES;
    // One anchor that every target merges is an ordinary file, and the other limits bound it.
    budget.enforce_alias_anchor_ratio = false;
    options.alias_limits.max_total_replayed_events = MAX_NODES;

    let documents: Vec<Node> = serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| syntax_error(&error, text))?;
    let mut documents = documents.into_iter().filter(|node| !matches!(node.value, Value::Null));
    let first = documents.next();
    match documents.next() {
        None => Ok(first),
        Some(second) => {
            let problem = "expected one YAML document, found a second; remove the `---` above it";
            Err(Error::at(second.line, "", Invalid::new(problem)))
        }
    }
}

fn syntax_error(error: &serde_saphyr::Error, text: &str) -> Error {
    let line = error.location().map_or(1, |location| location.line());
    let message = error.render_with_formatter(&UserMessageFormatter);
    let message = message.split(" at line ").next().unwrap_or_default();
    // The parser puts whatever it repeats from the file between backticks.
    let message =
        match message.split_once('`').map(|(before, rest)| (before, rest.rsplit_once('`'))) {
            Some(("unexpected character: ", _)) => message.to_owned(),
            Some((before, Some((echo, after)))) => format!("{before}{}{after}", quote(echo)),
            Some((before, None)) => before.to_owned(),
            None => message.to_owned(),
        };
    let source = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
    let advice = match error {
        _ if exceeds_limit(error) => format!(
            "; the limits are {MAX_ALIASES} aliases, {MAX_DEPTH} levels, and {MAX_NODES} keys and \
             values with aliases expanded"
        ),
        _ if text.contains('\u{a0}') => {
            "; replace the file's no-break spaces with plain ones".to_owned()
        }
        _ if source.contains("]:") || source.contains("*:") => {
            "; put quotes around a value that starts with `[` or `*`".to_owned()
        }
        _ => String::new(),
    };
    Error::at(line, "", Invalid::new(format!("invalid YAML: {message}{advice}")))
}

fn exceeds_limit(error: &serde_saphyr::Error) -> bool {
    use serde_saphyr::Error::{AliasError, AliasReplayLimitExceeded, Budget};
    match error {
        AliasError { error, .. } => exceeds_limit(error),
        error => matches!(error, Budget { .. } | AliasReplayLimitExceeded { .. }),
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Value>::deserialize(deserializer)?;
        Ok(Self { line: spanned.referenced.line(), value: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value, a list or keys")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Boolean(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Value>()? {
            entries.push((key.value, Node { line: key.referenced.line(), value }));
        }
        Ok(Value::Map(entries))
    }
}

const MAX_DEPTH: usize = 16;
const MAX_ALIASES: usize = 2_000;
/// Keys and values, with aliases expanded: room for the most targets with every key set.
const MAX_NODES: usize = 30_000;
const MAX_EXPANDED_BYTES: usize = 1024 * 1024;
