//! Parses the command line, and keeps secrets out of the message when that fails.

use std::ffi::OsString;

use clap::{
    Parser,
    error::{ContextKind, ContextValue},
};

use crate::model::{printable, redact_value};

/// Like clap's `parse_from`, whose error would repeat a misplaced URL with its password.
pub fn parse<P: Parser>(arguments: &[OsString]) -> P {
    P::try_parse_from(arguments).unwrap_or_else(|mut error| {
        for kind in
            [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand]
        {
            let Some(ContextValue::String(given)) = error.get(kind) else { continue };
            let shown = printable(&redact_value(given));
            if shown != *given {
                error.insert(kind, ContextValue::String(shown));
                // A tip would repeat the argument.
                error.remove(ContextKind::Suggested);
            }
        }
        error.exit()
    })
}
