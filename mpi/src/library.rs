//! The MPI that the process has loaded. Nothing of it is needed to build this crate.
//!
//! Its handles are integers in MPICH and its kin, such as Cray's and Intel's, addresses in Open MPI,
//! and small constants in the standard ABI of MPI 5. On little-endian machines a word that starts as
//! 0 holds any of them, as an argument and as a result.

use std::collections::VecDeque;
use std::ffi::{c_char, c_int, c_void};

use fftsmith::Device;
use libloading::os::unix::{Library, RTLD_LAZY};

use crate::{Error, Exchange, Transfer};

/// The names under which a program such as Python may have loaded it, hidden from other libraries.
const NAMES: [&str; 6] = [
    "libmpi.so.40",
    "libmpi.so.12",
    "libmpich.so.12",
    "libmpi_abi.so.1",
    "libmpi_abi.so.0",
    "libmpi.so",
];

type Handle = usize;
type Query = unsafe extern "C" fn(Handle, *mut c_int) -> c_int;
type Start =
    unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int;
type Wait = unsafe extern "C" fn(*mut Handle, *mut [u64; 8]) -> c_int;

#[derive(Clone, Copy, PartialEq)]
enum Abi {
    Mpich,
    OpenMpi,
    Standard,
}

struct Functions {
    library: Library,
    abi: Abi,
}

impl Functions {
    fn find() -> Result<Self, Error> {
        let loaded = NAMES.iter().filter_map(|name| {
            // SAFETY: with this flag nothing is loaded, so no initializer runs.
            unsafe { Library::open(Some(*name), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
        });
        let mut found = [Library::this()]
            .into_iter()
            .chain(loaded)
            .map(|library| Self { library, abi: Abi::Mpich });
        let mut functions = found.find(Self::is_running).ok_or_else(|| {
            Error::Exchange(
                "the process has not called MPI_Init, or has called MPI_Finalize".into(),
            )
        })?;
        let (mut major, mut minor) = (-1, -1);
        if let Ok(version) = functions
            .get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("MPI_Abi_get_version")
        {
            // SAFETY: the function writes two integers, which are -1 for a library's own ABI.
            unsafe { version(&mut major, &mut minor) };
        }
        if major > 0 {
            functions.abi = Abi::Standard;
        } else if functions.address("ompi_mpi_byte").is_ok() {
            functions.abi = Abi::OpenMpi;
        }
        Ok(functions)
    }

    /// A symbol, which callers give the type that the standard does.
    fn get<T: Copy>(&self, name: &str) -> Result<T, Error> {
        // SAFETY: the result is a pointer, whose uses are unsafe in their turn.
        unsafe { self.library.get::<T>(name) }
            .map(|it| *it)
            .map_err(|_| Error::Exchange(format!("the MPI library has no {name}")))
    }

    fn address(&self, name: &str) -> Result<Handle, Error> {
        self.get::<*mut c_void>(name).map(<*mut c_void>::expose_provenance)
    }

    /// A predefined handle: the symbol of Open MPI, and the numbers of MPICH and of the standard.
    fn constant(&self, (symbol, mpich, standard): (&str, Handle, Handle)) -> Result<Handle, Error> {
        match self.abi {
            Abi::OpenMpi => self.address(symbol),
            Abi::Mpich => Ok(mpich),
            Abi::Standard => Ok(standard),
        }
    }

    fn is_running(&self) -> bool {
        let ask = |name| {
            let (function, mut answer) =
                (self.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(name).ok()?, 0);
            // SAFETY: both functions write one integer, and may be called at any time.
            (unsafe { function(&mut answer) } == 0).then_some(answer != 0)
        };
        (ask("MPI_Initialized"), ask("MPI_Finalized")) == (Some(true), Some(false))
    }

    fn check(&self, code: c_int) -> Result<(), String> {
        if code == 0 {
            return Ok(());
        }
        let (mut text, mut length) = ([0_u8; 2048], 0);
        if let Ok(describe) = self
            .get::<unsafe extern "C" fn(c_int, *mut c_char, *mut c_int) -> c_int>(
                "MPI_Error_string",
            )
        {
            // SAFETY: no library's MPI_MAX_ERROR_STRING is over 1024.
            unsafe { describe(code, text.as_mut_ptr().cast(), &mut length) };
        }
        Err(format!("MPI's error {code}: {}", String::from_utf8_lossy(&text[..length as usize])))
    }
}

/// A communicator of the MPI that the process has loaded and started: Open MPI, MPICH or one with its
/// ABI, or one with the standard ABI.
///
/// It is a duplicate, so its messages never meet the application's. It calls MPI from the thread that
/// uses it, which the level of `MPI_Init_thread` must allow.
pub struct Mpi {
    functions: Functions,
    communicator: Handle,
    byte: Handle,
    /// `MPI_Irecv` and `MPI_Isend`.
    starts: [Start; 2],
    wait: Wait,
    rank: usize,
    ranks: usize,
    batches: VecDeque<Vec<Handle>>,
}

impl Mpi {
    /// `MPI_COMM_WORLD`. All its ranks call this together.
    pub fn world() -> Result<Self, Error> {
        let functions = Functions::find()?;
        let world = functions.constant(("ompi_mpi_comm_world", 0x4400_0000, 0x101))?;
        // SAFETY: the communicator is predefined.
        unsafe { Self::duplicate(functions, world) }
    }

    /// The communicator that Fortran knows by this integer, which `MPI_Comm_c2f` gives. All its
    /// ranks call this together.
    ///
    /// # Safety
    ///
    /// The integer stands for a live communicator, or for `MPI_COMM_NULL`.
    pub unsafe fn from_fortran(communicator: i32) -> Result<Self, Error> {
        let functions = Functions::find()?;
        let convert = |name| functions.get::<unsafe extern "C" fn(c_int) -> Handle>(name);
        // SAFETY: both functions take any integer.
        let handle = unsafe {
            match functions.abi {
                Abi::Mpich => communicator as u32 as Handle,
                Abi::OpenMpi => convert("MPI_Comm_f2c")?(communicator),
                Abi::Standard => convert("MPI_Comm_fromint")?(communicator),
            }
        };
        if [0, functions.constant(("ompi_mpi_comm_null", 0x0400_0000, 0x100))?].contains(&handle) {
            return Err(Error::Argument("the communicator is null".into()));
        }
        // SAFETY: the caller vouches for the communicator.
        unsafe { Self::duplicate(functions, handle) }
    }

    /// # Safety
    ///
    /// The communicator is live.
    unsafe fn duplicate(functions: Functions, original: Handle) -> Result<Self, Error> {
        let ask = |name| {
            let mut answer = 0;
            // SAFETY: the caller vouches for the communicator, and the function writes one integer.
            let code = unsafe { functions.get::<Query>(name)?(original, &mut answer) };
            functions.check(code).map_err(Error::Exchange)?;
            Ok::<_, Error>(answer as usize)
        };
        if ask("MPI_Comm_test_inter")? != 0 {
            return Err(Error::Argument("the communicator joins two groups".into()));
        }
        let (rank, ranks) = (ask("MPI_Comm_rank")?, ask("MPI_Comm_size")?);
        let byte = functions.constant(("ompi_mpi_byte", 0x4c00_010d, 0x247))?;
        let (starts, wait) = (
            [functions.get("MPI_Irecv")?, functions.get("MPI_Isend")?],
            functions.get("MPI_Wait")?,
        );
        let (duplicate, mut communicator) = (
            functions.get::<unsafe extern "C" fn(Handle, *mut Handle) -> c_int>("MPI_Comm_dup")?,
            0,
        );
        // SAFETY: the caller vouches for the communicator, and the function writes one handle.
        let code = unsafe { duplicate(original, &mut communicator) };
        functions.check(code).map_err(Error::Exchange)?;
        Ok(Self {
            functions,
            communicator,
            byte,
            starts,
            wait,
            rank,
            ranks,
            batches: VecDeque::new(),
        })
    }
}

impl Exchange for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.ranks
    }

    fn takes_memory_of(&self, device: &Device) -> bool {
        let setting = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(|it| it != "0");
        let queries: &[&str] = match device.name().starts_with("cuda") {
            true => &["MPIX_Query_cuda_support"],
            false => &["MPIX_Query_rocm_support", "MPIX_Query_hip_support"],
        };
        let mut queries = queries
            .iter()
            .filter_map(|it| self.functions.get::<unsafe extern "C" fn() -> c_int>(it).ok());
        // SAFETY: the functions take nothing.
        let mut ask = || queries.any(|it| unsafe { it() } == 1);
        // The second variable is Cray's, whose MPI has no such function.
        setting("FFTSMITH_MPI_DIRECT")
            .or(setting("MPICH_GPU_SUPPORT_ENABLED"))
            .unwrap_or_else(&mut ask)
    }

    unsafe fn start(&mut self, batch: &[Transfer]) -> Result<(), String> {
        if !self.functions.is_running() {
            return Err("the process has called MPI_Finalize".into());
        }
        let mut requests = vec![0; batch.len()];
        for (&Transfer { peer, is_send, address, bytes }, request) in
            batch.iter().zip(&mut requests)
        {
            let (start, count) = (
                self.starts[usize::from(is_send)],
                c_int::try_from(bytes).map_err(|it| it.to_string())?,
            );
            // SAFETY: the caller vouches for the memory, and the communicator is live.
            self.functions.check(unsafe {
                start(address, count, self.byte, peer as c_int, 0, self.communicator, request)
            })?;
        }
        self.batches.push_back(requests);
        Ok(())
    }

    fn wait(&mut self) -> Result<(), String> {
        let mut requests = self.batches.pop_front().into_iter().flatten();
        requests.try_for_each(|mut request| {
            // SAFETY: each request is live, and no library's status is larger than this.
            self.functions.check(unsafe { (self.wait)(&mut request, &mut [0; 8]) })
        })
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if let (true, Ok(free)) = (
            self.functions.is_running(),
            self.functions.get::<unsafe extern "C" fn(*mut Handle) -> c_int>("MPI_Comm_free"),
        ) {
            // SAFETY: the communicator is live, and is ours.
            unsafe { free(&mut self.communicator) };
        }
    }
}
