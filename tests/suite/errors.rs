//! Mistakes give typed errors, and change nothing.

use fftsmith::{Buffer, DType, Device, Error, GraphErrorKind, In, InPlaceError, Kernel, Layout};
use fftsmith::{Layouts, Out, Plan, Scalar, TransformOptions};

use crate::arrays::C32;
use crate::devices::{self, Outcome, on_every_device};
use crate::kernels::matched_filter;
use crate::transform::{Kind, Transform};

on_every_device!(
    arguments_that_do_not_fit_the_graph,
    arguments_that_are_not_as_prepared,
    memory_that_is_elsewhere_or_missing,
);

/// Fails unless the result is this error, with the caller at fault.
macro_rules! assert_refused {
    ($result:expr, $error:pat $(if $guard:expr)?) => {{
        let error = $result.unwrap_err();
        assert!(matches!(&error, $error $(if $guard)?) && error.is_bad_input(), "{error:?}");
    }};
}

/// Four rows of eight, with a name for the batch only.
fn plan(device: &Device) -> Result<Plan, Error> {
    let b = fftsmith::Builder::new("rows");
    Plan::new(device, &b.build([("y", b.input("x", DType::Complex64, ("batch", 8)).fft())])?)
}

fn arguments_that_do_not_fit_the_graph(device: &Device) -> Outcome {
    let (plan, x) = (plan(device)?, Buffer::from_slice(device, &[C32::ONE; 32])?);
    let mut y = Buffer::from_slice(device, &[C32::I; 32])?;
    assert_refused!(plan.run(&[&x, &x], &mut [&mut y]), Error::Count { expected: 1, found: 2, .. });
    assert_refused!(
        plan.run(&[&[0.0_f32; 32]], &mut [&mut y]),
        Error::Type { operand, found: DType::Float32, .. } if operand == "input `x`"
    );
    assert_refused!(plan.run(&[&[C32::ONE; 31]], &mut [&mut y]), Error::Length { found: 31, .. });
    assert_refused!(plan.run(&[&[C32::ONE; 24]], &mut [&mut y]), Error::Length { found: 32, .. });
    let (across, folded) = (Layout::contiguous(&[8, 4])?, Layout::strided(&[4, 8], &[7, 1], 0)?);
    assert_refused!(plan.run(&[&x], &mut [&mut y.view_mut(across.clone())?]), Error::Shape { .. });
    assert_refused!(
        plan.run(&[&x.view(across)?], &mut [&mut y]),
        Error::Graph(error) if matches!(error.kind(), GraphErrorKind::Extent { .. })
    );
    assert_refused!(plan.run(&[&x], &mut [&mut y.view_mut(folded)?]), Error::Overlap { .. });
    assert_refused!(x.view(Layout::strided(&[4, 8], &[8, 1], 1)?), Error::TooShort { .. });
    assert_refused!(y.write(31, &[C32::ONE; 2]), Error::TooShort { .. });
    assert_refused!(
        device.fft(&[C32::ONE; 0], &mut [C32::ONE; 0]),
        Error::Graph(error) if matches!(error.kind(), GraphErrorKind::TooShort { .. })
    );
    assert_refused!(
        device.fft_with(&x, &mut y, TransformOptions::new().axes([1])),
        Error::Graph(error) if matches!(error.kind(), GraphErrorKind::Axis { .. })
    );
    assert_refused!(matched_filter(device)?.run_in_place(&mut y), Error::Count { .. });
    assert_eq!(y.to_vec()?, [C32::I; 32]);
    Ok(())
}

fn arguments_that_are_not_as_prepared(device: &Device) -> Outcome {
    let plan = plan(device)?;
    assert_refused!(
        plan.prepare(&[], &Layouts::new()),
        Error::Unbound { extent, .. } if extent == "batch"
    );
    assert_refused!(plan.prepare(&[("rows", 4)], &Layouts::new()), Error::UnknownName { .. });
    let (prepared, stream) = (plan.prepare(&[("batch", 4)], &Layouts::new())?, device.stream()?);
    let (x, mut y) =
        (Buffer::<C32>::zeros(device, 40)?, Buffer::from_slice(device, &[C32::I; 32])?);
    let mut enqueue = |x: &dyn fftsmith::Input| prepared.enqueue(&stream, &[x], &mut [&mut y]);
    assert_refused!(enqueue(&Buffer::<C32>::zeros(device, 31)?), Error::TooShort { .. });
    assert_refused!(enqueue(&x.view(Layout::contiguous(&[5, 8])?)?), Error::Shape { .. });
    assert_refused!(
        enqueue(&x.view(Layout::strided(&[4, 8], &[9, 1], 0)?)?),
        Error::Strides { .. }
    );
    if device.name() != "cpu" {
        let odd = x.view(Layout::strided(&[4, 8], &[8, 1], 1)?)?;
        assert_refused!(enqueue(&odd), Error::Misaligned { alignment: 16, .. });
        assert_refused!(enqueue(&[C32::ONE; 32]), Error::WrongDevice { found: "the host", .. });
    }
    assert_refused!(
        prepared.enqueue_in_place(&stream, &mut y, &[]),
        Error::InPlace(InPlaceError::Prepared)
    );
    assert_eq!(y.to_vec()?, [C32::I; 32]);
    Ok(())
}

fn memory_that_is_elsewhere_or_missing(device: &Device) -> Outcome {
    let error = Buffer::<u8>::zeros(device, 1 << 60).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory(_)) && !error.is_bad_input(), "{error:?}");
    if device.name() != "cpu" {
        let mut elsewhere = Buffer::<C32>::zeros(&Device::cpu(), 8)?;
        let refused = plan(device)?.run_in_place(&mut elsewhere);
        assert_refused!(refused, Error::WrongDevice { found: "cpu", .. });
    }
    Transform::new(Kind::Fft, &[4, 8], &[1]).check(device)
}

#[test]
fn markers_must_match_the_graph() -> Outcome {
    let (cpu, plan) = (Device::cpu(), plan(&Device::cpu())?);
    assert_refused!(Kernel::<(In<C32>,)>::new(&cpu, plan.graph()), Error::Count { .. });
    assert_refused!(Kernel::<(In<C32>, Out<f32>)>::new(&cpu, plan.graph()), Error::Type { .. });
    assert_refused!(
        Kernel::<(Scalar<C32>, Out<C32>)>::new(&cpu, plan.graph()),
        Error::Marker { .. }
    );
    Ok(())
}

#[test]
fn a_missing_device_says_what_was_looked_for() {
    assert_refused!(devices::options().name("tpu").open(), Error::DeviceName(_));
    let empty = tempfile::tempdir().unwrap();
    let library = empty.path().join("libabsent.so");
    let error = devices::options().hip_library(library).name("hip").open().unwrap_err();
    assert!(matches!(error, Error::Unavailable(_)) && !error.is_bad_input(), "{error:?}");
    assert!(error.to_string().contains("libabsent.so"), "{error}");
}
