//! The hosts file.

use std::{
    collections::{BTreeMap, HashSet},
    net::IpAddr,
    path::Path,
};

use crate::config::{Files, file};

/// The text of the file. An index of a large one would outweigh the rest of the agent.
#[derive(Default)]
pub struct Hosts(String);

impl Hosts {
    pub fn read(files: &Files, path: &Path) -> Result<Self, file::Error> {
        files.read(path, MAX_FILE_BYTES).map(|bytes| Self::from(file::decode(&bytes)))
    }

    pub fn addresses_of(&self, name: &str) -> Vec<IpAddr> {
        self.find(&[name]).into_values().flatten().collect()
    }

    /// The addresses of those of `names` that it lists, in the file's order, found in one pass.
    pub fn find(&self, names: &[&str]) -> BTreeMap<String, Vec<IpAddr>> {
        let wanted: HashSet<_> = names.iter().map(|name| name.trim_end_matches('.')).collect();
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for line in self.0.lines() {
            let mut words = line.split('#').next().unwrap_or_default().split_ascii_whitespace();
            let Some(Ok(address)) = words.next().map(str::parse) else { continue };
            for name in words.filter_map(|alias| wanted.get(alias.trim_end_matches('.'))) {
                let addresses = found.entry((*name).to_owned()).or_default();
                if addresses.len() < MAX_ADDRESSES && !addresses.contains(&address) {
                    addresses.push(address);
                }
            }
        }
        found
    }
}

impl From<String> for Hosts {
    fn from(mut text: String) -> Self {
        text.make_ascii_lowercase();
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
        let found = Hosts::from(text.to_owned()).find(&["db", "db.test.", "cache", "10.0.0.1"]);
        assert_eq!(format!("{found:?}"), r#"{"db": [10.0.0.1, fd00::1], "db.test": [10.0.0.1]}"#);
    }

    #[test]
    fn no_text_hides_a_later_line() {
        check(soup(&["db", "::1", " ", "\t", "#", "\n", "."]), |noise| {
            let found = Hosts::from(format!("{noise}\n10.0.0.7 db")).find(&["db"]);
            assert_eq!(found["db"].last(), Some(&IpAddr::from([10, 0, 0, 7])));
        });
    }

    /// With a pass for each name, this would not end in time.
    #[test]
    fn a_full_file_is_searched_for_as_many_names_as_it_has() {
        let names: Vec<_> = (0..41_000).map(|index| format!("host-{index}.test")).collect();
        let text: String = names.iter().map(|name| format!("10.0.0.1 {name}\n")).collect();
        assert!((1_000_000..MAX_FILE_BYTES).contains(&(text.len() as u64)));
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        assert_eq!(Hosts::from(text).find(&names).len(), names.len());
    }
}
