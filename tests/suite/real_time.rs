//! `prepare` and `enqueue`, with streams, events and workspaces.

use fftsmith::{Buffer, Builder, DType, Device, Error, Layout, Layouts, Plan};

use crate::arrays::{C32, array, assert_close, elements};
use crate::devices::{Outcome, on_every_device, options};
use crate::kernels::matched_filter;
use crate::meter::allocated_here;
use crate::runs::{random_inputs, reference};
use crate::transform::{Kind, Transform};

on_every_device!(
    work_passes_between_streams,
    enqueue_does_not_allocate,
    a_warm_run_does_not_allocate_and_follows_its_arrays,
    views_may_move_within_their_buffers,
    the_caller_brings_the_workspace,
);

/// A chain of filters that alternates between two streams, with and without an event between.
fn work_passes_between_streams(device: &Device) -> Outcome {
    let filter = matched_filter(device)?;
    let inputs = random_inputs(filter.graph(), &[&[4, 1024], &[1024]]);
    let (mut expected, h) = (elements::<C32>(&inputs[0]), elements::<C32>(&inputs[1]));
    let prepared = filter.prepare(&[("batch", 4)], &Layouts::new())?;
    let [mut x, mut y] = [Buffer::zeros(device, 4096)?, Buffer::zeros(device, 4096)?];
    let (source, taps) = (Buffer::from_slice(device, &expected)?, Buffer::from_slice(device, &h)?);
    let (first, second) = (device.stream()?, device.stream()?);

    let start = first.record()?;
    first.copy(&source, &mut x)?;
    for _ in 0..2 {
        prepared.enqueue(&first, &x, &taps, &mut y)?;
        second.wait(&first.record()?)?;
        prepared.enqueue(&second, &y, &taps, &mut x)?;
    }
    let end = second.record()?;
    drop((source, taps, y, prepared));

    for _ in 0..4 {
        filter.run(&expected.clone(), &h, &mut expected)?;
    }
    assert!(x.to_vec()? == expected);
    end.synchronize()?;
    assert!(end.elapsed_since(&start)? >= start.elapsed_since(&end)?);
    first.synchronize()
}

fn enqueue_does_not_allocate(device: &Device) -> Outcome {
    let prepared = matched_filter(device)?.prepare(&[("batch", 1)], &Layouts::new())?;
    let x = Buffer::from_slice(device, &[C32::ONE; 1024])?;
    let (mut y, stream) = (Buffer::zeros(device, 1024)?, device.stream()?);
    let before = allocated_here();
    for _ in 0..3 {
        prepared.enqueue(&stream, &x, &x, &mut y)?;
    }
    assert_eq!(allocated_here(), before);
    assert_eq!(y.to_vec()?, [C32::ONE; 1024]);
    Ok(())
}

/// Calls take turns that differ only in their length, their alignment or their strides.
fn a_warm_run_does_not_allocate_and_follows_its_arrays(device: &Device) -> Outcome {
    let it = Transform::new(Kind::Fft, &[8], &[0]);
    let (plan, all) = (Plan::new(device, &it.graph())?, Layout::contiguous(&[24])?);
    let host = elements::<C32>(&it.input(&all));
    let (x, y) = (Buffer::from_slice(device, &host)?, Buffer::<C32>::zeros(device, 24)?);
    for is_warm in [false, true] {
        for (start, len, stride) in [(0, 8, None), (1, 8, None), (0, 12, None), (0, 8, Some(2))] {
            let before = allocated_here();
            // SAFETY: the ranges lie in the buffers, which have no work queued.
            let (from, mut to) = unsafe {
                let from =
                    Buffer::borrow(device, x.as_raw().add(start), len * stride.unwrap_or(1))?;
                (from, Buffer::borrow(device, y.as_raw(), len)?)
            };
            match stride.map(|stride| Layout::strided(&[len], &[stride as isize], 0)) {
                Some(layout) => plan.run(&[&from.view(layout?)?], &mut [&mut to])?,
                None => plan.run(&[&from], &mut [&mut to])?,
            }
            assert_eq!(allocated_here() == before, is_warm);
            let picked: Vec<_> =
                (0..len).map(|at| host[start + at * stride.unwrap_or(1)]).collect();
            let expected = &reference(&it.graph(), &[array(&[len], &picked)])[0];
            assert_close(&array(&[len], &to.to_vec()?), expected, it.bound(), (start, len, stride));
        }
    }
    Ok(())
}

/// One of four interleaved channels at a time, in place.
fn views_may_move_within_their_buffers(device: &Device) -> Outcome {
    let one = Transform::new(Kind::Fft, &[48], &[0]);
    let channel = |offset| Layout::strided(&[48], &[4], offset);
    let layouts = Layouts::new().input("x", channel(0)?).in_place();
    let prepared = Plan::new(device, &one.graph())?.prepare(&[], &layouts)?;

    let all = Transform::new(Kind::Fft, &[48, 4], &[0]).graph();
    let x = random_inputs(&all, &[&[48, 4]]);
    let (mut data, stream) =
        (Buffer::from_slice(device, &elements::<C32>(&x[0]))?, device.stream()?);
    for offset in 0..4 {
        prepared.enqueue_in_place(&stream, &mut data.view_mut(channel(offset)?)?, &[])?;
    }
    assert_close(&array(&[48, 4], &data.to_vec()?), &reference(&all, &x)[0], one.bound(), &one);
    Ok(())
}

/// A transposition in place cannot do without one. What it holds beforehand must not matter.
fn the_caller_brings_the_workspace(device: &Device) -> Outcome {
    let it = Transform::new(Kind::Fft, &[96, 64], &[1]);
    let [rows, _] = it.contiguous();
    let columns = Layout::strided(&[96, 64], &[1, 96], 0)?;
    let layouts = Layouts::new().input("x", rows.clone()).output("y", columns).in_place();
    let (plan, x) = (Plan::new(device, &it.graph())?, [it.input(&rows)]);
    let (prepared, stream) = (plan.prepare_without_workspace(&[], &layouts)?, device.stream()?);
    let upload = || Buffer::from_slice(device, &elements::<C32>(&x[0]));
    let (mut data, bytes) = (upload()?, prepared.workspace_bytes());

    let missing = prepared.enqueue_in_place(&stream, &mut data, &[]);
    assert!(matches!(missing, Err(Error::TooShort { needed, found: 0, .. }) if needed == bytes));
    let mut short = Buffer::zeros(device, bytes - 1)?;
    let short = prepared.enqueue_in_place(stream.with_workspace(&mut short), &mut data, &[]);
    assert!(matches!(short, Err(Error::TooShort { .. })));

    let mut workspace = Buffer::from_slice(device, &vec![0xff_u8; bytes + 64])?;
    prepared.enqueue_in_place(stream.with_workspace(&mut workspace), &mut data, &[])?;
    assert_eq!(workspace.to_vec()?[bytes..], [0xff; 64]);
    let found = data.to_vec()?;
    let by_rows: Vec<_> = (0..96 * 64).map(|index| found[index % 64 * 96 + index / 64]).collect();
    assert_close(&array(&[96, 64], &by_rows), &reference(&it.graph(), &x)[0], it.bound(), &it);

    let mut again = upload()?;
    plan.prepare(&[], &layouts)?.enqueue_in_place(&stream, &mut again, &[])?;
    assert!(again.to_vec()? == found);
    Ok(())
}

/// Such a call on slices takes a shorter way than any other.
#[test]
fn a_small_call_on_the_cpu_is_checked_like_any_other() -> Outcome {
    let (device, b) = (options().name("cpu").open()?, Builder::new("difference"));
    let [x, h] = ["x", "h"].map(|name| b.input(name, DType::Float32, ["n"]));
    let prepared =
        Plan::new(&device, &b.build([("y", x - h)])?)?.prepare(&[("n", 3)], &Layouts::new())?;
    let (stream, x, h, mut y) =
        (device.stream()?, [5.0_f32, 7.0, 9.0], vec![1.0_f32, 2.0, 3.0], [0.0_f32; 3]);
    prepared.enqueue(&stream, &[&x, &h], &mut [&mut y])?;
    assert_eq!(y, [4.0, 5.0, 6.0]);

    let mut spare = y;
    let refusals = [
        prepared.enqueue(&stream, &[&h, &[1_i32; 3]], &mut [&mut y]),
        prepared.enqueue(&stream, &[&h, &[1.0_f32; 2]], &mut [&mut y]),
        prepared.enqueue(&stream, &[&h, &[1.0_f32; 4]], &mut [&mut y]),
        prepared.enqueue(&stream, &[&h, &x, &x], &mut []),
        prepared.enqueue(&stream, &[&h], &mut [&mut spare, &mut y]),
        prepared.enqueue(&stream, &[&h, &x], &mut [&mut y, &mut spare]),
    ];
    assert!(refusals.iter().all(Result::is_err), "{refusals:?}");
    assert_eq!([y, spare], [[4.0, 5.0, 6.0]; 2]);
    Ok(())
}
