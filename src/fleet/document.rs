//! The JSON of a node's report or a fleet's, read one report at a time.

use std::{fmt, sync::Arc};

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, value::MapAccessDeserializer},
};

use super::{FleetReport, MAX_FILE_BYTES, member::Member};
use crate::model::{Check, ClientResult, Finding, NodeInfo, Report, Status, printable};

/// A report of either kind.
pub enum Document {
    Node(Box<Report>),
    Fleet(Fleet),
}

/// The parts of a fleet's report that the rest follows from.
pub struct Fleet {
    pub time: Option<Timestamp>,
    pub members: Vec<Member>,
    pub notes: Vec<String>,
    pub errors: Vec<String>,
}

/// Hands over each report of a stream or an array as it is read, and stops at the first bad one.
pub fn each(text: &str, mut take: impl FnMut(Document) -> Result<(), Error>) -> Result<(), Error> {
    let mut json = serde_json::Deserializer::from_str(text);
    let mut refusal = None;
    while json.end().is_err() {
        let mut accept = |keys: Keys| {
            refusal = keys.into_document().and_then(&mut take).err();
            refusal.is_none()
        };
        let read = OneOrMany(&mut accept).deserialize(&mut json);
        read.map_err(|error| refusal.take().unwrap_or_else(|| error.into()))?;
    }
    Ok(())
}

/// The answer of one agent, or of one `check`.
pub fn report(bytes: &[u8]) -> Result<Report, Error> {
    serde_json::from_slice::<Keys>(bytes)?.into_report()
}

/// Why some bytes are no report. Each message follows the name of their source.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("holds no report")]
    Empty,
    #[error("is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("brings the number of reports past the limit of {0}")]
    TooMany(usize),
    #[error("is cut short: the JSON ends in the middle of a report")]
    CutShort,
    #[error("is not a nodeprobe report in JSON: {0}")]
    Malformed(String),
    #[error("is not a nodeprobe report: it has no `{0}`")]
    Lacks(&'static str),
    #[error("is not a nodeprobe report: its kind is `{0}`")]
    OtherKind(String),
    #[error("has schemaVersion {found}, and this nodeprobe reads {known}: use a newer one")]
    OtherVersion { found: u32, known: u32 },
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        match error.is_eof() {
            true => Self::CutShort,
            false => Self::Malformed(printable(&error.to_string())),
        }
    }
}

/// The keys of both kinds of report, so that one pass reads either, in any order of keys.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, expecting = "a report")]
struct Keys {
    kind: Option<String>,
    schema_version: Option<u32>,
    time: Option<Timestamp>,
    status: Option<Status>,
    interval_seconds: Option<f64>,
    oldest_result: Option<Timestamp>,
    pending: Vec<String>,
    node: NodeInfo,
    checks: Vec<Check>,
    findings: Vec<Finding>,
    clients: Vec<Client>,
    unconfirmed: Vec<Finding>,
    cleared: Vec<Finding>,
    details: Details,
    notes: Vec<String>,
    errors: Vec<String>,
    nodes: Option<Vec<Member>>,
}

/// An item of `clients`. A fleet's report has totals there, which follow from its nodes.
#[derive(Deserialize)]
#[serde(untagged)]
enum Client {
    OfNode(Arc<ClientResult>),
    Total(de::IgnoredAny),
}

impl Client {
    fn of_node(self) -> Option<Arc<ClientResult>> {
        match self {
            Self::OfNode(result) => Some(result),
            Self::Total(_) => None,
        }
    }
}

/// The details that bear on a verdict.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    ignored: Vec<Finding>,
    incomplete: bool,
}

impl Keys {
    fn into_document(self) -> Result<Document, Error> {
        if self.kind.as_deref() != Some(FleetReport::KIND) {
            return Ok(Document::Node(Box::new(self.into_report()?)));
        }
        self.require_version(FleetReport::SCHEMA_VERSION)?;
        let members = self.nodes.ok_or(Error::Lacks("nodes"))?;
        Ok(Document::Fleet(Fleet {
            time: self.time,
            members,
            notes: self.notes,
            errors: self.errors,
        }))
    }

    fn into_report(self) -> Result<Report, Error> {
        match self.kind.as_deref() {
            Some(Report::KIND) => self.require_version(Report::SCHEMA_VERSION)?,
            Some(other) => return Err(Error::OtherKind(printable(other))),
            None => return Err(Error::Lacks("kind")),
        }
        let Details { ignored, incomplete } = self.details;
        // Every field is spelt out, so that a new one cannot be left unread.
        Ok(Report {
            kind: Report::KIND.to_owned(),
            schema_version: Report::SCHEMA_VERSION,
            time: self.time.ok_or(Error::Lacks("time"))?,
            status: self.status.ok_or(Error::Lacks("status"))?,
            interval_seconds: self.interval_seconds,
            oldest_result: self.oldest_result,
            node: self.node,
            checks: self.checks,
            findings: self.findings,
            clients: self.clients.into_iter().filter_map(Client::of_node).collect(),
            unconfirmed: self.unconfirmed,
            cleared: self.cleared,
            pending: self.pending,
            details: crate::model::Details { ignored, incomplete, ..Default::default() },
            ..Report::new(Timestamp::UNIX_EPOCH, NodeInfo::default(), Vec::new(), Vec::new())
        })
    }

    fn require_version(&self, known: u32) -> Result<(), Error> {
        match self.schema_version.ok_or(Error::Lacks("schemaVersion"))? {
            found if found == known => Ok(()),
            found => Err(Error::OtherVersion { found, known }),
        }
    }
}

/// Reads one report or an array of them, for as long as its function accepts each.
struct OneOrMany<'a>(&'a mut dyn FnMut(Keys) -> bool);

impl OneOrMany<'_> {
    fn offer<E: de::Error>(&mut self, keys: Keys) -> Result<(), E> {
        if self.0(keys) { Ok(()) } else { Err(E::custom("refused")) }
    }
}

impl<'de> DeserializeSeed<'de> for OneOrMany<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for OneOrMany<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a report or an array of reports")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, map: A) -> Result<(), A::Error> {
        self.offer(Keys::deserialize(MapAccessDeserializer::new(map))?)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(keys) = items.next_element()? {
            self.offer(keys)?;
        }
        Ok(())
    }
}
