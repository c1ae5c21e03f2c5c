//! Every plan that tuning may try is right, and every strategy works on every target.

use fftsmith_codegen::{KernelPlan, Points, Spread, ThreadPlan, other_plans, plan};
use fftsmith_dsl::DType::{Complex64, Complex128, Float32};
use fftsmith_dsl::{Graph, model};
use fftsmith_ir::Target;
use fftsmith_optimizer::{
    Choices, KernelKnob, Knob, LayoutClass, Schedule, optimize, other_schedules,
};
use rayon::prelude::*;

use crate::harness::{Case, graph};
use crate::identities::on;
use crate::targets;

fn schedule(graph: &Graph, target: &Target, choices: &Choices) -> Schedule {
    optimize(model::dag(graph), target, LayoutClass::default(), true, choices).unwrap()
}

fn check(graph: &Graph, target: &Target, choices: &Choices) {
    let case = Case { choices: choices.clone(), ..Case::new(graph.clone(), &[3], 0) };
    let (class, words) = (LayoutClass::default(), choices.words());
    if let Err(error) =
        case.try_within_bounds(target, class, &case.layouts(class, 0).unwrap(), true)
    {
        panic!("{error} with {words:?} on {}: {}", target.name, graph.to_json());
    }
}

#[test]
fn any_gpu_can_have_any_strategy_or_lack_it() {
    type Has = fn(&ThreadPlan) -> bool;
    let strategies: [(KernelKnob, Has); _] = [
        (KernelKnob::Sweeps, |it| it.stages.iter().any(|it| matches!(it.points, Points::Sweep(_)))),
        (KernelKnob::Detours, |it| matches!(it.stages[1].points, Points::Spread(Spread::Flat(_)))),
        (KernelKnob::Ordering, |it| it.ordering.is_some()),
        (KernelKnob::Thorough, |it| it.exchanges.thorough),
        (KernelKnob::Products, |it| it.twiddles.products),
    ];
    let graph = graph(|b| b.input("x", Complex64, ("batch", 360)).fft());
    for (target, (knob, has)) in targets::all()
        .iter()
        .filter(|it| !it.is_cpu())
        .flat_map(|it| strategies.map(|knob| (it, knob)))
    {
        for wanted in [false, true] {
            let plain = Choices::NONE.with(Knob::Kernel(0, KernelKnob::Sweeps), false);
            let choices = plain.with(Knob::Kernel(0, knob), wanted);
            let plan = plan(&schedule(&graph, target, &choices), target, &choices).unwrap();
            assert_eq!(has(&plan.threads(0..1)[0]), wanted, "{knob:?} on {}", target.name);
            check(&graph, target, &choices);
        }
    }
}

#[test]
fn the_lanes_of_a_cpu_can_lie_across_rows_or_within_one() {
    let graphs = [
        graph(|b| b.input("x", Complex64, ("batch", 360)).fft()),
        graph(|b| b.input("x", Complex128, ("batch", 37)).ifft()),
        graph(|b| b.input("x", Float32, ("batch", 250)).rfft().abs2()),
        graph(|b| b.input("x", Complex64, ("batch", 12, 11)).irfft_with(on(&[1, 2]))),
        graph(|b| b.input("x", Float32, ("batch", 100)).sum([1], false)),
    ];
    for (graph, target) in
        graphs.iter().flat_map(|it| [(it, targets::cpu()), (it, targets::tiny_cpu())])
    {
        for is_across in [false, true] {
            let choices = Choices::NONE.with(Knob::Kernel(0, KernelKnob::Across), is_across);
            let plan = plan(&schedule(graph, &target, &choices), &target, &choices).unwrap();
            assert!(
                matches!(&plan.kernels[0], KernelPlan::Loops(it) if (it.rows > 1) == is_across),
                "{plan:?}"
            );
            check(graph, &target, &choices);
        }
    }
}

#[test]
fn every_alternative_is_right() {
    let graphs = [
        graph(|b| b.input("x", Complex128, ("batch", 74)).fft()),
        graph(|b| b.input("x", Float32, ("batch", 1080)).rfft().abs2().mean([0], false)),
        graph(|b| b.input("x", Complex64, ("batch", 36, 21)).irfft_with(on(&[1, 2]))),
    ];
    let targets = [targets::gfx942(), targets::sm_90(), targets::cpu(), targets::tiny_relays()];
    let pairs =
        Vec::from_iter(graphs.iter().flat_map(|it| targets.iter().map(move |target| (it, target))));
    pairs.into_par_iter().for_each(|(graph, target)| {
        let own = schedule(graph, target, &Choices::NONE);
        let mut all = other_schedules(&own, target, &Choices::NONE);
        for knob in KernelKnob::ALL {
            all.extend(other_plans(&own, target, &Choices::NONE, 0, knob).unwrap());
        }
        assert!(all.len() > 30);
        all.iter().for_each(|choices| check(graph, target, choices));
    });
}

#[test]
fn a_chosen_split_padding_and_shape_are_kept() {
    let (target, words) =
        (targets::sm_90(), ["split.4096=16", "padding.37=90", "radices.1=4x8x8", "rows.1=5"]);
    let choices = Choices::from_words(words);
    let lengths = |n: usize| {
        let schedule =
            schedule(&graph(|b| b.input("x", Complex64, ("batch", n)).fft()), &target, &choices);
        Vec::from_iter(schedule.kernels.iter().flat_map(|kernel| kernel.lengths()))
    };
    assert_eq!((lengths(4096), lengths(37)), (vec![16, 256], vec![90, 90]));

    let choices = choices.with(Knob::Relays, false);
    let planes = graph(|b| b.input("x", Complex64, ("batch", 256, 256)).fft_with(on(&[1, 2])));
    let second = plan(&schedule(&planes, &target, &choices), &target, &choices)
        .unwrap()
        .threads(1..2)
        .remove(0);
    assert_eq!(
        (second.bundles, &second.stages[0].passes.as_ref().unwrap().radices[..]),
        (5, &[4, 8, 8][..])
    );
}

#[test]
fn slow_double_precision_is_weighed_as_such() {
    use fftsmith_ir::Feature::{Double, Single};
    let nvidia = |name| fftsmith_backend_nvptx::target(name).unwrap();
    let ratios = [targets::sm_90(), targets::gfx942(), nvidia("sm_89"), targets::gfx1100()]
        .map(|it| it.costs[Double] / it.costs[Single]);
    assert_eq!(ratios, [2.0, 2.0, 64.0, 64.0]);
}

#[test]
fn planning_takes_every_tile_that_placement_offers() {
    // Lengths around the most that each target holds on the chip, as rows, columns and planes.
    let lengths = (9..17).flat_map(|bits| [16, 17, 21, 25, 27, 31].map(|it| it << (bits - 4)));
    let lengths: Vec<usize> = lengths.chain([2401, 6561, 14641, 15625, 19683, 29791]).collect();
    lengths.into_par_iter().for_each(|n| {
        for (target, dtype) in
            targets::all().iter().flat_map(|it| [(it, Complex64), (it, Complex128)])
        {
            let graphs = [
                graph(|b| b.input("x", dtype, ("batch", n)).fft()),
                graph(|b| b.input("x", dtype, ("batch", n, 6)).fft_with(on(&[1]))),
                graph(|b| b.input("x", dtype, ("batch", 3, n)).fft_with(on(&[1, 2]))),
            ];
            for graph in graphs {
                let schedule = schedule(&graph, target, &Choices::NONE);
                let planned = plan(&schedule, target, &Choices::NONE);
                assert!(planned.is_ok(), "on {}: {}", target.name, graph.to_json());
            }
        }
    });
}

#[test]
fn a_real_transform_is_right_whichever_axis_is_halved() {
    for (rows, columns) in [(24, 32), (26, 20), (30, 21)] {
        let spectrum =
            graph(|b| b.input("x", Float32, ("batch", rows, columns)).rfft_with(on(&[1, 2])));
        for is_first in [false, true] {
            let (target, choices) =
                (targets::tiny(), Choices::NONE.with(Knob::HalveFirst, is_first));
            let rules = schedule(&spectrum, &target, &choices).report().rules.clone();
            assert_eq!(rules.contains(&"halving the first axis"), is_first, "{rows}x{columns}");
            check(&spectrum, &target, &choices);
        }
    }
}

#[test]
fn a_long_real_convolution_keeps_its_spectrum_on_the_chip() {
    let convolution = graph(|b| {
        (b.input("x", Float32, ("batch", 4096)).rfft() * b.input("h", Complex64, [2049])).irfft()
    });
    assert_eq!(schedule(&convolution, &targets::tiny(), &Choices::NONE).kernels.len(), 3);
    check(&convolution, &targets::tiny(), &Choices::NONE);
}
