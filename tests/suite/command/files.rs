//! The files that `run` reads and writes.

use std::fs;

use super::project::{Project, RUN, convolution, npy};

#[test]
fn a_recording_is_scaled_and_another_type_is_converted_with_a_note() {
    let project = Project::new();
    let sample_format = hound::SampleFormat::Int;
    let spec =
        hound::WavSpec { channels: 1, sample_rate: 8000, bits_per_sample: 16, sample_format };
    let mut writer = hound::WavWriter::create(project.path("x.wav"), spec).unwrap();
    [16384_i16, -32768, 0, 8192].into_iter().for_each(|it| writer.write_sample(it).unwrap());
    writer.finalize().unwrap();
    // An impulse in `float64`, whose elements have the same size.
    let mut h = npy("(4,)", &[0.0; 4]);
    let start = h.len() - 32;
    h[start..start + 8].copy_from_slice(&1f64.to_le_bytes());
    let letter = h.windows(3).position(|it| it == b"<c8").unwrap() + 1;
    h[letter] = b'f';
    project.write("h.npy", h);

    let printed = project.call(0, "run plan.json --device cpu -i x=x.wav h=h.npy -o y=y.npy");
    assert_eq!(printed.err, "note: h.npy: converting float64 to complex64\n");
    project.check("y.npy", &[0.5, -1.0, 0.0, 0.25]);
}

#[test]
fn bad_input_is_named_and_leaves_the_files_alone() {
    let project = Project::new();
    project.write("y.npy", "precious");
    project.write("short.npy", npy("(3,)", &[0.0; 3]));
    project.write("liar.npy", npy("(100000000000,)", &[0.0; 4]));
    project.write("typo.json", convolution("spectrum").to_string().replace("ifft", "ifftt"));
    let before = project.list("");
    for (words, cause) in [
        (RUN.replace("h.npy", "short.npy"), "short.npy: input `h`"),
        (RUN.replace("h.npy", "liar.npy"), "but 32 bytes"),
        (RUN.replace("h.npy", "absent.npy"), "absent.npy"),
        (RUN.replace("h.npy", "plan.json"), "neither"),
        (RUN.replace(" -i h=h.npy", ""), "-i h=FILE"),
        (RUN.replace("h=", "g="), "no input `g`"),
        (RUN.replace("h=", "x="), "twice"),
        (RUN.replace("h=", ""), "NAME=FILE"),
        (RUN.replace("y.npy", "absent/y.npy"), "absent/y.npy"),
        (RUN.replace("y.npy", "y.wav"), "only read"),
        (RUN.replace("cpu", "tpu"), "tpu"),
        (RUN.replace("plan.json", "typo.json"), "typo.json: node `y`"),
        ("explain plan.json --target cpu".into(), "--dim n=N"),
        ("explain plan.json --target cpu --dim m=4".into(), "no extent `m`"),
        ("explain plan.json --target cpu --dim n=0".into(), "at least 1"),
        ("compile plan.json --target z80 --dim n=4 --out out".into(), "z80"),
    ] {
        let printed = project.call(2, &words);
        assert!(printed.err.contains(cause) && printed.out.is_empty(), "{words}: {}", printed.err);
    }
    assert_eq!(project.list(""), before);
    assert_eq!(fs::read(project.path("y.npy")).unwrap(), b"precious");
}

#[test]
fn the_name_of_an_input_or_an_output_may_hold_an_equals_sign() {
    let project = Project::new();
    let plan = convolution("spectrum").to_string();
    project.write("plan.json", plan.replace("\"h\"", "\"x=1\"").replace("\"y\"", "\"=\""));
    fs::rename(project.path("x.npy"), project.path("n=4.npy")).unwrap();
    project.call(0, "run plan.json --device cpu -i x=n=4.npy -i x=1=h.npy -o ==y.npy");
    project.check("y.npy", &[8.0, 2.0, 4.0, 6.0, 16.0, 0.0, -2.0, 0.0]);
}
