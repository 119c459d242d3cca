//! Holds the source to the layers in ARCHITECTURE.md, and the manual to its own links.

#![allow(clippy::unwrap_used)]

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

#[test]
fn a_folder_imports_only_those_above_it() {
    let table = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let layers = captures(r"(?m)^\| `src/(\w+)/`", &table);
    let mut folders: Vec<_> = children(&root().join("src"))
        .filter(|path| path.is_dir())
        .map(|path| name(&path))
        .collect();
    folders.sort_by_key(|folder| layers.iter().position(|layer| layer == folder));
    assert_eq!(folders, layers, "the table must list every folder");

    let peers = ["probe", "diagnose", "report"];
    for (place, layer) in layers.iter().enumerate() {
        let is_banned = |(other_place, other): &(usize, &String)| {
            *other_place > place
                || (*other != layer
                    && [layer, other].iter().all(|name| peers.contains(&name.as_str())))
        };
        for file in
            files(&root().join("src").join(layer), "rs").iter().filter(|file| !is_test_code(file))
        {
            let imports = imports(file);
            for (_, other) in layers.iter().enumerate().filter(is_banned) {
                assert!(!imports.contains(other), "{} imports {other}", file.display());
            }
        }
    }
}

#[test]
fn the_diagnosis_does_no_io_and_reads_no_clock() {
    let impure = Regex::new(
        r"tokio|std::(fs|io|env)|Instant|SystemTime|::now\(|Tcp(Stream|Listener)|UdpSocket",
    )
    .unwrap();
    for file in files(&root().join("src/diagnose"), "rs") {
        assert!(!impure.is_match(&fs::read_to_string(&file).unwrap()), "{}", file.display());
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let pages =
        children(root()).filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    for page in pages.chain(files(&root().join("docs"), "md")) {
        for link in captures(r"\]\(([^):]+)\)", &fs::read_to_string(&page).unwrap()) {
            let (path, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target =
                if path.is_empty() { page.clone() } else { page.parent().unwrap().join(path) };
            assert!(target.exists(), "{} links to {link}", page.display());
            assert!(
                anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor),
                "{} links to {link}",
                page.display()
            );
        }
    }
}

/// The top-level modules that a file names after `crate::`, its inline tests aside.
fn imports(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.split("\nmod tests {").next().unwrap();
    let mut imports = captures(r"crate::(\w+)", code);
    for group in captures(r"(?s)use crate::\{(.*?)\};", code) {
        let mut depth = 0;
        let outermost: String = group
            .chars()
            .filter(|character| {
                depth += i32::from(*character == '{') - i32::from(*character == '}');
                depth == 0
            })
            .collect();
        imports.extend(captures(r"(?:^|,)\s*(\w+)", &outermost));
    }
    imports
}

fn is_test_code(file: &Path) -> bool {
    ["tests.rs", "mock.rs"].contains(&name(file).as_str())
}

fn anchors(page: &Path) -> Vec<String> {
    let slug = |heading: &String| {
        let kept = heading
            .chars()
            .filter(|character| character.is_alphanumeric() || "_- ".contains(*character));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    captures(r"(?m)^#+ (.+)$", &fs::read_to_string(page).unwrap()).iter().map(slug).collect()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let below = |path: PathBuf| if path.is_dir() { files(&path, ending) } else { vec![path] };
    children(folder)
        .flat_map(below)
        .filter(|path| path.extension().is_some_and(|own| own == ending))
        .collect()
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn name(path: &Path) -> String {
    path.file_name().unwrap().to_string_lossy().into_owned()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
