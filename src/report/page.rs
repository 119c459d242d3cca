//! A report as one HTML page that needs no script and loads nothing.

use std::fmt::{self, Display, Write};

use super::{text, ticket};
use crate::model::{
    AddressDetails, CheckStatus, Hello, HelloTally, Report, ReportedFinding, Status, TargetDetails,
    printable,
};

pub fn render(report: &Report) -> String {
    Page(report).to_string()
}

struct Page<'a>(&'a Report);

impl Display for Page<'_> {
    fn fmt(&self, page: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        let (_, verdict) = text::verdict(report);
        let class = match report.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failure => "failure",
            Status::Unknown => "quiet",
        };
        write!(
            page,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <title>nodeprobe: {verdict}</title><style>{STYLE}</style></head><body>\n\
             <h1>nodeprobe: <span class=\"{class}\">{verdict}</span></h1>\n\
             <p class=\"quiet\">{} · <a href=\"report\">JSON</a> · <a href=\"metrics\">metrics</a></p>\n",
            Text(&text::origin(report)),
        )?;
        for finding in &report.findings {
            write_finding(page, finding, finding.level.name())?;
        }
        for finding in &report.unconfirmed {
            write_finding(page, finding, "unconfirmed")?;
        }
        write_ticket(page, report)?;
        write_matrix(page, &report.details.targets)?;
        write_checks(page, report)?;
        if !report.cleared.is_empty() {
            page.write_str("<h2>Cleared lately</h2>\n")?;
        }
        for finding in &report.cleared {
            write_finding(page, finding, "cleared")?;
        }
        page.write_str("</body></html>\n")
    }
}

fn write_finding(page: &mut impl Write, finding: &ReportedFinding, state: &str) -> fmt::Result {
    let target = finding.target.as_deref().unwrap_or("this node");
    let since = finding.since.map(|time| format!(", since {time:.0}")).unwrap_or_default();
    let until = finding.until.map(|time| format!(", until {time:.0}")).unwrap_or_default();
    writeln!(
        page,
        "<section class=\"finding {state}\"><h2>{}</h2><p>{state}: <code>{}</code> for {}{since}{until}</p><ul>",
        Text(&finding.summary),
        Text(&finding.code),
        Text(target),
    )?;
    for line in finding.evidence.iter() {
        writeln!(page, "<li>{}</li>", Text(line))?;
    }
    page.write_str("</ul><p><strong>Fix:</strong> ")?;
    for (index, part) in finding.fix.to_string().split('`').enumerate() {
        match index % 2 {
            0 => write!(page, "{}", Text(part))?,
            _ => write!(page, "<code>{}</code>", Text(part))?,
        }
    }
    page.write_str("</p></section>\n")
}

fn write_ticket(page: &mut impl Write, report: &Report) -> fmt::Result {
    if report.findings.is_empty() {
        return Ok(());
    }
    page.write_str("<details><summary>A ticket, in Markdown</summary><pre>")?;
    for line in ticket::render(report).lines() {
        writeln!(page, "{}", Text(line))?;
    }
    page.write_str("</pre></details>\n")
}

fn write_matrix(page: &mut impl Write, targets: &[TargetDetails]) -> fmt::Result {
    let rows = targets
        .iter()
        .flat_map(|target| target.addresses.iter().map(move |address| (target, address)));
    let mut rows = rows.filter(|(_, address)| !address.hellos.is_empty()).peekable();
    if rows.peek().is_none() {
        return Ok(());
    }
    page.write_str("<h2>Hellos</h2><div><table><thead><tr><th>Target</th><th>Address</th>")?;
    for hello in Hello::WAVE {
        write!(page, "<th>{hello}</th>")?;
    }
    page.write_str("</tr></thead><tbody>\n")?;
    for (target, address) in rows {
        write!(page, "<tr><th>{}</th><td>{}</td>", Text(&target.name), address.address)?;
        for hello in Hello::WAVE {
            write_cell(page, address, hello)?;
        }
        page.write_str("</tr>\n")?;
    }
    page.write_str(
        "</tbody></table></div><p class=\"quiet\">Attempts that passed, from the last diagnosis. The last three hellos are sent only when one of the first two fails.</p>\n",
    )
}

fn write_cell(page: &mut impl Write, address: &AddressDetails, hello: Hello) -> fmt::Result {
    match address.hellos.iter().find(|tally| tally.hello == hello) {
        None => page.write_str("<td class=\"quiet\">not sent</td>"),
        Some(HelloTally { passed, total, failure: None, .. }) => {
            write!(page, "<td><span class=\"ok\">✓ {passed} of {total}</span></td>")
        }
        Some(HelloTally { passed, total, failure: Some(failure), .. }) => write!(
            page,
            "<td><span class=\"failure\">✗ {passed} of {total}</span><br><small>{}</small></td>",
            Text(failure)
        ),
    }
}

fn write_checks(page: &mut impl Write, report: &Report) -> fmt::Result {
    if report.checks.is_empty() {
        return Ok(());
    }
    page.write_str("<h2>Checks</h2><div><table>")?;
    for (title, checks) in text::sections(report) {
        writeln!(page, "<tr><th colspan=\"3\">{}</th></tr>", Text(&title))?;
        for check in &checks {
            let (_, mark) = text::mark(check.status);
            let class = match check.status {
                CheckStatus::Ok => "ok",
                CheckStatus::Warning => "warning",
                CheckStatus::Failure => "failure",
                CheckStatus::Ignored | CheckStatus::Skipped => "quiet",
            };
            writeln!(
                page,
                "<tr><td class=\"name\"><span class=\"{class}\">{mark}</span> {}</td><td class=\"time\">{}</td><td>{}</td></tr>",
                Text(&check.name),
                text::time(check),
                Text(&text::detail(check)),
            )?;
        }
    }
    page.write_str("</table></div>\n")
}

/// Foreign text as the content of an element.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, page: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|character| match character {
            '<' => page.write_str("&lt;"),
            '>' => page.write_str("&gt;"),
            '&' => page.write_str("&amp;"),
            '"' => page.write_str("&quot;"),
            '\'' => page.write_str("&#39;"),
            other => page.write_char(other),
        })
    }
}

const STYLE: &str = include_str!("page.css");

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::model::{Area, Check, Code, NodeInfo};

    #[test]
    fn foreign_text_stays_text_everywhere() {
        let hostile = "<script>`<img src=x>`\x1b[2J";
        let finding = ReportedFinding::new(Code::TlsNameMismatch, hostile)
            .about(hostile)
            .with_evidence([hostile])
            .with_first_step(hostile);
        let check =
            Check::new(Area::Endpoint, hostile, CheckStatus::Failure, hostile).about(hostile);
        let node = NodeInfo {
            name: Some(hostile.into()),
            pool: Some(hostile.into()),
            ..NodeInfo::default()
        };
        let report = Report::new(Timestamp::UNIX_EPOCH, node, vec![check], vec![finding]);

        let page = render(&report);
        assert_eq!(page.matches("&lt;script&gt;").count(), 17);
        assert!(!page.contains("<script") && !page.contains("<img"));
        assert!(!page.contains('\x1b') && !text::render(&report).contains("\x1b[2J"));
    }
}
