//! `fftsmith exec`: runs a program on the drop-in libraries.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use crate::error::Error;

/// A symbol that is asked for without a version comes from the first that has it.
const LIBRARIES: [&str; 4] =
    ["librocfft.so.0", "libhipfft.so.0", "libcufft.so.12", "libcufft.so.11"];

fn is_folder_of_drop_ins(folder: &Path) -> bool {
    folder.join(LIBRARIES[0]).exists()
        && folder.join("../libfftsmith.so").exists()
        && folder.ends_with("fftsmith")
}

/// The value of `LD_PRELOAD` that puts the libraries of this installation first.
fn preloaded() -> Result<OsString, Error> {
    let command = env::current_exe()
        .map_err(|source| Error::Read { path: "/proc/self/exe".into(), source })?;
    let folder = command.ancestors().nth(2).unwrap_or(&command).join("lib/fftsmith");
    let refuse = |fault| Err(Error::DropIns { folder: folder.clone(), fault });
    if !is_folder_of_drop_ins(&folder) {
        return refuse("they are missing; `make install` puts them there, beside the command");
    }
    if folder.as_os_str().as_encoded_bytes().iter().any(|it| b" :".contains(it)) {
        return refuse("LD_PRELOAD cannot hold a path with a space or a colon");
    }
    let ours = LIBRARIES.map(|it| folder.join(it).into_os_string());
    Ok(Vec::from_iter(ours.into_iter().chain(env::var_os("LD_PRELOAD"))).join(":".as_ref()))
}

/// Gives the program's own status, or 128 and the signal that ended it, as a shell does.
pub fn exec(program: &[OsString]) -> Result<ExitCode, Error> {
    let failed = |source| Error::Write { path: env::temp_dir(), source };
    // The libraries count their plans, calls and refusals in it.
    let (mut tally, mut counts) = (tempfile::NamedTempFile::new().map_err(failed)?, [0; 24]);
    tally.as_file().set_len(counts.len() as u64).map_err(failed)?;
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])
        .map_err(Error::Signals)?;
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).env("LD_PRELOAD", preloaded()?).env("FFTSMITH_TALLY", tally.path());
    let cannot_run = |source| Error::Program { path: PathBuf::from(&program[0]), source };
    let mut child = command.spawn().map_err(cannot_run)?;
    let process = child.id() as libc::pid_t;
    thread::spawn(move || {
        // A terminal sends these two to the program as well.
        for signal in signals.forever().filter(|it| ![SIGINT, SIGQUIT].contains(it)) {
            // SAFETY: the function takes any numbers.
            unsafe { libc::kill(process, signal) };
        }
    });
    let status = child.wait().map_err(cannot_run)?;

    tally.read_exact(&mut counts).map_err(failed)?;
    let [plans, calls, refusals] = [0, 1, 2].map(|it| u64::from_ne_bytes(counts.as_chunks().0[it]));
    let refused = if refusals > 0 {
        format!(", calls refused as not supported: {refusals}")
    } else {
        String::new()
    };
    // The program's status matters more than a closed pipe.
    let _ =
        writeln!(io::stderr(), "fftsmith: plans served: {plans}, calls served: {calls}{refused}");
    Ok(ExitCode::from(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8))
}

/// Starts this command again without the drop-in libraries, if the loader would find them in the
/// place of the real ones.
pub fn leave_drop_ins() -> Result<(), Error> {
    let mut command = Command::new("/proc/self/exe");
    for name in ["LD_PRELOAD", "LD_LIBRARY_PATH"] {
        let all = Vec::from_iter(env::split_paths(&env::var_os(name).unwrap_or_default()));
        let is_ours = |it: &&PathBuf| {
            is_folder_of_drop_ins(it) || it.parent().is_some_and(is_folder_of_drop_ins)
        };
        let others = Vec::from_iter(all.iter().filter(|it| !is_ours(it)).map(|it| it.as_os_str()));
        if others.len() < all.len() {
            command.env(name, others.join(":".as_ref()));
        }
    }
    if command.get_envs().len() == 0 {
        return Ok(());
    }
    let source = command.arg0("fftsmith").args(env::args_os().skip(1)).exec();
    Err(Error::Program { path: "fftsmith".into(), source })
}
