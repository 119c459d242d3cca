//! Shortens lists of nodes' names for a sentence.

/// The first few, and how many more there are.
pub fn few(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = names.iter().take(MAX_NAMES).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

const MAX_NAMES: usize = 5;
