//! What this pod was given. Nothing here judges.
