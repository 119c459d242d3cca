//! The catalogue as text.

use super::style::{self, BOLD, paragraph};
use crate::model::Code;

/// Every code, a line each.
pub fn index() -> String {
    let width = Code::ALL.iter().map(|code| code.name().len()).max().unwrap_or_default();
    let lines = Code::ALL.iter().map(|code| {
        let entry = code.entry();
        let colour = style::of_level(entry.level);
        format!("{BOLD}{code:width$}{BOLD:#}  {colour}{}{colour:#}  {}\n", entry.level, entry.title)
    });
    lines.collect()
}

/// All that the catalogue says about one code.
pub fn entry(code: Code) -> String {
    let entry = code.entry();
    let colour = style::of_level(entry.level);
    format!(
        "{BOLD}{code}{BOLD:#} ({colour}{}{colour:#})\n{}.\n\n{}\n{}\nUsual owner: {}.\n",
        entry.level,
        entry.title,
        paragraph("", entry.meaning),
        paragraph("Fix: ", entry.fix),
        entry.owner,
    )
}
