//! Reports from JSON: an agent's answer, or files as people and their shells save them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer,
    de::{self, value::MapAccessDeserializer, value::SeqAccessDeserializer},
};

use super::{FleetReport, member::Member};
use crate::{
    config::file,
    model::{Check, Code, Details, Finding, Network, NodeInfo, Report, Status, printable},
};

/// Ten times what 5,000 nodes need.
pub const MAX_FILE_BYTES: usize = 512 << 20;

/// Joins saved reports into one fleet.
#[derive(Default)]
pub struct Reader {
    members: Vec<Member>,
    reports: Vec<Report>,
    notes: BTreeSet<String>,
    time: Option<Timestamp>,
}

impl Reader {
    /// Takes fleet reports and nodes' reports: one, an array, or one after another.
    pub fn add(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Error::TooLarge);
        }
        // Files joined with `cat` may have a byte order mark before each report.
        let text = file::decode(bytes).replace("\u{feff}", "");
        let mut empty = true;
        for documents in serde_json::Deserializer::from_str(&text).into_iter() {
            let Documents(documents) = documents?;
            for document in documents {
                empty = false;
                self.add_document(document)?;
            }
        }
        if empty { Err(Error::Empty) } else { Ok(()) }
    }

    /// Of several reports from one agent, the latest counts.
    pub fn finish(mut self) -> FleetReport {
        let reports = latest_of_each(self.reports);
        // The median, so that one clock that runs ahead cannot make the other reports stale.
        let is_skewed =
            |report: &Report| report.findings.iter().any(|found| found.is(Code::ClockSkew));
        let mut times: Vec<_> = reports
            .values()
            .filter(|report| !is_skewed(report))
            .map(|report| report.time)
            .collect();
        times.sort_unstable();
        let usual_time = times.get(times.len() / 2).copied();
        for ((name, _), report) in reports {
            let now = usual_time.filter(|_| !is_skewed(&report));
            self.members.push(Member::from_report(name, report, now));
        }
        let mut members: Vec<_> = self.members.into_iter().map(Member::tamed).collect();
        members.sort_by(|left, right| {
            left.identity().cmp(&right.identity()).then(right.time.cmp(&left.time))
        });
        members.dedup_by(|later, kept| later.identity() == kept.identity());
        FleetReport::new(self.time.unwrap_or_default(), members, self.notes.into_iter().collect())
    }

    fn add_document(&mut self, document: Document) -> Result<(), Error> {
        self.time = self.time.max(document.time);
        if document.kind.as_deref() != Some(FleetReport::KIND) {
            self.reports.push(document.into_report()?);
            return Ok(());
        }
        document.require_version(FleetReport::SCHEMA_VERSION)?;
        self.members.extend(document.nodes.ok_or(Error::Lacks("nodes"))?);
        self.notes.extend(document.notes.iter().take(MAX_NOTES).map(|note| printable(note)));
        Ok(())
    }
}

/// By node, and whether it is on the host network. Reports that name no node are numbered.
fn latest_of_each(reports: Vec<Report>) -> BTreeMap<(String, bool), Report> {
    let mut latest = BTreeMap::<_, Report>::new();
    for (index, report) in reports.into_iter().enumerate() {
        let name = report.node.name.clone().unwrap_or_else(|| format!("report-{}", index + 1));
        let key = (name, report.node.network == Some(Network::Host));
        if latest.get(&key).is_none_or(|known| known.time < report.time) {
            latest.insert(key, report);
        }
    }
    latest
}

/// The answer of one agent.
pub(super) fn report(bytes: &[u8]) -> Result<Report, Error> {
    serde_json::from_slice::<Document>(bytes)?.into_report()
}

/// Why some bytes are no report. Each message follows the name of their source.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("holds no report")]
    Empty,
    #[error("is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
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
struct Document {
    kind: Option<String>,
    schema_version: Option<u32>,
    time: Option<Timestamp>,
    status: Option<Status>,
    interval_seconds: Option<f64>,
    node: NodeInfo,
    checks: Vec<Check>,
    findings: Vec<Finding>,
    unconfirmed: Vec<Finding>,
    notes: Vec<String>,
    nodes: Option<Vec<Member>>,
}

impl Document {
    fn into_report(self) -> Result<Report, Error> {
        match self.kind.as_deref() {
            Some(Report::KIND) => self.require_version(Report::SCHEMA_VERSION)?,
            Some(other) => return Err(Error::OtherKind(printable(other))),
            None => return Err(Error::Lacks("kind")),
        }
        Ok(Report {
            kind: Report::KIND.to_owned(),
            schema_version: Report::SCHEMA_VERSION,
            time: self.time.ok_or(Error::Lacks("time"))?,
            status: self.status.ok_or(Error::Lacks("status"))?,
            interval_seconds: self.interval_seconds,
            node: self.node,
            checks: self.checks,
            findings: self.findings,
            unconfirmed: self.unconfirmed,
            details: Details::default(),
        })
    }

    fn require_version(&self, known: u32) -> Result<(), Error> {
        match self.schema_version.ok_or(Error::Lacks("schemaVersion"))? {
            found if found == known => Ok(()),
            found => Err(Error::OtherVersion { found, known }),
        }
    }
}

/// One document or an array of them. An untagged enum would buffer it and lose the error's place.
struct Documents(Vec<Document>);

impl<'de> Deserialize<'de> for Documents {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DocumentsVisitor).map(Self)
    }
}

struct DocumentsVisitor;

impl<'de> de::Visitor<'de> for DocumentsVisitor {
    type Value = Vec<Document>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a report or an array of reports")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Ok(vec![Document::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }
}

const MAX_NOTES: usize = 16;
