//! Keeps `docs/findings.md`, which the alerts link to, equal to the catalogue.

use std::{env, fs, path::Path};

use super::style::paragraph;
use crate::model::{Area, Code};

#[test]
fn the_runbook_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/findings.md");
    if env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        fs::write(&path, runbook()).unwrap();
    }
    let is_current = fs::read_to_string(&path).unwrap() == runbook();
    assert!(is_current, "docs/findings.md is stale; run `INSTA_UPDATE=always cargo test runbook`");
}

fn runbook() -> String {
    let mut page = INTRODUCTION.to_owned();
    for code in Code::ALL {
        let entry = code.entry();
        page += &format!("| [`{code}`](#{code}) | {} | {} |\n", entry.level, entry.title);
    }
    for (area, heading) in
        [(Area::Endpoint, "Endpoints"), (Area::Dns, "DNS"), (Area::Node, "The node")]
    {
        page += &format!("\n## {heading}\n");
        for code in Code::ALL.iter().filter(|code| code.entry().topic.area() == area) {
            let entry = code.entry();
            let meaning = paragraph("", &format!("**{}.** {}", entry.title, entry.meaning));
            let fix =
                paragraph("", &format!("**Fix.** {} Usual owner: {}.", entry.fix, entry.owner));
            page += &format!("\n### {code}\n\n{meaning}\n{fix}");
        }
    }
    page
}

const INTRODUCTION: &str = "\
<!-- Made from src/model/catalogue.rs by `INSTA_UPDATE=always cargo test runbook`. -->

# Findings

Every cause that nodeprobe can name; `nodeprobe explain CODE` prints the same. The measured evidence
for one node is in its agent's log and at its `/report`, and [`nodeprobe fleet`](fleet.md) gathers it
from all nodes. [Overrides](configuration.md) change the level of a fault that you accept.

| Code | Level | Cause |
|---|---|---|
";
