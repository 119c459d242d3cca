//! `nodeprobe fleet` against the agents of a real cluster.
