//! The config and the CA files in force, which follow their files.

use std::{
    error::Error,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use jiff::civil::Date;
use tokio::time::Instant;

use super::file_versions::{FileVersions, News};
use crate::{
    config::{Config, Flags, file},
    discover::{Discovery, today},
    model::printable,
    plan::{Mode, plan},
};

pub struct Settings {
    pub config: Config,
    /// Equal for agents that have the same config in force.
    pub digest: String,
    /// Why the files as they are now are not in force.
    pub problem: Option<String>,
    flags: Flags,
    interval: Option<Duration>,
    file_versions: FileVersions,
    /// `None` if the files cannot be read twice.
    next_look: Option<Instant>,
    /// An override ends with its day, so the warnings are renewed daily.
    warned_on: Option<Date>,
    has_news: bool,
}

impl Settings {
    /// `interval` is the flag's.
    pub fn start(
        flags: &Flags,
        interval: Option<Duration>,
    ) -> Result<(Self, Discovery), Box<dyn Error>> {
        let mut file_versions = FileVersions::default();
        file_versions.add(flags.config.clone());
        let config = flags.load(interval)?;
        file_versions.add(Discovery::ca_files(&config));
        let discovery = Discovery::with_cluster(&config)?;
        let next_look = file_versions.a_pipe().is_none().then(|| Instant::now() + LOOK_EVERY);
        let flags = flags.clone();
        let settings = Self {
            digest: digest(&config),
            config,
            problem: None,
            flags,
            interval,
            file_versions,
            next_look,
            warned_on: None,
            has_news: false,
        };
        Ok((settings, discovery))
    }

    pub fn next_look(&self) -> Option<Instant> {
        self.next_look
    }

    /// Whether a plan would differ from those before the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// Reloads what has changed.
    pub fn look(&mut self, discovery: &mut Discovery) {
        self.has_news |= self.next_look.is_some_and(|due| self.follow_files(due, discovery));
        if self.warned_on.replace(today()) != Some(today()) {
            for setting in self.config.idle_settings(today()) {
                tracing::warn!(setting, "a setting has no effect");
            }
        }
    }

    /// Says whether there was news.
    fn follow_files(&mut self, due: Instant, discovery: &mut Discovery) -> bool {
        let (news, now) = (self.file_versions.news(), Instant::now());
        if news == News::Unsettled {
            self.next_look = Some(now + FileVersions::SETTLING);
            return false;
        }
        // A failure may have been the agent's own, such as a lack of descriptors.
        let is_retry = self.problem.is_some() && now >= due;
        if now >= due {
            self.next_look = Some(now + LOOK_EVERY);
        }
        if news == News::None && !is_retry {
            return false;
        }

        let problem = self.reload(discovery).err().map(|error| printable(&error.to_string()));
        let is_news = news == News::Changed || problem != self.problem;
        match &problem {
            None => tracing::info!("config and CA files reloaded"),
            Some(error) if problem != self.problem => {
                tracing::error!(error, "config not reloaded; the last good one stays in force");
            }
            Some(_) => {}
        }
        self.problem = problem;
        is_news
    }

    fn reload(&mut self, discovery: &mut Discovery) -> Result<(), Box<dyn Error>> {
        self.file_versions = FileVersions::default();
        let outcome = self.load(discovery).and_then(|new| {
            read_ca_files(&new, &mut self.file_versions, discovery)?;
            Ok(new)
        });
        match outcome {
            Ok(new) => {
                if discovery.api().is_some() && !new.reaches_the_api_like(&self.config) {
                    tracing::warn!("the API is used as before until the agent is restarted");
                }
                (self.digest, self.config, self.warned_on) = (digest(&new), new, None);
                Ok(())
            }
            Err(error) => {
                // A CA may be rotated while the config is broken. The first error is the one to tell.
                let _ = read_ca_files(&self.config, &mut self.file_versions, discovery);
                Err(error)
            }
        }
    }

    fn load(&mut self, discovery: &mut Discovery) -> Result<Config, Box<dyn Error>> {
        self.file_versions.add(self.flags.config.clone());
        refuse_pipes(&self.file_versions)?;
        let config = self.flags.load(self.interval)?;
        if config.is_from_empty_file && !self.config.is_from_empty_file {
            return Err(
                "the file is empty, as in a half-done write; for the defaults, write `{}`".into()
            );
        }
        match plan(&config, &discovery.environment(), Mode::Agent).is_pointless() {
            true => Err("it would leave nothing to check".into()),
            false => Ok(config),
        }
    }
}

/// The digest is served to anyone, so it is made from the `Debug` form, which holds no secret.
fn digest(config: &Config) -> String {
    let mut common = config.clone();
    common.node.name = None;
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(format!("{common:?}"));
    format!("{:08x}", hash as u32)
}

fn read_ca_files(
    config: &Config,
    file_versions: &mut FileVersions,
    discovery: &mut Discovery,
) -> Result<(), Box<dyn Error>> {
    file_versions.add(Discovery::ca_files(config));
    refuse_pipes(file_versions)?;
    Ok(discovery.reload_trusts(config)?)
}

fn refuse_pipes(file_versions: &FileVersions) -> Result<(), String> {
    file_versions.a_pipe().map_or(Ok(()), |path| Err(format!("{} is not a file", file::name(path))))
}

/// Besides whenever a plan is made. The kubelet takes up to a minute to update a ConfigMap.
const LOOK_EVERY: Duration = Duration::from_secs(5);
