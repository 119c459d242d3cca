//! Grades findings and checks.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Warning,
    Failure,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Failure => "failure",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Ok,
    Warning,
    Failure,
    /// It did not pass, but no workload would notice, or an override accepts it.
    Ignored,
    /// Something else kept it from running.
    #[serde(other)]
    Skipped,
}

impl From<Level> for CheckStatus {
    fn from(level: Level) -> Self {
        match level {
            Level::Warning => Self::Warning,
            Level::Failure => Self::Failure,
        }
    }
}
