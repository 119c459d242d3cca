//! Packs the arguments of `check`, and the files that they name, for a container.

use std::{collections::BTreeMap, env, error::Error, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::{EnvVar, EnvVarSource, SecretKeySelector};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    config::{Config, Files, Flags},
    discover::{Trusts, Variables},
};

/// What the user asked `check` to do. Not `Debug`, because a URL or a config may hold a secret.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckArgs {
    pub arguments: Vec<String>,
    /// In Base64, by path.
    files: BTreeMap<String, String>,
    /// The workloads' proxy variables, for a sweep.
    pub proxy_variables: BTreeMap<String, String>,
    #[serde(skip)]
    has_private_target: bool,
}

impl CheckArgs {
    /// Reads the files, and refuses what `check` would refuse. `flags` are the parsed `arguments`.
    pub fn pack(arguments: Vec<String>, flags: &Flags) -> Result<(Self, Config), Box<dyn Error>> {
        let mut args = Self {
            arguments,
            files: BTreeMap::new(),
            proxy_variables: BTreeMap::new(),
            has_private_target: !flags.targets.iter().all(|target| is_only_a_host(target)),
        };
        flags.config.iter().try_for_each(|path| args.add_file(path))?;
        let mut config = flags.load_from(args.files()?)?;
        let of_targets = config.targets.iter().flat_map(|target| &target.ca_file);
        for path in config.ca_files.iter().chain(of_targets).chain(&config.dns.resolv_conf) {
            args.add_file(path)?;
        }
        // A pipe, as from the shell's `<(...)`, can be read only once.
        config.files = args.files()?;
        Trusts::load(&config, &Variables::default())?;
        Ok((args, config))
    }

    /// The JSON in this container's variables.
    pub fn text_of_process() -> String {
        (0..).map_while(|index| env::var(part_name(index)).ok()).collect()
    }

    pub fn unpack(json: &str) -> Result<Self, &'static str> {
        serde_json::from_str(json).map_err(|_| MISMATCH)
    }

    /// The files that it carries.
    pub fn files(&self) -> Result<Files, base64::DecodeError> {
        let mut files = Files::default();
        for (path, content) in &self.files {
            files.insert(Path::new(path), BASE64_STANDARD.decode(content)?);
        }
        Ok(files)
    }

    /// Whether it may hold a secret, and so must stay out of a pod's spec, which many can read.
    pub(super) fn is_private(&self) -> bool {
        self.has_private_target || !self.files.is_empty() || !self.proxy_variables.is_empty()
    }

    /// The container's variables. For private arguments, they refer to the Secret of this name.
    pub(super) fn variables(&self, secret: &str) -> Vec<EnvVar> {
        let refer = |(name, text): (String, String)| match self.is_private() {
            true => {
                let key =
                    SecretKeySelector { name: secret.into(), key: name.clone(), optional: None };
                let source = EnvVarSource { secret_key_ref: Some(key), ..Default::default() };
                EnvVar { name, value: None, value_from: Some(source) }
            }
            false => variable(&name, &text),
        };
        self.parts().into_iter().map(refer).collect()
    }

    /// Its JSON by variable, since Linux limits each to 128 KiB.
    pub(super) fn parts(&self) -> BTreeMap<String, String> {
        let text = json!(self).to_string();
        let (mut parts, mut rest) = (BTreeMap::new(), text.as_str());
        while !rest.is_empty() {
            let (part, after) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            parts.insert(part_name(parts.len()), part.to_owned());
            rest = after;
        }
        parts
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Box<dyn Error>> {
        let bytes = self.files()?.read(path, MAX_FILE_BYTES)?;
        self.files.insert(path.to_string_lossy().into_owned(), BASE64_STANDARD.encode(&bytes));
        if self.files.values().map(String::len).sum::<usize>() as u64 > MAX_FILE_BYTES / 3 * 4 + 4 {
            let limit = MAX_FILE_BYTES / 1024;
            return Err(format!("the config and CA files together exceed {limit} KiB").into());
        }
        Ok(())
    }
}

/// A variable with exactly this value. The kubelet would take `$(NAME)` for a reference.
pub fn variable(name: &str, value: &str) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.replace('$', "$$")), value_from: None }
}

fn is_only_a_host(target: &str) -> bool {
    let rest = target.split_once("://").map_or(target, |(_, rest)| rest);
    !rest.trim_end_matches('/').contains(['/', '?', '#', '@'])
}

fn part_name(index: usize) -> String {
    format!("NODEPROBE_ARGS_{index}")
}

pub const MISMATCH: &str = concat!(
    "the image's nodeprobe does not understand this one's arguments. Pass --image with version ",
    env!("CARGO_PKG_VERSION"),
    ", as built from the same source"
);
const PART_BYTES: usize = 120 * 1024;
/// In Base64, this still fits the 1 MiB of a Secret.
const MAX_FILE_BYTES: u64 = 640 * 1024;
