use fftsmith_backend_cpu::Level;
use fftsmith_ir::testing::{Sample, samples};
use memmap2::MmapMut;

use crate::{Error, Listing, compile, listing, target};

#[test]
fn samples_match_the_interpreter() {
    for level in Level::ALL {
        for sample in samples(&target(level)) {
            let binary = compile(&sample.kernel, &target(level)).unwrap();
            if Level::of_host() < Some(level) {
                eprintln!("skipped: this machine does not run {}", level.name());
                break;
            }
            let mut code = MmapMut::map_anon(binary.code.len()).unwrap();
            code.copy_from_slice(&binary.code);
            let (code, mut output) = (code.make_exec().unwrap(), vec![0_u8; sample.output_bytes()]);
            let mut scratch = MmapMut::map_anon(binary.launch_bytes as usize + 1).unwrap();
            let arguments =
                [sample.input.as_ptr() as u64, output.as_mut_ptr() as u64, Sample::INTEGER as u64];
            // SAFETY: the code is such a function, and a sample keeps to its input and its output.
            unsafe {
                let run: extern "C" fn(*const u64, u64, u64, *mut u8) =
                    std::mem::transmute(code.as_ptr());
                run(arguments.as_ptr(), 0, 1, scratch.as_mut_ptr());
                run(arguments.as_ptr(), 1, u64::from(sample.groups) - 1, scratch.as_mut_ptr());
            }
            sample.assert_output(&target(level), &output);
        }
    }
}

#[test]
fn each_level_fills_its_own_registers() {
    for (level, name, register) in
        [(Level::V3, "vectors_f32x8", "ymm"), (Level::V4, "vectors_f32x16", "zmm")]
    {
        let sample = samples(&target(level)).into_iter().find(|it| it.kernel.name == name).unwrap();
        let text = listing(&sample.kernel, &target(level), Listing::Assembly).unwrap();
        assert!(
            text.lines().any(|line| line.contains("vmovups") && line.contains(register)),
            "{text}"
        );
        assert_eq!(text.contains("zmm"), level == Level::V4);
        let foreign = compile(&sample.kernel, &fftsmith_backend_cpu::target());
        assert!(matches!(foreign, Err(Error::UnknownTarget { .. })));
    }
}
