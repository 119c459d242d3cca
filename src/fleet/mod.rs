//! Many nodes' reports to what the failing ones share. Nothing here probes.
