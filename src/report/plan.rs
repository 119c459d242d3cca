//! A plan as text: what would be probed, and why.
