//! Replacing a program's kernels with a user's text. This comes after every cache and pack, so it
//! works on whatever they hold, and puts nothing into them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use fftsmith_ir::{Binary, Kernel, Program};
use fftsmith_runtime as runtime;

use super::dump::warn_once;
use super::environment::variable;
use super::error::{InjectionFault, Refusal};
use super::{Backend, CompileError, Listing, Request, dump, lower, parallel};

/// The API's settings. A directory that is `None` is left to the environment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Edits {
    pub(crate) dump_dir: Option<PathBuf>,
    pub(crate) inject_dir: Option<PathBuf>,
    pub(crate) texts: BTreeMap<String, (Listing, Arc<str>)>,
}

/// What a program would be without injection, and what has replaced its kernels.
pub(crate) struct Injected {
    pub(crate) original: Arc<Program<Binary>>,
    texts: Vec<Text>,
}

/// A user's code for one kernel.
struct Text {
    kernel: String,
    /// Its file, or words for the API.
    origin: String,
    form: Listing,
    text: Arc<str>,
}

impl Edits {
    /// The directories to dump to and to inject from.
    fn directories(&self) -> [Option<PathBuf>; 2] {
        [(&self.dump_dir, "FFTSMITH_DUMP_DIR"), (&self.inject_dir, "FFTSMITH_INJECT_DIR")].map(
            |(given, name)| {
                given.clone().or_else(|| variable(name)).filter(|it| !it.as_os_str().is_empty())
            },
        )
    }

    pub(super) fn is_active(&self) -> bool {
        !self.texts.is_empty() || self.directories().iter().any(Option::is_some)
    }

    /// Dumps a request's program, and replaces the kernels for which there is a text.
    pub(super) fn apply(
        &self,
        request: &Request,
        original: Arc<Program<Binary>>,
    ) -> Result<(Arc<Program<Binary>>, Option<Injected>), CompileError> {
        let (backend, [dump_dir, inject_dir]) =
            (Backend::named(&request.target)?, self.directories());
        let lowered = lower(request, &backend)?.program;
        let replace = |binary: &Binary| {
            let (name, kernel) =
                (&binary.name, lowered.kernels.iter().find(|it| it.name == binary.name));
            match (&dump_dir, kernel) {
                (Some(directory), Some(kernel)) => dump::write(kernel, &backend, directory)?,
                (Some(_), None) => warn_once(format!("cannot dump {name}, which is from a pack")),
                (None, _) => {}
            }
            let text = match (self.texts.get(name).cloned(), &inject_dir) {
                (Some((form, text)), _) => {
                    let origin = format!("<the text given for {name}>");
                    Some(Text { kernel: name.clone(), origin, form, text })
                }
                (None, Some(directory)) => Text::choose(directory, name, kernel, &backend)?,
                (None, None) => None,
            };
            let Some(text) = text else {
                tracing::info!("{name} is not replaced");
                return Ok((binary.clone(), None));
            };
            Ok::<_, CompileError>((text.build(binary, &backend)?, Some(text)))
        };
        let (kernels, texts): (_, Vec<_>) =
            parallel::map(&original.kernels, replace)?.into_iter().unzip();
        let texts: Vec<_> = texts.into_iter().flatten().collect();
        if texts.is_empty() {
            return Ok((original, None));
        }
        let program = Program::clone(&original).with_kernels(kernels);
        Ok((program.into(), Some(Injected { original, texts })))
    }
}

impl Text {
    /// The file that replaces a kernel. Where both forms are there, as after a dump, it is the
    /// assembly unless the LLVM IR is edited.
    fn choose(
        directory: &Path,
        name: &str,
        kernel: Option<&Kernel>,
        backend: &Backend,
    ) -> Result<Option<Self>, CompileError> {
        // A mistyped name would otherwise replace nothing, in silence.
        fs::read_dir(directory).map_err(|cause| unreadable(directory, &cause))?;
        let is_edited = |it: &Self| match kernel {
            Some(kernel) => Ok(!backend.listing(kernel, it.form)?.lines().eq(it.text.lines())),
            None => Ok::<_, CompileError>(true),
        };
        let [assembly, llvm] =
            [Listing::Assembly, Listing::Llvm].map(|it| Self::read(directory, name, it));
        Ok(match (assembly?, llvm?) {
            // A dump for the CPU is only for reading, and does no harm while it stays so.
            (Some(assembly), llvm)
                if !backend.takes_injection()
                    && !is_edited(&assembly)?
                    && !llvm.as_ref().map_or(Ok(false), is_edited)? =>
            {
                None
            }
            (Some(assembly), Some(llvm)) if is_edited(&llvm)? => {
                if is_edited(&assembly)? {
                    let message = format!("both this and {} are edited; remove one", llvm.origin);
                    return Err(assembly.refuse((InjectionFault::Ambiguous, None, message)));
                }
                Some(llvm)
            }
            (assembly, llvm) => assembly.or(llvm),
        })
    }

    fn read(directory: &Path, kernel: &str, form: Listing) -> Result<Option<Self>, CompileError> {
        let path = dump::file(directory, kernel, form);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|cause| unreadable(&path, &cause))?,
        };
        // Only comments can hold what is not ASCII, so their encoding does not matter.
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into();
        Ok(Some(Self { kernel: kernel.into(), origin: path.display().to_string(), form, text }))
    }

    fn build(&self, original: &Binary, backend: &Backend) -> Result<Binary, CompileError> {
        // Assemblers would take it for the end of the text.
        if let Some(index) = self.text.lines().position(|line| line.contains('\0')) {
            let message = "it holds a NUL; save it as UTF-8".into();
            return Err(self.refuse((InjectionFault::Invalid, Some(index + 1), message)));
        }
        let binary =
            backend.inject(original, self.form, &self.text).map_err(|it| self.refuse(it))?;
        warn_once(format!("injecting {} in place of the kernel {}", self.origin, self.kernel));
        Ok(binary)
    }

    fn refuse(&self, (fault, line, message): Refusal) -> CompileError {
        CompileError::Injection { origin: self.origin.clone(), line, fault, message }
    }
}

impl Injected {
    /// The fault in an injected text, if that is why the driver's assembler refused a kernel.
    pub(crate) fn blame(&self, error: &runtime::Error) -> Option<CompileError> {
        let runtime::Error::Load { kernel, log, .. } = error else { return None };
        let text = self.texts.iter().find(|it| it.kernel == *kernel)?;
        let (line, message) = first_error(log)?;
        let line = line.filter(|_| text.form == Listing::Assembly);
        Some(text.refuse((InjectionFault::Invalid, line, message.into())))
    }
}

/// The line and the words of the first error in a log of the form `..., line 7; error   : words`.
fn first_error(log: &str) -> Option<(Option<usize>, &str)> {
    let first = log.lines().find(|it| it.contains("error") || it.contains("fatal"))?;
    let (head, message) = first.split_once(" : ").unwrap_or(("", first));
    let line = || head.split_once(", line ")?.1.split_once(';')?.0.parse().ok();
    Some((line(), message))
}

fn unreadable(path: &Path, cause: &io::Error) -> CompileError {
    let (origin, message) = (path.display().to_string(), cause.to_string());
    CompileError::Injection { origin, line: None, fault: InjectionFault::Unreadable, message }
}

#[cfg(test)]
mod tests {
    use super::first_error;

    #[test]
    fn the_driver_s_log_gives_a_line_where_it_has_one() {
        let log = "ptxas application ptx input, line 31; error   : Unknown symbol '%r99'\n\
                   ptxas fatal   : Ptx assembly aborted due to errors";
        assert_eq!(first_error(log), Some((Some(31), "Unknown symbol '%r99'")));
        assert_eq!(first_error("ptxas fatal   : Unresolved"), Some((None, "Unresolved")));
        assert_eq!(first_error(""), None);
    }
}
