//! Reads a workload's files from beside it: in the copies of its volumes, or through its process.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Component, Path, PathBuf},
};

use crate::{
    config::{Config, Files, file},
    discover::{Trusts, Variables},
    model::{Area, Check, CheckStatus},
    remote::context::Workload,
};

/// The variables that name CA files. The last three add to the store for some runtimes.
pub const CA_VARIABLES: [&str; 6] = [
    "AWS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];
/// Where a volume changes what a container resolves or trusts without any variable.
pub const SYSTEM_PATHS: [&str; 5] =
    ["/etc/hosts", "/etc/resolv.conf", "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki"];

/// Makes the workload's files readable under their own names. Returns its variables, less those
/// whose files are out of reach, and a line for whatever could not be copied.
pub fn copy_in(workload: &Workload, config: &mut Config) -> (Variables, Vec<Check>) {
    let image = Path::new("/proc/1/root");
    let sees_image = workload.shares_processes && fs::read_dir(image).is_ok();
    let files = WorkloadFiles { mounts: &workload.mounts, image: sees_image.then_some(image) };
    let copies = &mut config.files;
    let mut lines = Vec::new();
    let mut missed = |what: &str, detail: String| {
        lines.push(Check::new(Area::Node, what, CheckStatus::Skipped, detail));
    };

    for path in SYSTEM_PATHS[..2].iter().filter(|path| workload.mounts.contains_key(**path)) {
        if !files.copy(Path::new(path), copies) {
            missed(path, "could not copy the container's own; the pod's is used".to_owned());
        }
    }

    let names = Variables::NAMES.iter().chain(&CA_VARIABLES);
    let mut values: BTreeMap<_, _> =
        names.filter_map(|name| Some((*name, env::var(name).ok()?))).collect();
    for (name, origin) in workload.origins.iter().filter(|(name, _)| env::var_os(name).is_none()) {
        missed(name, format!("{origin} does not have it now, so it is not used"));
    }
    let mut extra = files.store(copies);
    let has_store = !extra.is_empty();
    for name in CA_VARIABLES {
        let Some(value) = values.remove(name).filter(|value| !value.is_empty()) else { continue };
        let path = Path::new(&value);
        let copied = match name {
            "SSL_CERT_DIR" => files.directories(&value),
            // A bundle that the container lacks is a fault, which `check` names.
            "AWS_CA_BUNDLE"
                if files.locate(path).is_some_and(|it| matches!(it.try_exists(), Ok(false))) =>
            {
                Some(value.clone())
            }
            _ => files.copy(path, copies).then(|| value.clone()),
        };
        match copied {
            Some(copied) if Variables::NAMES.contains(&name) => drop(values.insert(name, copied)),
            Some(_) => extra.push(path.to_owned()),
            None => missed(name, format!("could not copy {value}, so it is not used")),
        }
    }
    if !has_store {
        missed(STORE, "could not copy the image's own; the public roots stand in".to_owned());
    }
    extra.retain(|path| holds_certificates(path, copies));
    config.ca_files.extend(extra);
    (values.into_iter().collect(), lines)
}

/// The name of the line about the container's system store.
pub(super) const STORE: &str = "CA store";

struct WorkloadFiles<'a> {
    mounts: &'a BTreeMap<String, Option<String>>,
    /// The container's root, which Linux shows only to its own user and group.
    image: Option<&'a Path>,
}

impl WorkloadFiles<'_> {
    fn copy(&self, path: &Path, copies: &mut Files) -> bool {
        let bytes = self.locate(path).and_then(|place| file::read(&place, MAX_FILE_BYTES).ok());
        bytes.map(|bytes| copies.insert(path, bytes)).is_some()
    }

    fn directories(&self, paths: &str) -> Option<String> {
        let places: Option<Vec<_>> = env::split_paths(paths).map(|it| self.locate(&it)).collect();
        env::join_paths(places?).ok()?.into_string().ok()
    }

    /// Copies the system's bundle, and the files that volumes put beside it.
    fn store(&self, copies: &mut Files) -> Vec<PathBuf> {
        let directory = Path::new(STORE_DIRECTORY);
        let bundle = BUNDLES.iter().map(PathBuf::from).find(|path| self.copy(path, copies));
        let mut mounted: Vec<_> = self.mounts.keys().map(PathBuf::from).collect();
        mounted.retain(|path| path.starts_with(directory));
        if let Some(place) =
            self.locate(directory).filter(|_| mounted.iter().any(|it| it == directory))
        {
            let entries = fs::read_dir(place).into_iter().flatten().flatten();
            mounted.extend(entries.take(MAX_FILES).map(|entry| directory.join(entry.file_name())));
        }
        mounted.retain(|path| Some(path) != bundle.as_ref() && self.copy(path, copies));
        bundle.into_iter().chain(mounted).collect()
    }

    /// Where the container's `path` is from here. `None` when that cannot be seen.
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        let covering = self.mounts.iter().rfind(|(mount, _)| path.starts_with(mount));
        match covering {
            Some((mount, Some(copy))) => {
                let mut place = PathBuf::from(copy);
                place.extend(path.strip_prefix(mount).ok()?);
                Some(place)
            }
            _ if path.is_absolute() => resolve(self.image?, path),
            _ => None,
        }
    }
}

/// Follows links by hand, since the kernel would start an absolute one at this container's root.
fn resolve(root: &Path, path: &Path) -> Option<PathBuf> {
    let (mut done, mut rest) = (PathBuf::new(), path.to_owned());
    for _ in 0..MAX_STEPS {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Some(root.join(done)) };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::RootDir => done.clear(),
            Component::ParentDir => drop(done.pop()),
            _ => match fs::read_link(root.join(&done).join(part)) {
                Ok(target) => after = target.join(after),
                Err(_) => done.push(part),
            },
        }
        rest = after;
    }
    None
}

fn holds_certificates(path: &Path, copies: &Files) -> bool {
    let config =
        Config { ca_files: vec![path.to_owned()], files: copies.clone(), ..Config::default() };
    Trusts::load(&config, &Variables::default()).is_ok()
}

const STORE_DIRECTORY: &str = "/etc/ssl/certs";
/// Debian's, Red Hat's and Alpine's.
const BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 32;
const MAX_STEPS: usize = 256;

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn finds_a_file_in_the_innermost_volume_or_else_in_the_image() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("etc")).unwrap();
        for (link, target) in [("etc/ssl", "/usr/ssl"), ("etc/up", "../../ca"), ("loop", "/loop")] {
            symlink(target, root.path().join(link)).unwrap();
        }
        let mounts =
            [("/app", Some("/copy/a")), ("/app/ca.pem", Some("/copy/b/key")), ("/app/x", None)]
                .map(|(path, copy)| (path.to_owned(), copy.map(str::to_owned)))
                .into();
        let locate = |image, path| WorkloadFiles { mounts: &mounts, image }.locate(Path::new(path));
        assert_eq!(locate(None, "/app/ca.pem").unwrap().to_str(), Some("/copy/b/key"));
        assert_eq!(locate(None, "/app/other.pem"), Some("/copy/a/other.pem".into()));
        assert_eq!([locate(None, "/app/x/ca.pem"), locate(None, "/application")], [None, None]);

        let image = Some(root.path());
        assert_eq!(locate(image, "/etc/ssl/ca.pem"), Some(root.path().join("usr/ssl/ca.pem")));
        assert_eq!(locate(image, "/etc/up"), Some(root.path().join("ca")));
        assert_eq!(locate(image, "/loop"), None);
    }
}
