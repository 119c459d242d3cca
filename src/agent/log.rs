//! The agent's log: quiet but for the start and each change.

use std::{io, sync::Arc, time::Duration};

use tracing::Level as Severity;
use tracing_subscriber::{
    Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use super::stderr::LogQueue;
use crate::{
    check::Change,
    model::{Level, Plan},
    report::wording,
};

/// When dropped, gives the last lines a moment to be written.
pub struct Log(Arc<LogQueue>);

impl Drop for Log {
    fn drop(&mut self) {
        self.0.drain(Duration::from_secs(1));
    }
}

/// Sends this crate's events to stderr. Its dependencies log every failed retry, so theirs are dropped.
pub fn start(as_json: bool) -> io::Result<Log> {
    let queue = LogQueue::open(io::stderr(), |lines| {
        tracing::warn!(lines, "log lines were dropped, because stderr was not being read");
    })?;
    let layer =
        fmt::layer().with_writer(Arc::clone(&queue)).with_target(false).log_internal_errors(false);
    let layer = if as_json { layer.json().flatten_event(true).boxed() } else { layer.boxed() };
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Severity::INFO);
    // Only a second call can fail, and then the first stands.
    let _ = tracing_subscriber::registry().with(layer).with(ours).try_init();
    Ok(Log(queue))
}

/// A new finding is logged whole, because an autoscaled node may be gone before anyone looks.
pub(super) fn change(change: &Change, plan: &Plan) {
    let (Change::Raised(finding) | Change::Cleared(finding)) = change;
    let finding = wording::finding(finding, plan);
    let (code, target) = (finding.code.as_str(), finding.target.as_deref());
    let (summary, fix) = (finding.summary.as_str(), finding.fix.to_string());
    let evidence = finding.evidence.join(" | ");
    match (change, finding.level) {
        (Change::Cleared(_), _) => tracing::info!(code, target, "finding cleared"),
        (_, Level::Warning) => {
            tracing::warn!(code, target, summary, evidence, fix, "warning confirmed")
        }
        (_, Level::Failure) => {
            tracing::error!(code, target, summary, evidence, fix, "failure confirmed")
        }
    }
}

pub(super) fn blindness(has_begun: bool) {
    match has_begun {
        true => tracing::warn!(
            "checks are being skipped: the agent is out of descriptors or memory, or was paused"
        ),
        false => tracing::info!("checks are complete again"),
    }
}
