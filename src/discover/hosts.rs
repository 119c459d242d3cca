//! The hosts file.

use std::{net::IpAddr, path::Path};

use crate::config::{distinct, file};

/// The text of the file. It is searched rather than indexed: a plan asks for few of its names.
#[derive(Default)]
pub struct Hosts(String);

impl Hosts {
    pub fn read(path: &Path) -> Result<Self, file::Error> {
        file::read(path, MAX_FILE_BYTES).map(|bytes| Self::from(file::decode(&bytes)))
    }

    /// The addresses of a name, in the file's order.
    pub fn addresses_of(&self, name: &str) -> Vec<IpAddr> {
        let name = name.trim_end_matches('.');
        let address_in = |line: &str| {
            let mut words = line.split('#').next()?.split_ascii_whitespace();
            let address = words.next()?;
            words.find(|alias| alias.trim_end_matches('.').eq_ignore_ascii_case(name))?;
            address.parse().ok()
        };
        distinct(&self.0.lines().filter_map(address_in).take(MAX_ADDRESSES).collect::<Vec<_>>())
    }
}

impl From<String> for Hosts {
    fn from(text: String) -> Self {
        Self(text)
    }
}

const MAX_FILE_BYTES: u64 = 1024 * 1024;
const MAX_ADDRESSES: usize = 64;
