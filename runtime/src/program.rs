//! Loading and launching programs.

use std::num::NonZero;
use std::ptr;
use std::sync::Arc;

use fftsmith_ir::{Argument, Binary, Bindings, Expr, Launch, Operand, Program, Setup, Table};

use crate::brief::{self, Brief};
use crate::driver::Function;
use crate::fork::Section;
use crate::residents::{KernelKey, TableKey};
use crate::team::{THREAD_SHARE, Team};
use crate::{Device, Error, Memory, Stream};

/// The 4096 bytes of arguments that both vendors allow, with the first workgroup's number.
const MAX_WORDS: usize = 512;

/// As many as most launches have. Room for more takes longer to clear.
const FEW_WORDS: usize = 16;

/// About what a driver keeps for a kernel beside its code.
const MODULE_BYTES: usize = 16 << 10;

/// A program whose kernels and tables are on a device. Each outlasts its launches.
pub struct Loaded {
    device: Device,
    program: Arc<Program<Binary>>,
    kernels: Vec<Arc<dyn Function>>,
    /// Each is there once loading has ended.
    tables: Vec<Option<Arc<Memory>>>,
    /// Only on the CPU.
    team: Option<Team>,
}

/// A kernel or a table on a device, which several programs may share.
pub struct Resident {
    /// A number that no other has while this one is loaded.
    pub identity: usize,
    /// Its size.
    pub bytes: usize,
}

/// What differs from one run of a program to the next.
pub struct Call<'a> {
    /// The extents and strides.
    pub bindings: &'a Bindings,
    /// For an array, its address and 0. For an input without axes, its two words.
    pub operands: &'a dyn Fn(Operand) -> [u64; 2],
    /// The address of the workspace, or [`Device::blank`] if it is empty.
    pub workspace: usize,
}

/// Checks what launching takes for granted.
fn check(program: &Program<Binary>) -> Result<(), Error> {
    let require = |holds: bool, fault| if holds { Ok(()) } else { Err(Error::Malformed(fault)) };
    for kernel in &program.kernels {
        require(kernel.workgroup_size > 0 && !kernel.code.is_empty(), "a kernel is empty")?;
    }
    let setups = program.tables.iter().flat_map(Table::launches);
    for launch in program.launches.iter().chain(setups.clone()) {
        require(launch.kernel < program.kernels.len(), "a launch names no kernel")?;
        require(launch.arguments.len() < MAX_WORDS, "a launch has too many arguments")?;
        let known = launch.arguments.iter().all(|argument| match *argument {
            Argument::Table(table) => table < program.tables.len(),
            Argument::Scalar { word, .. } => word < 2,
            _ => true,
        });
        require(known, "an argument names no table or word")?;
    }
    let is_at_hand = |argument: &Argument| match *argument {
        Argument::Table(table) => program.tables[table].given().is_some(),
        Argument::Array(operand) => operand == Operand::Output(0),
        Argument::Scalar { .. } => false,
        Argument::Workspace(_) | Argument::Integer(_) => true,
    };
    let mut arguments = setups.flat_map(|launch| &launch.arguments);
    require(arguments.all(is_at_hand), "a table's set-up needs what it cannot have")?;
    Ok(())
}

fn count(expr: &Expr, bindings: &Bindings) -> Result<u64, Error> {
    u64::try_from(expr.eval(bindings)?).map_err(|_| Error::Malformed("a size is negative"))
}

impl Device {
    /// Loads those kernels and tables of a program that the device does not hold yet.
    ///
    /// # Safety
    ///
    /// The binaries are whole ones from a back end: drivers read them without knowing their size.
    pub unsafe fn load(self, program: Arc<Program<Binary>>) -> Result<Loaded, Error> {
        // SAFETY: the caller vouches for the binaries.
        unsafe { self.load_with(program, &|_| None, None) }
    }

    /// The same, but each new kernel is loaded from what `translated` gives, if the driver takes it.
    /// On the CPU, its launches take up to `threads`.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and each translation is a whole one of that binary.
    pub unsafe fn load_with(
        self,
        program: Arc<Program<Binary>>,
        translated: &dyn Fn(&Binary) -> Option<Arc<[u8]>>,
        threads: Option<NonZero<usize>>,
    ) -> Result<Loaded, Error> {
        check(&program)?;
        let _section = Section::slow();
        let (driver, residents) = (self.0.driver, &self.0.residents);
        let kernel = |binary: &Binary| {
            residents.kernels.share(KernelKey::of(binary), || {
                tracing::debug!("loading {} on {}", binary.name, self.name());
                let quick = translated(binary).and_then(|code| {
                    let loaded = driver.load(binary, &code);
                    loaded
                        .inspect_err(|error| tracing::warn!("{error}; loading its PTX instead"))
                        .ok()
                });
                quick.map_or_else(|| driver.load(binary, &binary.code), Ok).map(Arc::from)
            })
        };
        let scratch_bytes = program.kernels.iter().map(|it| it.launch_bytes as usize).max();
        let team = self.is_cpu().then(|| Team::new(threads, scratch_bytes.unwrap_or(0)));
        let team = team.transpose()?;
        let tables = vec![None; program.tables.len()];
        let mut loaded = Loaded { device: self, program, kernels: Vec::new(), tables, team };
        for binary in &loaded.program.kernels {
            loaded.kernels.push(kernel(binary)?);
        }
        let mut numbers: Vec<usize> = (0..loaded.tables.len()).collect();
        numbers.sort_by_key(|&number| loaded.program.tables[number].given().is_none());
        for number in numbers {
            let table = &loaded.program.tables[number];
            let make = || match table {
                Table::Given(bytes) => self.upload(bytes),
                // SAFETY: the caller vouches for the binaries, and the given tables came first.
                Table::Computed(setup) => unsafe { loaded.compute(setup) },
            };
            let key = TableKey::of(table, &loaded.program);
            loaded.tables[number] = Some(residents.tables.share(key, || make().map(Arc::new))?);
        }
        Ok(loaded)
    }
}

impl Loaded {
    /// The program.
    pub fn program(&self) -> &Arc<Program<Binary>> {
        &self.program
    }

    /// The device that it is on.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Its kernels and tables.
    pub fn residents(&self) -> impl Iterator<Item = Resident> {
        let overhead = if self.device.is_cpu() { 4096 } else { MODULE_BYTES };
        let kernels = self.kernels.iter().zip(&self.program.kernels).map(move |(it, binary)| {
            Resident { identity: Arc::as_ptr(it).addr(), bytes: binary.code.len() + overhead }
        });
        let table =
            |it: &Arc<Memory>| Resident { identity: Arc::as_ptr(it).addr(), bytes: it.bytes() };
        kernels.chain(self.tables.iter().flatten().map(table))
    }

    /// The size of the workspace. It also tries every other size of the call, so that a call that
    /// passes here does not fail on one halfway.
    pub fn workspace_bytes(&self, bindings: &Bindings) -> Result<usize, Error> {
        for launch in &self.program.launches {
            count(&launch.groups, bindings)?;
            for argument in &launch.arguments {
                if let Argument::Workspace(expr) | Argument::Integer(expr) = argument {
                    expr.eval(bindings)?;
                }
            }
        }
        Ok(count(&self.program.workspace, bindings)? as usize)
    }

    /// The call with these bindings as a [`Brief`], if it is one. The program has so many `inputs`.
    pub fn brief(&self, bindings: &Bindings, inputs: usize) -> Option<Brief> {
        let [launch] = &self.program.launches[..] else { return None };
        let (binary, entry) =
            (&self.program.kernels[launch.kernel], self.kernels[launch.kernel].on_host()?);
        let groups = count(&launch.groups, bindings).ok()?;
        let is_brief = groups.saturating_mul(binary.work.into()) < THREAD_SHARE
            && binary.launch_bytes as usize <= brief::SCRATCH_BYTES
            && launch.arguments.len() <= brief::WORDS;
        let mut brief = is_brief.then(|| Brief {
            entry,
            groups,
            words: [0; brief::WORDS],
            arrays: Vec::new(),
        })?;
        let call = Call { bindings, operands: &|_| [0; 2], workspace: 0 };
        for (word, argument) in launch.arguments.iter().enumerate() {
            match *argument {
                Argument::Array(Operand::Input(input)) => brief.arrays.push((word, input)),
                Argument::Array(Operand::Output(output)) => {
                    brief.arrays.push((word, inputs + output))
                }
                Argument::Table(_) | Argument::Integer(_) => {
                    brief.words[word] = self.word(argument, &call).ok()?
                }
                Argument::Scalar { .. } | Argument::Workspace(_) => return None,
            }
        }
        Some(brief)
    }

    /// Queues the launches, without allocating.
    ///
    /// # Safety
    ///
    /// The program is for this device's target, and the call is in its class of layouts. The
    /// arrays and the workspace are large enough, and are neither freed nor used in a conflicting
    /// way until the launches end; [`Stream::submit`] sees to that for [`Memory`].
    ///
    /// # Panics
    ///
    /// If the stream is another device's.
    pub unsafe fn launch(&self, stream: &Stream, call: &Call<'_>) -> Result<(), Error> {
        stream.assert_on(self.device.0.driver);
        // SAFETY: the caller vouches for the call.
        unsafe { self.queue(&self.program.launches, stream, call) }
    }

    /// Runs a table's set-up, and waits for it.
    ///
    /// # Safety
    ///
    /// It is one of this program's, whose given tables are loaded.
    unsafe fn compute(&self, setup: &Setup) -> Result<Memory, Error> {
        let (device, stream) = (self.device, self.device.stream());
        let (table, workspace) = (device.allocate(setup.bytes)?, device.allocate(setup.workspace)?);
        let call = Call {
            bindings: &Bindings::default(),
            operands: &|_| [table.address() as u64, 0],
            workspace: workspace.address(),
        };
        // SAFETY: both allocations have the sizes that the launches need, and outlive the wait.
        let queued = unsafe { self.queue(&setup.launches, stream, &call) };
        queued.and(stream.synchronize())?;
        Ok(table)
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    unsafe fn queue(
        &self,
        launches: &[Launch],
        stream: &Stream,
        call: &Call<'_>,
    ) -> Result<(), Error> {
        let team = self.team.as_ref().map(|team| ptr::from_ref(team).expose_provenance());
        let handle = team.unwrap_or(stream.handle());
        launches.iter().try_for_each(|launch| {
            let groups = count(&launch.groups, call.bindings)?;
            if groups == 0 {
                return Ok(());
            }
            let (mut few, mut many);
            let words = match launch.arguments.len() {
                count @ ..FEW_WORDS => {
                    few = [0; FEW_WORDS];
                    &mut few[..=count]
                }
                count => {
                    many = [0; MAX_WORDS];
                    &mut many[..=count]
                }
            };
            for (word, argument) in words.iter_mut().zip(&launch.arguments) {
                *word = self.word(argument, call)?;
            }
            // SAFETY: the caller vouches for the call. Releasing a kernel or a table waits for it.
            unsafe { self.kernels[launch.kernel].launch(handle, groups, words) }
        })
    }

    fn word(&self, argument: &Argument, call: &Call<'_>) -> Result<u64, Error> {
        Ok(match argument {
            Argument::Array(operand) => (call.operands)(*operand)[0],
            Argument::Scalar { input, word } => (call.operands)(Operand::Input(*input))[*word],
            Argument::Table(table) => self.tables[*table]
                .as_ref()
                .ok_or(Error::Malformed("a table is missing"))?
                .address() as u64,
            Argument::Workspace(offset) => {
                (call.workspace as u64).wrapping_add_signed(offset.eval(call.bindings)?)
            }
            Argument::Integer(value) => value.eval(call.bindings)? as u64,
        })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let residents = &self.device.0.residents;
        let frees_kernel = self.kernels.iter().any(|it| Arc::strong_count(it) == 1);
        let frees_table = self.tables.iter().flatten().any(|it| Arc::strong_count(it) == 1);
        self.kernels.clear();
        self.tables.clear();
        if frees_kernel || frees_table {
            residents.kernels.sweep();
            residents.tables.sweep();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_kernels_and_tables_are_loaded_once_and_freed_with_their_last_user() {
        let load = |table: &[u8]| {
            let (name, code) = ("never_run".into(), [0].into());
            let kernel = Binary {
                name,
                code,
                workgroup_size: 1,
                shared_bytes: 0,
                launch_bytes: 0,
                work: 0,
                resources: None,
            };
            let (kernels, tables) = (vec![kernel], vec![Table::Given(table.into())]);
            let program =
                Program { kernels, launches: Vec::new(), tables, workspace: Expr::Const(0) };
            // SAFETY: the CPU's driver only copies the code.
            unsafe { Device::cpu().load(Arc::new(program)) }.unwrap()
        };
        let [a, b, c] = [b"one", b"one", b"two"].map(|table| load(table));
        assert!(Arc::ptr_eq(&a.kernels[0], &c.kernels[0]));
        let [table, same, other] =
            [&a, &b, &c].map(|it| Arc::downgrade(it.tables[0].as_ref().unwrap()));
        assert!(table.ptr_eq(&same) && !table.ptr_eq(&other));
        let bytes = Arc::downgrade(a.program.tables[0].given().unwrap());
        drop((a, b));
        assert_eq!((table.strong_count(), bytes.strong_count()), (0, 0));
    }
}
