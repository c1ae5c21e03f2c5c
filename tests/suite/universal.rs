//! Plain transforms from the universal kernels alone, with compiling switched off.
//!
//! Each case gets a pack of just the kernels that it needs. `FFTSMITH_UNIVERSAL_PACK` names a file
//! from `fftsmith pack --universal` to use instead, for 1,000 random cases on each of its targets.

use fftsmith::{Builder, CompileError, Compiler, DType, Device, Error, Jit, Norm, Pack};
use proptest::prelude::*;
use proptest::sample::select;

use crate::arrays::random;
use crate::devices::{Outcome, for_all, on_every_device, options, report_skipped};
use crate::layouts::{Placement, check, placed};
use crate::runs::run;
use crate::strategies;
use crate::transform::{Kind, Transform};

on_every_device!(random_lengths_axes_and_strides, every_way_of_composing);

const KINDS: [Kind; 5] = [Kind::Fft, Kind::Ifft, Kind::FftOfReal, Kind::Rfft, Kind::Irfft];

fn whole_pack() -> Option<Pack> {
    let path = std::env::var_os("FFTSMITH_UNIVERSAL_PACK").filter(|path| !path.is_empty())?;
    Some(Pack::open(path).unwrap())
}

/// Whether the device is to be tested: a pack that is given must serve it.
fn is_served(device: &Device, pack: Option<&Pack>) -> bool {
    let serves = |target: &&str| device.target().starts_with(target);
    let is_served = pack.is_none_or(|pack| pack.targets().iter().any(serves));
    if !is_served {
        report_skipped(format!("the universal pack on {}, which it lacks", device.target()));
    }
    is_served
}

/// The same device with one pack and no compiler.
fn restricted(device: &Device, pack: Option<&Pack>, it: &Transform) -> Result<Device, Error> {
    let pack = match pack {
        Some(pack) => pack.clone(),
        None => {
            let mut compiler = Compiler::new(device.target()).no_cache_dir();
            if it.named {
                for (axis, &extent) in it.shapes()[0].iter().enumerate() {
                    compiler = compiler.extent(format!("n{axis}"), extent);
                }
            }
            fftsmith::__private::universal_pack_for(&compiler, &it.graph())?
        }
    };
    options().name(device.name()).packs([pack]).jit(Jit::Off).open()
}

/// One axis of any length below `2^bits`, with as many cases in each octave, among short ones.
fn any_length(bits: u32) -> impl Strategy<Value = Vec<usize>> {
    let length = (0..bits).prop_flat_map(|bit| 1_usize << bit..2 << bit);
    let others = prop::collection::vec(1..=3_usize, 0..3);
    (length, others).prop_map(|(n, others)| [others, vec![n]].concat()).prop_shuffle()
}

fn random_lengths_axes_and_strides(device: &Device) -> Outcome {
    let pack = whole_pack();
    if !is_served(device, pack.as_ref()) {
        return Ok(());
    }
    let (cases, bits) = if pack.is_some() { (1000, 16) } else { (24, 14) };
    let shape = prop_oneof![3 => any_length(bits), 1 => strategies::shape()];
    for_all(device, cases, placed(select(&KINDS[..]), shape), |case| {
        check(&restricted(device, pack.as_ref(), &case.0)?, case)
    })
}

fn every_way_of_composing(device: &Device) -> Outcome {
    let pack = whole_pack();
    if !is_served(device, pack.as_ref()) {
        return Ok(());
    }
    let cases: [(Kind, &[usize], &[usize]); 11] = [
        // Two passes, of rows and of columns, and with Bluestein's algorithm in each.
        (Kind::Ifft, &[2, 10_000], &[1]),
        (Kind::Fft, &[2, 5000, 3], &[1]),
        (Kind::Ifft, &[101 * 103], &[0]),
        (Kind::Fft, &[67 * 71, 2], &[0]),
        // Bluestein's algorithm in several passes; the second chirp wraps onto its last point.
        (Kind::Ifft, &[2, 4099], &[1]),
        (Kind::Fft, &[12_289, 2], &[0]),
        // Real rows as pairs, and real lines at their full length.
        (Kind::Rfft, &[3, 6, 34], &[1, 2]),
        (Kind::Irfft, &[3, 6, 34], &[1, 2]),
        (Kind::Rfft, &[10, 3, 9], &[2, 0]),
        (Kind::Irfft, &[10, 3, 9], &[2, 0]),
        // Padded rows leave more axes than a kernel takes.
        (Kind::Irfft, &[2, 3, 2, 2, 3, 2, 2, 4], &[0, 4, 7]),
    ];
    for (number, (kind, shape, axes)) in cases.into_iter().enumerate() {
        let double = number % 2 == 0;
        let it = Transform { double, norm: Norm::Ortho, ..Transform::new(kind, shape, axes) };
        let device = restricted(device, pack.as_ref(), &it)?;
        check(&device, (it.clone(), Placement::Contiguous))?;
        check(&device, (it, Placement::Padded))?;
    }
    Ok(())
}

#[test]
fn irfft_ignores_even_a_nan_in_the_imaginary_parts_at_both_ends() -> Outcome {
    for (shape, ends) in [([22, 1], [0, 11]), ([1, 22], [0, 11]), ([1, 21], [0, 0])] {
        let it = Transform::new(Kind::Irfft, &shape, &[usize::from(shape[0] == 1)]);
        let device = restricted(&Device::cpu(), None, &it)?;
        let mut x = [random(DType::Complex64, &it.shapes()[0], 1)];
        let expected = run(&device, &it.graph(), &x)?;
        ends.into_iter().for_each(|end| x[0].data[end].im = f64::NAN);
        assert_eq!(run(&device, &it.graph(), &x)?, expected);
    }
    Ok(())
}

#[test]
fn what_the_kernels_do_not_cover_is_refused() -> Outcome {
    let device = restricted(&Device::cpu(), None, &Transform::new(Kind::Fft, &[5, 59], &[1]))?;
    let b = Builder::new("uncovered");
    let x = b.input("x", DType::Complex64, [5, 59]);
    let input = [random(DType::Complex64, &[5, 59], 1)];
    run(&device, &b.build([("y", x.ifft())])?, &input)?;
    for y in [x.fft().conj(), x.fft_with(fftsmith::TransformOptions::new().axes([0]))] {
        let error = run(&device, &b.build([("y", y)])?, &input).unwrap_err();
        assert!(matches!(error, Error::Compile(CompileError::NotCompiled { .. })), "{error}");
    }
    Ok(())
}
