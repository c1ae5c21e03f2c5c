//! Running a test on several ranks: as threads, or as processes under each MPI.

use std::collections::VecDeque;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{env, thread};

use fftsmith::{Device, DeviceOptions};
use fftsmith_mpi::{Exchange, Mpi, Transfer};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

/// An application's own exchange, between threads.
pub struct Channels {
    rank: usize,
    senders: Vec<Sender<Vec<u8>>>,
    receivers: Vec<Receiver<Vec<u8>>>,
    /// The peer, the address and the size of each receive.
    batches: VecDeque<Vec<[usize; 3]>>,
}

impl Exchange for Channels {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.senders.len()
    }

    unsafe fn start(&mut self, batch: &[Transfer]) -> Result<(), String> {
        for it in batch.iter().filter(|it| it.is_send) {
            // SAFETY: the caller vouches for the memory.
            let bytes = unsafe { std::slice::from_raw_parts(it.address, it.bytes) };
            self.senders[it.peer].send(bytes.to_vec()).map_err(|it| it.to_string())?;
        }
        let receives = batch.iter().filter(|it| !it.is_send);
        self.batches.push_back(
            receives.map(|it| [it.peer, it.address.expose_provenance(), it.bytes]).collect(),
        );
        Ok(())
    }

    fn wait(&mut self) -> Result<(), String> {
        for [peer, address, size] in self.batches.pop_front().unwrap() {
            let bytes = self.receivers[peer].recv().map_err(|it| it.to_string())?;
            // SAFETY: the memory is valid until this returns.
            unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size) }
                .copy_from_slice(&bytes);
        }
        Ok(())
    }
}

/// The result of each rank.
pub fn on_threads<T: Send>(ranks: usize, work: impl Fn(Channels) -> T + Sync) -> Vec<T> {
    let new = |rank| Channels {
        rank,
        senders: Vec::new(),
        receivers: Vec::new(),
        batches: VecDeque::new(),
    };
    let mut all = Vec::from_iter((0..ranks).map(new));
    for (from, to) in (0..ranks).flat_map(|from| (0..ranks).map(move |to| (from, to))) {
        let (sender, receiver) = channel();
        all[from].senders.push(sender);
        all[to].receivers.push(receiver);
    }
    thread::scope(|scope| {
        let threads = Vec::from_iter(all.into_iter().map(|it| scope.spawn(|| work(it))));
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

/// The simulator's GPU for a rank.
pub fn simulated_gpu(rank: usize) -> Device {
    let library = env::current_exe().unwrap().with_file_name("libhip_sim.so");
    DeviceOptions::new().hip_library(library).name(format!("hip:{}", rank % 2)).open().unwrap()
}

/// The commands that start each MPI, and its library.
pub const OPEN_MPI: (&[&str], &str) = (&["mpiexec.openmpi", "mpiexec"], "libmpi.so.40");
pub const MPICH: (&[&str], &str) = (&["mpiexec.mpich"], "libmpich.so.12");

/// Runs the calling test again on each rank, where it does its work with a source of communicators.
pub fn under(
    (commands, library): (&[&str], &str),
    ranks: &[usize],
    work: impl FnOnce(&dyn Fn() -> Mpi),
) {
    if env::var_os("FFTSMITH_TEST_RANK").is_some() {
        // SAFETY: the functions have these types, and MPI is started and ended once.
        unsafe {
            let library =
                Box::leak(Box::new(Library::open(Some(library), RTLD_NOW | RTLD_GLOBAL).unwrap()));
            assert_eq!(
                library.get::<unsafe extern "C" fn(*mut u8, *mut u8) -> i32>("MPI_Init").unwrap()(
                    null_mut(),
                    null_mut()
                ),
                0
            );
            work(&|| Mpi::world().unwrap());
            assert_eq!(library.get::<unsafe extern "C" fn() -> i32>("MPI_Finalize").unwrap()(), 0);
        }
        return;
    }
    let Some(command) =
        commands.iter().find(|it| Command::new(it).arg("--version").output().is_ok())
    else {
        return eprintln!("skipped: there is no {}", commands[0]);
    };
    for count in ranks {
        let mut launch = Command::new(command);
        launch.args(["-n", &count.to_string()]).arg(env::current_exe().unwrap());
        launch.args([
            "--exact",
            thread::current().name().unwrap(),
            "--nocapture",
            "--include-ignored",
        ]);
        let allowed = [
            "FFTSMITH_TEST_RANK",
            "OMPI_ALLOW_RUN_AS_ROOT",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
            "OMPI_MCA_rmaps_base_oversubscribe",
        ];
        launch
            .envs(allowed.map(|it| (it, "1")))
            .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe");
        let output = launch.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && text.contains("1 passed"), "{text}");
    }
}
