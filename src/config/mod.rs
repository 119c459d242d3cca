//! YAML and flags to a [`Config`]. Nothing here touches the network.
//!
//! Each key is declared once, in `keys`, with the `format` of its value. The reader and the JSON
//! Schema both come from that declaration. Flags use the same parsers.

mod address;
mod cloud;
mod duration;
mod endpoint;
mod error;
pub(crate) mod file;
mod flags;
mod format;
mod keys;
mod rules;
#[cfg(test)]
mod schema;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod values;
mod yaml;

use std::path::Path;

pub use address::{Pin, ServiceIp, ServiceName, distinct, parse_domain, parse_name, parse_server};
pub use cloud::{Cloud, Partition, Preset, Provider, parse_region};
pub use duration::{parse_duration, parse_interval, parse_timeout};
pub use endpoint::{Endpoint, ProxyChoice, Scheme};
pub use error::{Error, Invalid};
pub use flags::Flags;
pub use keys::{CloudConfig, Config, DnsConfig, KubernetesConfig, NodeConfig, TargetConfig};

use format::{Field, Format};

impl Config {
    /// Reads a config file. Paths in it are relative to its directory, and need not exist yet.
    pub fn from_file(path: &Path) -> Result<Self, Error> {
        let text = file::read_text(path, MAX_FILE_BYTES)?;
        let mut config = Self::from_yaml(&text).map_err(|error| error.in_file(path))?;
        let directory = path.parent().unwrap_or(path);
        let of_targets = config.targets.iter_mut().flat_map(|target| &mut target.ca_file);
        for file in of_targets.chain(&mut config.ca_files).chain([&mut config.kubernetes.token_dir])
        {
            *file = directory.join(&file);
        }
        Ok(config)
    }

    /// Reads the text of a config file.
    pub fn from_yaml(text: &str) -> Result<Self, Error> {
        let document = yaml::parse(text)?;
        let root = Field::root(&document);
        let config = keys::CONFIG.read(&root)?;
        rules::check(&config).map_err(|conflict| root.at(&conflict.key).error(conflict.problem))?;
        Ok(config)
    }
}

const MAX_FILE_BYTES: u64 = 256 * 1024;
const MAX_TARGETS: usize = 500;
