//! The agent's view of the API: its Node, the DNS Service and that Service's pods.
