//! The `fftsmith` command: runs, compiles, explains and packs plan files.

mod arguments;
mod arrays;
mod candidates;
mod commands;
mod error;
mod files;
mod help;
mod memory;
mod peer;
mod report;
mod timing;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use fftsmith::__private::parsed_variable;

use crate::arguments::Command;
use crate::commands::{
    bench, cache, compile, completions, devices, exec, explain, gradient, pack, run, selftest, tune,
};
use crate::error::Error;
use crate::files::plan_file::PlanFile;
use crate::files::{interruption, staging};

fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = start_log().and_then(|()| execute(&command));
    drop(staging::discard());
    match outcome {
        Ok(status) => status,
        Err(error) => {
            report::say("error", &error);
            ExitCode::from(if error.is_bad_input() { 2 } else { 1 })
        }
    }
}

fn start_log() -> Result<(), Error> {
    let level =
        parsed_variable("FFTSMITH_LOG", "error, warn, info, debug or trace", |it| it.parse().ok())?;
    let log = tracing_subscriber::fmt().with_max_level(level.unwrap_or(tracing::Level::WARN));
    log.with_writer(io::stderr).without_time().with_target(false).init();
    Ok(())
}

fn execute(command: &Command) -> Result<ExitCode, Error> {
    // Signals are for the program that `exec` runs.
    if !matches!(command, Command::Exec { .. }) {
        interruption::watch().map_err(Error::Signals)?;
    }
    let outcome = match command {
        Command::Exec { program } => return exec::exec(program),
        Command::Run(arguments) => run::run(arguments),
        Command::Compile(arguments) => compile::compile(arguments),
        Command::Explain(arguments) => explain::explain(arguments),
        Command::Gradient(arguments) => gradient::gradient(arguments),
        Command::Pack(arguments) => pack::pack(arguments),
        Command::Cache(arguments) => cache::cache(arguments),
        Command::Bench(arguments) => bench::bench(arguments),
        Command::Tune(arguments) => tune::tune(arguments),
        Command::Selftest(arguments) => {
            exec::leave_drop_ins().and_then(|()| selftest::selftest(arguments))
        }
        Command::Hash { plan } => report::print(PlanFile::read(plan)?.graph.hash()),
        Command::Devices { json } => devices::devices(*json),
        Command::Completions { shell } => completions::completions(*shell),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}
