//! Small helpers for the sentences in a report.

use std::{fmt::Display, time::Duration};

use super::redact::redact_credentials;

/// Makes foreign text safe for a terminal or a log line: one line, no control or
/// direction-changing characters, no credentials, and a bounded length.
pub fn printable(text: &str) -> String {
    // Before the text is cut, as the cut could take away the `@` that gives a password away.
    let redacted = text.contains('@').then(|| redact_credentials(text));
    let text = redacted.as_deref().unwrap_or(text);
    let mut safe = String::with_capacity(text.len().min(MAX_TEXT));
    for character in text.chars() {
        if safe.len() >= MAX_TEXT {
            safe.push('…');
            break;
        }
        match is_printable(character) {
            true => safe.push(character),
            false => safe.extend(character.escape_default()),
        }
    }
    safe
}

/// Whether a terminal shows it, with no effect on the text around it.
pub fn is_printable(character: char) -> bool {
    !character.is_control() && !reorders_text(character)
}

/// A length of time in the one unit that suits it.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs_f64();
    match duration.as_millis() {
        0..10 => format!("{:.1} ms", seconds * 1e3),
        millis @ 10..1_000 => format!("{millis} ms"),
        1_000..10_000 => format!("{seconds:.1} s"),
        10_000..180_000 => format!("{seconds:.0} s"),
        180_000..10_800_000 => format!("{:.0} minutes", seconds / 60.0),
        10_800_000..172_800_000 => format!("{:.0} hours", seconds / 3_600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

/// Items joined by commas. A long list ends in the number left out.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A number with its noun: `1 address`, `2 addresses`.
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

fn reorders_text(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Room for the longest fix, in bytes.
const MAX_TEXT: usize = 1_500;
const MAX_LISTED: usize = 8;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_would_drive_a_terminal() {
        assert_eq!(printable("a\x1b[2J\r\n\u{202e}é"), r"a\u{1b}[2J\r\n\u{202e}é");
    }

    #[test]
    fn shows_no_part_of_a_password_that_the_cut_would_split() {
        let text = format!("http://u:{}@proxy.test", "s".repeat(2 * MAX_TEXT));
        assert_eq!(printable(&text), "http://…@proxy.test");
    }

    #[test]
    fn keeps_a_link_whole() {
        let text = "see https://tickets.test/browse?id=4711 about aws:///eu-west-1a/i-1";
        assert_eq!(printable(text), text);
    }

    #[test]
    fn cuts_long_text_once() {
        let cut = printable(&"é".repeat(5_000));
        assert_eq!(cut, format!("{}…", "é".repeat(MAX_TEXT / 2)));
        assert_eq!(printable(&cut), cut);
    }

    #[test]
    fn picks_a_unit() {
        let spans = [1, 42, 5_003, 95_000, 600_000, 18_000_000, 432_000_000]
            .map(|millis| span(Duration::from_millis(millis)));
        assert_eq!(spans, ["1.0 ms", "42 ms", "5.0 s", "95 s", "10 minutes", "5 hours", "5 days"]);
    }

    #[test]
    fn shortens_a_long_list() {
        assert_eq!(list(1..=10), "1, 2, 3, 4, 5, 6, 7, 8 and 2 more");
    }
}
