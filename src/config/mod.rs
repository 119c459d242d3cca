//! YAML and flags to a `Config` that cannot be invalid. Nothing here touches the network.
