//! How many kernels pipelines take, and what those hold.

use fftsmith_dsl::DType::{Complex64 as C64, Float32, Int16};
use fftsmith_dsl::{Builder, Graph, Norm, TransformOptions, Value, WindowKind, model};
use fftsmith_ir::Bindings;
use fftsmith_ir::{Op, Statement, Target};
use fftsmith_optimizer::LayoutClass;
use fftsmith_optimizer::{Choices, FormulaStep, Generator};
use num_complex::Complex64;

use crate::harness::{Case, Compiled, compile, graph};
use crate::identities::{after, first, on};
use crate::targets;

/// The plan for a named batch, whose values are checked.
fn plan(graph: Graph) -> Compiled {
    let extents = vec![3; model::dag(&graph).extents.len()];
    Case::new(graph, &extents, 0).within_bounds(&targets::gfx942())
}

fn signals<'b>(b: &'b Builder, name: &str, n: usize) -> Value<'b> {
    b.input(name, C64, ("batch", n))
}

/// Pipelines on two rows of `n` points, and their kernels where a transform takes two.
fn long_pipelines(n: usize) -> [(Graph, usize); 5] {
    fn rows<'b>(b: &'b Builder, name: &str, n: usize) -> Value<'b> {
        b.input(name, C64, [2, n])
    }
    let ortho = || TransformOptions::new().norm(Norm::Ortho);
    [
        (graph(|b| (rows(b, "x", n).fft() * 3.0).ifft()), 1),
        (graph(|b| rows(b, "x", n).fft() + rows(b, "z", n).fft() * Complex64::new(0.0, 2.0)), 2),
        (graph(|b| rows(b, "x", n).fft_with(ortho()).fft_with(ortho())), 1),
        (graph(|b| (rows(b, "x", n).fft() * b.input("h", C64, [n])).ifft()), 3),
        (graph(|b| b.input("x", Float32, [2, n]).rfft().irfft()), 1),
    ]
}

/// A filter of 12 taps across the rows of each signal, which gives `rows` rows.
fn filter_bank(rows: usize) -> Graph {
    graph(|b| {
        let x = b.input("x", Int16, ("batch", (rows + 11) * 64)).cast(Float32);
        let frames = x.frames(-1, 12 * 64, 64).reshape(("batch", rows, 12, 64));
        (frames * b.input("w", Float32, [12, 64])).sum([2], false)
    })
}

#[test]
fn the_rows_of_a_filter_share_their_loads() {
    for rows in [64, 37] {
        for target in targets::all() {
            let compiled = Case::new(filter_bank(rows), &[2], 0).within_bounds(&target);
            let (mut loads, mut stores) = (0, 0);
            for statement in &compiled.program.kernels[0].body {
                statement.walk(&mut |it| match it {
                    Statement::Let(_, Op::Load(_)) => loads += 1,
                    Statement::Store(..) => stores += 1,
                    _ => {}
                });
            }
            // A CPU's vectors can hold a thread's rows, and then share loads without a block.
            assert!(
                target.is_cpu() || loads <= 2 * stores,
                "{loads} for {stores} on {}",
                target.name
            );
        }
    }
}

#[test]
fn rows_that_want_one_part_of_a_large_array_follow_each_other() {
    let last_extent = |channels: usize| {
        let graph = graph(|b| {
            (b.input("x", C64, [9, channels, 1024]).fft() * b.input("h", C64, [channels, 1024]))
                .ifft()
        });
        let schedule = fftsmith_optimizer::optimize(
            model::dag(&graph),
            &targets::sm_90(),
            LayoutClass::default(),
            true,
            &Choices::NONE,
        );
        schedule.unwrap().kernels[0].grid[1].1.as_usize().unwrap()
    };
    assert_eq!([50, 5000].map(last_extent), [50, 9]);
}

#[test]
fn a_mean_over_a_named_number_of_frames_is_dealt_out() {
    let welch = graph(|b| {
        b.input("x", Float32, ("batch", "samples"))
            .frames(-1, 32, 16)
            .rfft()
            .abs2()
            .mean([1], false)
    });
    for samples in [32, 100, 9000] {
        let compiled = Case::new(welch.clone(), &[2, samples], 0).within_bounds(&targets::sm_90());
        assert!(compiled.used("reduction in parts"));
    }
}

#[test]
fn long_pipelines_take_the_fewest_passes() {
    for (graph, kernels) in long_pipelines(1 << 16) {
        for target in [targets::gfx942(), targets::gfx1100(), targets::sm_90()] {
            assert_eq!(compile(&graph, &target, true).launches(), kernels, "{}", graph.to_json());
        }
    }
    for (graph, kernels) in long_pipelines(1 << 10) {
        assert_eq!(Case::new(graph, &[], 0).within_bounds(&targets::tiny()).launches(), kernels);
    }
}

#[test]
fn a_correlation_is_one_kernel() {
    let rows = |b, name| Builder::input(b, name, C64, [2, 1024]);
    let b = Builder::new("correlation");
    let y = (rows(&b, "x").fft() * rows(&b, "z").fft().conj()).ifft();
    let case = Case::new(b.build([("y", y)]).unwrap(), &[], 0);
    targets::all().iter().for_each(|target| assert_eq!(case.within_bounds(target).launches(), 1));
}

#[test]
fn the_axes_of_a_convolution_meet_in_the_middle() {
    let both = || on(&[1, 2]);
    let filter = graph(|b| {
        let spectrum = b.input("x", C64, ("batch", 32, 32)).fft_with(both());
        (spectrum * b.input("h", C64, [32, 32])).ifft_with(both())
    });
    let compiled = Case::new(filter, &[2], 0).within_bounds(&targets::tiny());
    assert_eq!((compiled.launches(), compiled.used("order of axes")), (3, true));
}

#[test]
fn index_operations_and_casts_cost_no_pass() {
    let spectrogram = graph(|b| {
        let frames = b.input("x", Int16, ["samples"]).cast(Float32).frames(0, 64, 16);
        let spectrum = (frames * b.window(WindowKind::Hann, 64, Float32)).pad(after(1, 64)).rfft();
        (spectrum.abs2() + 1.0).log10().slice(first(1, 40)).roll(1, 5).transpose([1, 0])
    });
    let case = Case::new(spectrogram, &[333], 0);
    targets::all().iter().for_each(|target| assert_eq!(case.within_bounds(target).launches(), 1));
    assert!(compile(&case.graph, &targets::gfx942(), false).launches() >= 9);
}

/// Whether a plan reads a table of listed values, and its steps in all.
fn tables_and_steps(graph: &Graph) -> (bool, usize) {
    let (dag, target) = (model::dag(graph), targets::gfx942());
    let schedule =
        fftsmith_optimizer::optimize(dag, &target, LayoutClass::default(), true, &Choices::NONE)
            .unwrap();
    let stages = schedule.kernels.iter().flat_map(|kernel| &kernel.stages);
    let steps: Vec<&FormulaStep> =
        stages.flat_map(|stage| &stage.steps).map(|step| &step.0).collect();
    (
        steps.iter().any(|step| matches!(step, FormulaStep::Generate(Generator::Entry(_), _))),
        steps.len(),
    )
}

#[test]
fn constants_are_tables_where_that_is_cheaper() {
    let chirp = |n: usize| {
        graph(|b| {
            let t = b.arange(n, Float32) / n as f64;
            signals(b, "x", n) * (t * t * Complex64::new(0.0, 3.0)).exp()
        })
    };
    // A load, an entry and a product.
    assert_eq!(tables_and_steps(&chirp(512)), (true, 3));
    assert!(!tables_and_steps(&chirp(40_000)).0);
    assert!(!tables_and_steps(&graph(|b| signals(b, "x", 512) * b.arange(512, Float32))).0);
    let filter =
        |n: usize| graph(|b| signals(b, "x", n) * b.window(WindowKind::Hann, n, Float32).fft());
    assert_eq!(tables_and_steps(&filter(40_000)), (true, 3));
    for graph in [chirp(512), chirp(40_000), filter(512)] {
        assert_eq!(plan(graph).launches(), 1);
    }
}

#[test]
fn a_reduction_joins_its_producer_or_its_consumer() {
    let power = plan(graph(|b| signals(b, "x", 256).fft().abs2().amax([1], false)));
    assert_eq!((power.launches(), power.used("reduction by a tree")), (1, true));
    let centred = plan(graph(|b| {
        let x = signals(b, "x", 256);
        (x - x.mean([1], true)).fft()
    }));
    assert_eq!(centred.launches(), 1);
    let channels =
        plan(graph(|b| b.input("x", C64, ("batch", 12, 256)).fft().abs2().sum([1], false)));
    assert_eq!((channels.launches(), channels.used("reduction by a loop")), (1, true));
    let beam = plan(graph(|b| b.input("x", C64, ("batch", 12, 256)).sum([1], false).fft()));
    assert_eq!(beam.launches(), 1);
}

#[test]
fn a_long_reduction_is_dealt_out() {
    let average = graph(|b| signals(b, "x", 32).fft().abs2().mean([0], false));
    let target = Target { units: 32, ..targets::tiny() };
    for batch in [1, 77, 1500] {
        let compiled = Case::new(average.clone(), &[batch], 0).within_bounds(&target);
        assert!(compiled.used("reduction in parts"));
        // The spectra never reach memory.
        let holds = compiled.report.kernels[0].holds.join("; ");
        assert!(holds.contains("transform of 32 points") && holds.contains("sum of"), "{holds}");
    }
}

#[test]
fn independent_kernels_share_a_launch() {
    let b = Builder::new("siblings");
    let [x, y] = [("x", "m"), ("y", "n")].map(|(name, n)| b.input(name, C64, (n, 16)));
    let z = b.input("z", C64, ("m", 2, 8));
    // In the first graph the grids differ, and in the second they are equal.
    let graphs = [vec![("a", x.fft()), ("b", y.fft())], vec![("a", -x), ("b", z.conj())]];
    for outputs in graphs {
        let case = Case::new(b.build(outputs).unwrap(), &[70, 301], 0);
        for target in [targets::gfx942(), targets::sm_90(), targets::tiny()] {
            let program = case.within_bounds(&target).program;
            let bindings = Bindings { extents: case.extents(), ..Bindings::default() };
            let runs = program.launches.iter().filter(|it| it.groups.eval(&bindings) != Ok(0));
            assert_eq!((program.launches.len(), runs.count()), (2, 1), "{}", target.name);
        }
    }
}

#[test]
fn several_reductions_join_the_transform_before_them() {
    let b = Builder::new("peaks");
    let power = b.input("x", C64, ("batch", 4096)).fft().abs2();
    let contrast = power.amax([1], false) / power.mean([1], false);
    let graph = b.build([("contrast", contrast), ("at", power.argmax(1, false))]).unwrap();
    for target in [targets::gfx942(), targets::sm_90()] {
        assert_eq!(Case::new(graph.clone(), &[3], 0).within_bounds(&target).launches(), 1);
    }
}
