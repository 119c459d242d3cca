//! Runs `check` somewhere else: on every node for `sweep`, or in a workload's pod for `pod`.
//!
//! The operator's command reads the API and starts a container with an [`Order`] and a
//! [`Briefing`]. The container, which has no token, runs [`inside`]. It writes its
//! report to its log, and a digest to its termination message in case the log cannot be read.

mod anchor;
pub mod attach;
mod briefing;
mod container;
mod digest;
mod image;
pub mod inside;
mod order;
pub mod pod;
pub mod sweep;

use std::time::Duration;

pub use anchor::Anchors;
pub use briefing::Briefing;
pub use container::{MISMATCH, SUBCOMMAND};
pub use order::Order;

use crate::{cluster::operator, config::Config};

/// What to run, wherever that is.
pub struct Errand {
    pub order: Order,
    /// As the order's arguments and files give it.
    pub config: Config,
    /// `None` stands for the image of this release.
    pub image: Option<String>,
    /// How long a container may take to start, its image's pull included.
    pub start_timeout: Duration,
    /// `check`'s `--wait`.
    pub wait: Duration,
}

impl Errand {
    /// Well beyond what `check` needs when every step of every target times out.
    fn run_timeout(&self) -> Duration {
        let waves = 1 + u32::try_from(self.config.targets.len() / 25).unwrap_or(0);
        self.wait + Duration::from_secs(60) + self.config.timeout * 12 * waves
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] operator::Error),
    #[error("the image `{image}` cannot be pulled: {cause}. {advice}")]
    Unpullable { image: String, cause: String, advice: &'static str },
    #[error("{cause}. {advice}")]
    Advised { cause: String, advice: &'static str },
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Adds what to do about a missing permission, or about admission's refusal.
    fn advising(on_refusal: &'static str) -> impl Fn(operator::Error) -> Self {
        move |error| {
            let advice = match &error {
                operator::Error::Refused(_) => on_refusal,
                operator::Error::Forbidden(_) => ON_FORBIDDEN,
                _ => return error.into(),
            };
            Self::Advised { cause: error.to_string().trim_end_matches('.').to_owned(), advice }
        }
    }
}

const ON_FORBIDDEN: &str = "Ask the cluster's administrator for it; the manual's docs/sweep.md has a role with all that is needed";
/// The time between looks at the containers.
const POLL: Duration = Duration::from_millis(500);
