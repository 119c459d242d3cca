//! Describes the ClientHello of one runtime, such as Go 1.27.

use super::{Change, ClientHelloSpec};

/// The hello of a real client, and the runtimes that send one like it.
#[derive(Debug)]
pub struct Profile {
    /// As `--clients`, the JSON and the metrics spell it.
    pub name: &'static str,
    pub runtime: Runtime,
    /// The first and the last version that it stands for, where they are known.
    pub versions: Option<(&'static str, &'static str)>,
    /// How its users can make each of these changes to their hello.
    pub stopgaps: &'static [(Change, &'static str)],
    pub hello: ClientHelloSpec,
}

impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Profile {}

/// A TLS library, in the names that its users know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Runtime {
    pub name: &'static str,
    /// The programs whose hello follows this library's version rather than their own.
    pub used_by: &'static [&'static str],
}
