//! The files that are made from others. With `UPDATE=1` they are rewritten.

use std::{collections::BTreeMap, env, fs, process::Command};

use nodeprobe::model::Code;

use crate::files::{CHART, DASHBOARDS, RULES, dashboard_file, output, path, read};

#[test]
fn rules_name_the_causes_of_the_catalogue() {
    const FIRST: &str = "{{ if not $labels.code }}\n";
    const LAST: &str = "            {{- else }}{{ $labels.code }}\n";
    let rules = read(RULES);
    let (head, rest) = rules.split_once(FIRST).unwrap();
    let (_, tail) = rest.split_once(LAST).unwrap();
    let causes = Code::ALL.iter().map(|code| {
        format!("            {{{{- else if eq $labels.code \"{code}\" }}}}{}\n", code.entry().title)
    });
    let rules = format!("{head}{FIRST}{}{LAST}{tail}", causes.collect::<String>());
    is_current(RULES, &rules);
    is_current(&format!("{CHART}/files/nodeprobe.rules.yaml"), &rules);
}

#[test]
fn dashboards_match_their_source() {
    let titles: BTreeMap<_, _> =
        Code::ALL.iter().map(|code| (code.name(), code.entry().title)).collect();
    let input = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&input, &titles).unwrap();
    for name in DASHBOARDS {
        let json = output(
            Command::new("jq")
                .current_dir(path("dashboards/source"))
                .args(["-L", ".", "--from-file", &format!("{name}.jq")])
                .arg(input.path()),
        );
        is_current(&dashboard_file(name), &json);
        is_current(&format!("{CHART}/files/nodeprobe-{name}.json"), &json);
    }
}

pub fn is_updating() -> bool {
    env::var_os("UPDATE").is_some_and(|value| !value.is_empty())
}

fn is_current(file: &str, expected: &str) {
    if is_updating() {
        fs::write(path(file), expected).unwrap();
    }
    assert!(read(file) == expected, "{file} is out of date: UPDATE=1 tests/lab/run monitoring");
}
