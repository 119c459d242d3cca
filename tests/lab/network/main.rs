//! The real binary in the network lab.
