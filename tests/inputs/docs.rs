//! The manual against the binary.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nodeprobe::config::{Partition, Preset};
use regex::Regex;
use serde_json::Value;

use crate::support::{Sandbox, assert_has};

#[test]
fn every_key_is_documented() {
    let mut keys = Vec::new();
    collect_keys(
        &serde_json::from_str(&read("manifests/config.schema.json")).unwrap(),
        "",
        &mut keys,
    );
    assert!(keys.contains(&"targets[].caFile".to_owned()), "{keys:?}");
    let page = read("docs/configuration.md");
    keys.iter().for_each(|key| assert_has(&page, &format!("| `{key}` |")));
}

#[test]
fn every_flag_is_documented_and_no_other() {
    let flag = Regex::new(r"(?m)(?:^ +(?:-., )?|`)(--[a-z-]+)").unwrap();
    let flags_in = |text: &str| {
        let flags = flag.captures_iter(text).map(|found| found[1].to_owned());
        flags.filter(|flag| flag != "--help").collect::<std::collections::BTreeSet<_>>()
    };
    let help = ["check -h", "agent -h"].map(|line| Sandbox::new().run(line).success()).concat();
    assert!(flags_in(&help).contains("--config"));
    assert_eq!(flags_in(&read("docs/configuration.md")), flags_in(&help));
}

#[test]
fn every_preset_and_partition_is_documented() {
    let page = read("docs/clouds.md");
    for word in [Preset::WORDS, Partition::WORDS].concat() {
        assert_has(&page, &format!("| `{word}` |"));
    }
}

/// A YAML block is a config when its first line is `# nodeprobe.yaml`.
#[test]
fn every_config_in_the_manual_is_valid() {
    let block = Regex::new(r"(?s)```yaml\n\s*# nodeprobe\.yaml\n(.*?)```").unwrap();
    let in_directory = |name| fs::read_dir(root().join(name)).unwrap().map(|it| it.unwrap().path());
    let is_page = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    let mut configs = 0;
    for page in in_directory(".").chain(in_directory("docs")).filter(is_page) {
        for found in block.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let output = Sandbox::new().validate(&found[1]);
            assert_eq!(output.status, 0, "{}: {}", page.display(), output.stderr);
            configs += 1;
        }
    }
    assert!(configs >= 3);
}

#[test]
fn the_dry_run_in_the_manual_is_real() {
    let page = read("docs/clouds.md");
    let (_, session) = page.split_once("$ nodeprobe check --dry-run").unwrap();
    let (arguments, shown) = session.split_once("```").unwrap().0.split_once('\n').unwrap();
    let printed = Sandbox::new().dry_run(arguments).success();
    let printed = printed.replace("the bundled public roots", "the system store");
    shown.split("…\n").for_each(|part| assert_has(&printed, part));
}

/// The keys that hold no further keys, as `section.key` or `list[].key`.
fn collect_keys(schema: &Value, path: &str, keys: &mut Vec<String>) {
    let (properties, prefix) = match (&schema["properties"], &schema["items"]["properties"]) {
        (Value::Object(properties), _) => (properties, format!("{path}.")),
        (_, Value::Object(properties)) => (properties, format!("{path}[].")),
        _ => return keys.push(path.to_owned()),
    };
    for (key, schema) in properties {
        collect_keys(schema, format!("{prefix}{key}").trim_start_matches('.'), keys);
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
