//! Runs LLVM on text that a user wrote: assembly, or LLVM IR.
//!
//! Nothing has verified such text, and LLVM ends the process on some faults, such as an operation
//! that the processor lacks. So it runs on a thread of its own, which such a fault stops for good.

use std::cell::OnceCell;
use std::ffi::{CStr, c_char};
use std::sync::{Once, mpsc};
use std::thread;

use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{FlagBehavior, Module};
use inkwell::support::error_handling::install_fatal_error_handler;
use inkwell::targets::{FileType, TargetMachine};

use crate::pipeline::{generate, target_machine, with_context};
use crate::{Error, Machine, Vendor};

/// What a main thread has. LLVM recurses deeply on large kernels.
const STACK_BYTES: usize = 8 << 20;

/// The names by which LLVM's messages refer to the text.
const ASSEMBLY: &str = "<inline asm>";
const IR: &str = "<injected>";

/// Why a text cannot replace a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The kind of fault.
    pub fault: Fault,
    /// Its line, from 1, where it has one.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

/// The kinds of [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The text does not assemble, compile or link.
    Invalid,
    /// The kernel would have to be launched in another way.
    Signature,
    /// The code is for another processor.
    Target,
}

impl Fault {
    /// A refusal of this kind.
    pub fn at(self, line: Option<usize>, message: impl ToString) -> Refusal {
        Refusal { fault: self, line, message: message.to_string() }
    }
}

type Outcome = Result<Vec<u8>, Refusal>;

/// The object file for assembly. The C API has no assembler, so the text goes through a module
/// that holds nothing else but one flag.
pub fn assemble<V: Vendor>(text: &str, vendor: &V, flag: (&'static str, u64)) -> Outcome {
    let text = text.to_owned();
    isolated(vendor, ASSEMBLY, move |context, machine| {
        let module = context.create_module("injected");
        module.set_triple(&machine.get_triple());
        let value = context.i32_type().const_int(flag.1, false);
        module.add_basic_value_flag(flag.0, FlagBehavior::Error, value);
        module.set_inline_assembly(&text);
        generate(&module, machine, FileType::Object).map(Ok)
    })
}

/// LLVM IR in the form [`Vendor::OUTPUT`].
pub fn compile_ir<V: Vendor>(text: &str, vendor: &V) -> Outcome {
    let (text, form) = (text.to_owned(), V::OUTPUT);
    isolated(vendor, IR, move |context, machine| {
        let buffer = MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), IR);
        let module = context.create_module_from_ir(buffer)?;
        if let Some((word, message)) = other_target(&module, machine) {
            return Ok(Err(Fault::Target.at(line_of(&text, word), message)));
        }
        module.verify()?;
        generate(&module, machine, form).map(Ok)
    })
}

/// The number of the first line that has this word.
pub fn line_of(text: &str, word: &str) -> Option<usize> {
    text.lines().position(|line| line.contains(word)).map(|index| index + 1)
}

/// If a module asks for another target, the keyword that does, and a message.
fn other_target(module: &Module, machine: &TargetMachine) -> Option<(&'static str, String)> {
    let differs = |word, found: &CStr, wanted: &CStr| {
        (found != wanted).then(|| (word, format!("it is for {found:?}, not {wanted:?}")))
    };
    let (triple, processor) = (machine.get_triple(), machine.get_cpu());
    differs("target triple", module.get_triple().as_str(), triple.as_str()).or_else(|| {
        module.get_functions().find_map(|function| {
            let named = function.get_string_attribute(AttributeLoc::Function, "target-cpu")?;
            differs("target-cpu", named.get_string_value(), &processor)
        })
    })
}

thread_local! {
    /// Where a thread of [`isolated`] sends the message of a fatal error.
    static LAST_WORDS: OnceCell<Box<dyn Fn(String)>> = const { OnceCell::new() };
}

fn isolated<V: Vendor>(
    vendor: &V,
    source: &str,
    work: impl FnOnce(&Context, &TargetMachine) -> Result<Outcome, Error> + Send + 'static,
) -> Outcome {
    static HANDLER: Once = Once::new();
    // This thread holds the guard, since the other may never drop it.
    let _state = V::setup().enter();
    // SAFETY: LLVM is linked privately, so it has no other handler.
    HANDLER.call_once(|| unsafe { install_fatal_error_handler(stop) });

    let Machine { triple, processor, features } = vendor.machine();
    let (triple, processor) = (triple.to_owned(), processor.to_owned());
    let (sender, receiver) = mpsc::channel();
    let started = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let fatal = sender.clone();
        let report = move |message| drop(fatal.send(Err(Error::Llvm(message))));
        LAST_WORDS.with(|cell| drop(cell.set(Box::new(report))));
        let machine = target_machine(&Machine { triple: &triple, processor: &processor, features });
        let outcome = machine.and_then(|machine| with_context(|context| work(context, &machine)));
        drop(sender.send(outcome));
    });
    let outcome =
        started.map_err(Error::llvm).and_then(|_| receiver.recv().map_err(Error::llvm)?);
    outcome.unwrap_or_else(|error| match error {
        Error::Llvm(message) => Err(located(&message, source)),
        other => Err(Fault::Invalid.at(None, other)),
    })
}

/// LLVM ends the process when this returns, and its frames cannot be unwound.
extern "C" fn stop(message: *const c_char) {
    // SAFETY: LLVM passes a C string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    let reported = LAST_WORDS.try_with(|cell| cell.get().map(|report| report(message.to_string())));
    if let Ok(Some(())) = reported {
        loop {
            thread::park();
        }
    }
    eprintln!("LLVM ERROR: {message}");
}

/// The first of LLVM's messages, which start with `SOURCE:LINE:COLUMN: ` if they have a place.
fn located(messages: &str, source: &str) -> Refusal {
    let first = messages.lines().next().unwrap_or_default();
    let place = || {
        let (line, rest) = first.strip_prefix(source)?.strip_prefix(':')?.split_once(':')?;
        Some((Some(line.parse().ok()?), rest.split_once(": ")?.1))
    };
    let (line, message) = place().unwrap_or((None, first.trim_start_matches("<unknown>:0: ")));
    Fault::Invalid.at(line, message.trim_start_matches("error: "))
}
