//! What is compiled and loaded how often, and the disk cache among many processes.
//!
//! `FFTSMITH_TEST_KILLS` is the number of writers to kill.

use std::ffi::c_int;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use fftsmith::__private::kernels_compiled;
use fftsmith::{Compiler, Layouts, Plan};
use fftsmith_cache::{Directory, Kind as Stored};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::devices::{self, Outcome};
use crate::processes::{given_directory, in_fresh_process, passed, this_test};
use crate::transform::{Kind, Transform};

fn rows(batch: usize, n: usize) -> Transform {
    Transform::new(Kind::Fft, &[batch, n], &[1])
}

fn files(directory: &Path, kind: Option<Stored>) -> Vec<PathBuf> {
    let items = Directory::new(directory, None).items().unwrap().into_iter();
    items.filter(|item| item.kind == kind).map(|item| item.path).collect()
}

/// A child's work: it checks the transforms of these lengths, and prints how much it compiled.
fn check_through(directory: &Path, lengths: impl IntoIterator<Item = usize>) -> Outcome {
    let device = devices::options().name("cpu").cache_dir(directory).open()?;
    lengths.into_iter().try_for_each(|n| rows(2, n).check(&device))?;
    println!("compiled={} ", kernels_compiled());
    Ok(())
}

fn compiled(printed: &str) -> usize {
    printed.split_once("compiled=").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn batches_from_1_to_1000_compile_once() -> Outcome {
    let work = |_: &Path| {
        let device = devices::options().name("cpu").open()?;
        (1..=1000).try_for_each(|batch| rows(batch, 4).check(&device))?;
        assert_eq!(kernels_compiled(), 1);
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn the_tables_of_a_large_prime_are_not_stored_and_are_computed_once() -> Outcome {
    let work = |directory: &Path| {
        let device = devices::options().name("cpu").cache_dir(directory).open()?;
        let forward = Transform { double: true, ..rows(1, 30_011) };
        let plan = Plan::new(&device, &forward.graph())?;
        let _live = plan.prepare(&[("n0", 1), ("n1", 30_011)], &Layouts::new())?;
        let (_, tables) = fftsmith_runtime::Device::cpu().loads();
        forward.check(&device)?;
        forward.inverse().check(&device)?;
        assert_eq!(fftsmith_runtime::Device::cpu().loads().1, tables);
        // The chirp alone has 480 kB.
        for program in files(directory, Some(Stored::Program)) {
            let bytes = fs::metadata(program).unwrap().len();
            assert!(bytes < 400_000, "{bytes}");
        }
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn sixteen_thousand_live_plans_load_nothing_twice() -> Outcome {
    let work = |_: &Path| {
        let lengths = (1..).filter(|&n| (1024 * 729 * 125 * 49_usize).is_multiple_of(n)).take(100);
        let graphs: Vec<_> = lengths.map(|n| (n, rows(1, n).graph())).collect();
        // Even plans of separately opened devices share.
        let hundred = || {
            let prepare = |&(n, ref graph)| {
                let plan = Plan::new(&devices::options().name("cpu").open()?, graph)?;
                plan.prepare(&[("n0", 3), ("n1", n)], &Layouts::new())
            };
            graphs.iter().map(prepare).collect::<Result<Vec<_>, _>>()
        };
        let counts = || (kernels_compiled(), fftsmith_runtime::Device::cpu().loads());
        let mut live = hundred()?;
        let first @ (compiled, (loaded, _)) = counts();
        assert!(loaded >= 100 && loaded == compiled, "{first:?}");
        while live.len() < 16_000 {
            live.extend(hundred()?);
        }
        assert_eq!(counts(), first);
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn plans_share_the_kernels_that_they_have_in_common() -> Outcome {
    let work = |_: &Path| {
        // Images too large for one kernel, whose rows are alike.
        let compiles = |axes: &[usize]| {
            let image = Transform { named: false, ..Transform::new(Kind::Fft, &[512, 1024], axes) };
            let (graph, before) = (image.graph(), kernels_compiled());
            let compiler = Compiler::new("cpu").no_cache_dir();
            compiler.compile(&graph).map(|it| (it.kernels.len(), kernels_compiled() - before))
        };
        assert_eq!([compiles(&[1])?, compiles(&[0, 1])?], [(1, 1), (2, 1)]);
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn thirty_two_processes_compile_each_kernel_about_once() -> Outcome {
    if let Some(directory) = given_directory() {
        // The parent closes the pipes together, which starts all at once.
        io::read_to_string(io::stdin()).unwrap();
        return check_through(&directory, 2..22);
    }
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("new");
    let start = |_| this_test(&directory).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut children: Vec<_> = (0..32).map(start).collect();
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    let compiles: usize = children.into_iter().map(|child| compiled(&passed(child))).sum();

    let kernels = files(&directory, Some(Stored::Kernel)).len();
    println!("{compiles} compiles of {kernels} kernels");
    assert!(kernels >= 20 && 2 * compiles <= 3 * kernels, "{compiles} compiles of {kernels}");
    assert_eq!(files(&directory, None), [] as [PathBuf; 0]);
    Ok(())
}

const RLIMIT_FSIZE: c_int = 1;
const RLIMIT_CORE: c_int = 4;
const SIGXFSZ: c_int = 25;
const SIG_DFL: usize = 0;

unsafe extern "C" {
    fn setrlimit(resource: c_int, limits: &[u64; 2]) -> c_int;
    fn signal(number: c_int, handler: usize) -> usize;
}

/// Has the system kill a child when it has written `bytes` of a file, with no destructor run.
fn kill_in_mid_write(directory: &Path, bytes: u64) {
    let limit = move || {
        // SAFETY: these are plain system calls, which may come between `fork` and `exec`.
        unsafe {
            signal(SIGXFSZ, SIG_DFL);
            setrlimit(RLIMIT_CORE, &[0; 2]);
            setrlimit(RLIMIT_FSIZE, &[bytes; 2]);
        }
        Ok(())
    };
    // SAFETY: `limit` neither allocates nor locks.
    let output = unsafe { this_test(directory).pre_exec(limit).output().unwrap() };
    assert_eq!(output.status.signal(), Some(SIGXFSZ));
}

#[test]
fn results_are_right_after_kills_cuts_and_flipped_bits() -> Outcome {
    if let Some(directory) = given_directory() {
        return check_through(&directory, [4, 6, 8]);
    }
    let (root, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(5));
    let directory = root.path();
    let run = || compiled(&passed(this_test(directory).spawn().unwrap()));
    let all = || [Stored::Program, Stored::Kernel].map(|it| files(directory, Some(it))).concat();
    let kernels = run();

    let kills = env::var("FFTSMITH_TEST_KILLS").map_or(20, |count| count.parse().unwrap());
    for _ in 0..kills {
        // The child must write a program again, and half of the time its kernel before that.
        let mut lost = files(directory, Some(Stored::Program));
        lost.extend(files(directory, Some(Stored::Kernel)).into_iter().filter(|_| random.random()));
        let shortest = lost.iter().map(|file| fs::metadata(file).unwrap().len()).min().unwrap();
        lost.iter().for_each(|file| fs::remove_file(file).unwrap());
        kill_in_mid_write(directory, random.random_range(0..shortest));
        assert!(files(directory, None).iter().any(|file| file.extension().unwrap() == "lock"));
        run();
    }
    assert_eq!((files(directory, None).len(), run()), (kills, 0));

    for round in 0..6 {
        for file in all() {
            let mut bytes = fs::read(&file).unwrap();
            let at = random.random_range(0..bytes.len());
            match round % 2 {
                0 => bytes.truncate(at),
                _ => bytes[at] ^= 1 << random.random_range(0..8),
            }
            fs::write(file, bytes).unwrap();
        }
        assert_eq!([run(), run()], [kernels, 0]);
    }
    Ok(())
}

#[test]
fn a_directory_keeps_to_its_limit() -> Outcome {
    let root = tempfile::tempdir().unwrap();
    let device = devices::options().name("cpu").cache_dir(root.path()).cache_limit(8000).open()?;
    (2..17).try_for_each(|n| rows(2, n).check(&device))?;
    let items = Directory::new(root.path(), None).items().unwrap();
    assert!((1..=8000).contains(&items.iter().map(|item| item.bytes).sum::<u64>()));
    Ok(())
}
