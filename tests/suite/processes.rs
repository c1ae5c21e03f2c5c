//! Running a test again in a fresh process, which has compiled and loaded nothing.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use crate::devices::Outcome;

const VARIABLE: &str = "FFTSMITH_TEST_CHILD";

/// In a process that [`this_test`] started, the directory that it was given.
pub fn given_directory() -> Option<PathBuf> {
    env::var_os(VARIABLE).map(PathBuf::from)
}

/// The command that runs the calling test alone.
pub fn this_test(directory: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env(VARIABLE, directory).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// What a child printed, once it has passed.
pub fn passed(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && text.contains(" 1 passed"), "{}: {text}", output.status);
    text
}

/// Calls `prepare` here and then `work` in a fresh process, both on one temporary directory.
pub fn in_fresh_process(
    prepare: impl FnOnce(&Path) -> Outcome,
    work: impl FnOnce(&Path) -> Outcome,
) -> Outcome {
    if let Some(directory) = given_directory() {
        return work(&directory);
    }
    let directory = tempfile::tempdir().unwrap();
    prepare(directory.path())?;
    passed(this_test(directory.path()).spawn().unwrap());
    Ok(())
}
