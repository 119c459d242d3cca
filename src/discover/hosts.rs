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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::testing::{check, soup};

    #[test]
    fn finds_every_address_of_a_name_or_alias() {
        let text = "# 10.0.0.9 db\n10.0.0.1\tDB.test db # cache\n fd00::1 db.\nbad db\n10.0.0.1 db";
        let hosts = Hosts::from(text.to_owned());
        let found = |name| format!("{:?}", hosts.addresses_of(name));
        assert_eq!(found("db"), "[10.0.0.1, fd00::1]");
        assert_eq!(found("db.test."), "[10.0.0.1]");
        assert_eq!([found("cache"), found("10.0.0.1")], ["[]", "[]"]);
    }

    #[test]
    fn no_text_hides_a_later_line() {
        check(soup(&["db", "::1", " ", "\t", "#", "\n", "."]), |noise| {
            let found = Hosts::from(format!("{noise}\n10.0.0.7 db")).addresses_of("db");
            assert_eq!(found.last(), Some(&IpAddr::from([10, 0, 0, 7])));
        });
    }
}
