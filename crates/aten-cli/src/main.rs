//! The `aten` command. It uses only the public API of `aten` and `aten-export`.

mod commands;
mod compare;
mod console;
mod files;
mod model;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::{bench, convert, diff, doctor, inspect, run};

/// Runs the models that PyTorch exports, and works on files of tensors
#[derive(Parser)]
#[command(name = "aten", version)]
enum Command {
    /// Run an exported model, and its backward pass if asked
    Run(run::Args),
    /// Time a call of an exported model, eager and graphed, and list its slowest ops
    Bench(bench::Args),
    /// List what a file of tensors or an exported model holds
    Inspect(inspect::Args),
    /// Write the tensors of a file in another format
    Convert(convert::Args),
    /// Compare the tensors of two files
    ///
    /// The exit status is 0 if they agree, 1 if they differ, and 2 after an error.
    Diff(diff::Args),
    /// Print the devices and libraries that were found, and why one is missing
    Doctor,
}

fn main() -> ExitCode {
    let command = Command::parse();
    // As with diff(1), a comparison that says no is told apart from one that fails.
    let failure = if matches!(command, Command::Diff(_)) { 2 } else { 1 };
    let status = match command {
        Command::Run(args) => run::run(&args).map(|()| 0),
        Command::Bench(args) => bench::run(&args).map(|()| 0),
        Command::Inspect(args) => inspect::run(&args).map(|()| 0),
        Command::Convert(args) => convert::run(&args).map(|()| 0),
        Command::Diff(args) => diff::run(&args).map(|agree| u8::from(!agree)),
        Command::Doctor => doctor::run().map(|()| 0),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        console::report(&error);
        failure
    }))
}
