//! Borrowed and imported memory.

use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use fftsmith::{Buffer, DType, Device, Error, Layout, Layouts, Plan};

use super::application::{Application, lend, lend_stream};
use super::{Turn, alone, on_every_gpu};
use crate::arrays::{C32, array, assert_close, elements};
use crate::devices::Outcome;
use crate::runs::reference;
use crate::transform::{Kind, Transform};

on_every_gpu!(
    borrowed_bytes_are_viewed_as_any_type_and_never_waited_for,
    what_a_gpu_cannot_reach_is_refused,
    imported_memory_is_shared_with_its_exporter,
);

fn import(device: &Device, file: impl Into<OwnedFd>, len: usize) -> Result<Buffer<C32>, Error> {
    // SAFETY: the tests take turns with the buffer, and resize nothing.
    unsafe { Buffer::import(device, file.into(), len) }
}

#[track_caller]
fn assert_unreachable<T: std::fmt::Debug>(result: Result<T, Error>, reason: &str) {
    let error = result.unwrap_err();
    let is_typed = matches!(error, Error::Unreachable(_)) && error.is_bad_input();
    assert!(is_typed && error.to_string().contains(reason), "{error:?}");
}

/// Every other element, backwards, from an address that is not a multiple of 16.
fn borrowed_bytes_are_viewed_as_any_type_and_never_waited_for(app: &Application) -> Outcome {
    let (device, it) = (app.open()?, Transform::new(Kind::Fft, &[40], &[0]));
    let [whole, _] = it.contiguous();
    let (x, backwards) = ([it.input(&whole)], Layout::strided(&[40], &[-2], 78)?);
    let spread = elements::<C32>(&x[0]).into_iter().rev().flat_map(|z| [C32::ZERO, z]);
    let (from, to) = (app.upload(&spread.collect::<Vec<_>>()) + 8, app.allocate(40 * 8));
    let layouts = Layouts::new().input("x", backwards.clone());
    let (prepared, stream) =
        (Plan::new(&device, &it.graph())?.prepare(&[], &layouts)?, app.create_stream());

    app.hold(stream);
    let (input, mut output) =
        (lend::<u8>(&device, from, 79 * 8)?, lend::<u8>(&device, to, 40 * 8)?);
    let too_wide = input.view_as(DType::Complex128, backwards.clone());
    assert!(matches!(too_wide, Err(Error::TooShort { .. })));
    prepared.enqueue(
        &lend_stream(&device, stream)?,
        &[&input.view_as(DType::Complex64, backwards)?],
        &mut [&mut output.view_mut_as(DType::Complex64, whole)?],
    )?;
    drop((input, output));
    // How long a real GPU is held up is a matter of timing.
    assert!(app.is_busy(stream) || app.is_cuda());
    app.synchronize(stream);
    assert_close(&array(&[40], &app.read(to, 40)), &reference(&it.graph(), &x)[0], it.bound(), &it);
    Ok(())
}

fn what_a_gpu_cannot_reach_is_refused(app: &Application) -> Outcome {
    const BYTES: usize = 4 << 20;
    let (device, host) = (app.open()?, [0_u8; 64]);
    let borrow = |address, bytes| lend::<u8>(&device, address, bytes);
    let memory = app.allocate(BYTES);
    assert_eq!(borrow(memory + 1, BYTES - 1)?.len(), BYTES - 1);
    assert!(borrow(0, 0)?.is_empty());
    assert_unreachable(borrow(host.as_ptr().addr(), 64), "memory of the host");
    assert_unreachable(borrow(0, 64), "null");
    assert_unreachable(borrow(memory, usize::MAX), "longer than any memory");
    assert_unreachable(borrow(memory, 1 << 40), "shorter than the length");
    app.free(memory);
    assert_unreachable(borrow(memory, BYTES), "freed");
    Ok(())
}

#[test]
fn cuda_reaches_pinned_and_managed_memory() {
    alone("cuda", |app| {
        let device = app.open()?;
        let turn = Turn::new(&device)?;
        for address in app.allocate_on_host(8 * Turn::LEN) {
            let mut data = lend(&device, address, Turn::LEN)?;
            data.write(0, &turn.input)?;
            turn.run(&mut data)?;
            Turn::check(&data.to_vec()?, 1);
        }
        Ok(())
    });
}

fn imported_memory_is_shared_with_its_exporter(app: &Application) -> Outcome {
    const BYTES: usize = 2 << 20;
    let device = app.open()?;
    let (turn, stream) = (Turn::new(&device)?, device.stream()?);
    assert_unreachable(import(&device, tempfile::tempfile().unwrap(), BYTES / 8), "cannot import");

    let (address, file) = app.export(BYTES);
    let open_files = || fs::read_dir("/proc/self/fd").unwrap().count();
    app.write(address, &turn.input);
    let mut after_each = Vec::new();
    for times in 1..=3 {
        let mut data = import(&device, file.try_clone().unwrap(), BYTES / 8)?;
        turn.enqueue(&stream, &mut data)?;
        drop(data);
        Turn::check(&app.read(address, Turn::LEN), times);
        after_each.push((open_files(), app.usage()));
    }
    assert!(after_each.iter().all(|it| *it == after_each[0]), "{after_each:?}");
    Ok(())
}

#[test]
fn the_cpu_borrows_and_imports_the_memory_of_the_host() -> Outcome {
    let cpu = Device::cpu();
    let turn = Turn::new(&cpu)?;
    let (mut data, mut file) = (turn.input.clone(), tempfile::tempfile().unwrap());
    turn.run(&mut lend(&cpu, data.as_mut_ptr().expose_provenance(), Turn::LEN)?)?;
    Turn::check(&data, 1);

    file.write_all(bytemuck::cast_slice(&data)).unwrap();
    let import = |len| import(&cpu, file.try_clone().unwrap(), len);
    assert_unreachable(import(Turn::LEN + 1), "it has only");
    assert_unreachable(import(0), "no memory has that size");
    turn.run(&mut import(Turn::LEN)?)?;
    file.read_exact_at(bytemuck::cast_slice_mut(&mut data), 0).unwrap();
    Turn::check(&data, 2);
    Ok(())
}
