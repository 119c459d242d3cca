//! Loopback DNS, TLS and middlebox servers for `demo` and the tests.
