//! Config and discovery to the list of things to check. Nothing here does I/O.
