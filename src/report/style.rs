//! The colours and the line wrapping that all terminal output shares.
//!
//! Text is always styled; the stream that prints it strips the colours where they do not belong.

use anstyle::{AnsiColor, Style};

use crate::model::{Level, printable};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn of_level(level: Level) -> Style {
    match level {
        Level::Warning => WARNING,
        Level::Failure => BAD,
    }
}

/// `text`, made printable and wrapped. `lead` starts the first line and indents the others.
pub fn paragraph(lead: &str, text: &str) -> String {
    let indent = lead.chars().count();
    let mut wrapped = lead.to_owned();
    let mut column = indent;
    for word in printable(text).split_whitespace() {
        let length = word.chars().count();
        if column > indent && column + 1 + length > WIDTH {
            wrapped.push('\n');
            wrapped.push_str(&" ".repeat(indent));
            column = indent;
        } else if column > indent {
            wrapped.push(' ');
            column += 1;
        }
        wrapped.push_str(word);
        column += length;
    }
    wrapped.push('\n');
    wrapped
}

/// Fixed, so that a report pasted into a ticket looks as it did in the terminal.
const WIDTH: usize = 100;
