//! Results go to stdout and everything else to stderr.

use std::io::{ErrorKind, Write};

use anyhow::Context;

/// Prints a result, dropping its colours unless stdout is a terminal. A closed pipe must not change the exit code.
pub fn print(result: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(result.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints a line of progress, a warning or an error.
pub fn say(line: &str) {
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{line}");
}
