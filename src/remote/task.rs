//! Describes the check that `sweep` and `pod` run.

use std::time::Duration;

use super::CheckArgs;
use crate::config::Config;

/// What to run, wherever that is.
pub struct Task {
    pub args: CheckArgs,
    /// As the arguments and their files give it.
    pub config: Config,
    /// `None` stands for the image of this release.
    pub image: Option<String>,
    /// How long a container may take to start, its image's pull included.
    pub start_timeout: Duration,
    /// `check`'s `--wait`.
    pub wait: Duration,
}

impl Task {
    /// Well beyond what `check` needs when every step of every target times out.
    pub(super) fn run_timeout(&self) -> Duration {
        let waves = 1 + u32::try_from(self.config.targets.len() / 25).unwrap_or(0);
        self.wait + Duration::from_secs(60) + self.config.timeout * 12 * waves
    }
}
