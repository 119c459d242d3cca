//! Remembers the chains that have passed, because a server sends the same one round after round.
//!
//! A verdict depends only on the chain, the name, the trusted certificates and the time. The
//! server's signature of each handshake is no part of it, and is verified every time.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex, Weak},
};

use aws_lc_rs::digest::{Context, SHA256};
use rustls::pki_types::{ServerName, UnixTime};

use crate::model::{Certificate, Trust};

/// A chain, as sent for one name and judged by one store.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Vec<u8>);

impl Key {
    pub fn new<'a>(
        chain: impl Iterator<Item = &'a [u8]>,
        name: &ServerName<'_>,
        trust: &Arc<Trust>,
    ) -> Self {
        let mut digest = Context::new(&SHA256);
        let mut add = |part: &[u8]| {
            digest.update(&part.len().to_be_bytes());
            digest.update(part);
        };
        add(&Arc::as_ptr(trust).addr().to_be_bytes());
        add(name.to_str().as_bytes());
        chain.for_each(add);
        Self(digest.finish().as_ref().to_vec())
    }
}

pub struct Pass {
    pub certificate: Arc<Certificate>,
    /// No certificate, sent or trusted, starts or ends within these times.
    pub holds: Range<UnixTime>,
    /// While this is held, no other store can get the address that is in the key.
    pub _trust: Weak<Trust>,
}

pub fn find(key: &Key, now: UnixTime) -> Option<Arc<Certificate>> {
    let passes = PASSES.lock().ok()?;
    let pass = passes.get(key).filter(|pass| pass.holds.contains(&now))?;
    Some(Arc::clone(&pass.certificate))
}

pub fn remember(key: Key, pass: Pass) {
    let Ok(mut passes) = PASSES.lock() else { return };
    if passes.len() >= MAX_PASSES {
        passes.clear();
    }
    passes.insert(key, pass);
}

static PASSES: Mutex<BTreeMap<Key, Pass>> = Mutex::new(BTreeMap::new());
/// Two for each of the most targets.
const MAX_PASSES: usize = 1_000;
