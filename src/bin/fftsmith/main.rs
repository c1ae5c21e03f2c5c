//! The `fftsmith` command: runs, compiles and explains plan files.

mod arguments;
mod array;
mod compile;
mod devices;
mod encoding;
mod error;
mod explain;
mod header;
mod npy;
mod output;
mod plan_file;
mod report;
mod run;
mod wav;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Command;
use crate::error::Error;
use crate::plan_file::PlanFile;

fn main() -> ExitCode {
    let command = Command::parse();
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    log.with_writer(io::stderr).without_time().with_target(false).init();
    match execute(&command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report::say("error", &error);
            ExitCode::from(if error.is_bad_input() { 2 } else { 1 })
        }
    }
}

fn execute(command: &Command) -> Result<(), Error> {
    match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Compile(arguments) => compile::compile(arguments),
        Command::Explain(arguments) => explain::explain(arguments),
        Command::Hash { plan } => report::print(PlanFile::read(plan)?.graph.hash()),
        Command::Devices { json } => devices::devices(*json),
    }
}
