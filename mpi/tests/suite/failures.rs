//! A mistake on one rank is an error on all.

use fftsmith::{Builder, Complex, DType, Device, Graph, TransformOptions};
use fftsmith_mpi::{Boxes, Error, Exchange, Mpi, Plan};

use crate::launching::on_threads;

fn spectrum() -> Graph {
    let b = Builder::new("spectrum");
    let x = b.input("x", DType::Complex64, ["m", "n"]);
    b.build([("y", x.fft_with(TransformOptions::new().axes([0, 1])))]).unwrap()
}

fn square(n: usize) -> Boxes {
    Boxes::new().extent("m", n).extent("n", n)
}

fn all_fail(graph: &Graph, boxes: impl Fn(usize) -> Boxes + Sync, message: &str) {
    for error in
        on_threads(3, |it| Plan::new(&Device::cpu(), graph, &boxes(it.rank()), it).unwrap_err())
    {
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn planning_fails_everywhere() {
    let graph = &spectrum();
    all_fail(graph, |rank| square(6 + rank / 2), "the ranks 0 and 2 disagree");
    all_fail(
        graph,
        |rank| if rank == 1 { square(6).input("x", [0..6, 0..6]) } else { square(6) },
        "0 and 1 disagree",
    );
    all_fail(graph, |rank| if rank == 1 { Boxes::new() } else { square(6) }, "`m` has no value");
    all_fail(
        graph,
        |rank| square(6).input("x", [rank..rank + 2, 0..6]),
        "the ranks 0 and 1 overlap",
    );
    all_fail(
        graph,
        |rank| square(6).output("y", [rank..rank + 1, 0..6]),
        "no rank has 18 of its elements",
    );
    all_fail(
        graph,
        |rank| square(6).input("x", [2 * rank..2 * rank + 2, 0..7]),
        "is not inside the shape",
    );
    all_fail(graph, |_| square(6).input("z", [0..6, 0..6]), "is for no array");
}

#[test]
fn a_rank_that_cannot_allocate_fails_all() {
    let b = Builder::new("total");
    let graph =
        b.build([("y", b.input("x", DType::Complex128, [1_usize << 36, 16]).fft())]).unwrap();
    let all_on = |owner, rank| [0..if rank == owner { 1 << 36 } else { 0 }, 0..16];
    let boxes = |rank| Boxes::new().input("x", all_on(2, rank)).output("y", all_on(0, rank));
    all_fail(&graph, boxes, "out of memory");
}

#[test]
fn what_cannot_be_split_is_named() {
    let b = Builder::new("prime");
    let graph = b.build([("y", b.input("x", DType::Complex64, [1_000_003]).fft())]).unwrap();
    all_fail(&graph, |_| Boxes::new(), "node `y` cannot be split over ranks");
    all_fail(&graph.with_update("x", "y").unwrap(), |_| Boxes::new(), "updates its inputs");
}

#[test]
fn a_wrong_array_fails_the_call_everywhere_and_the_next_is_right() {
    on_threads(3, |exchange| {
        let rank = exchange.rank();
        let mut plan = Plan::new(&Device::cpu(), &spectrum(), &square(6), exchange).unwrap();
        let (x, mut y) = ([Complex::<f32>::ONE; 12], [Complex::<f32>::ZERO; 12]);
        match plan.run(&[&x[..12 - rank % 2].to_vec()], &mut [&mut y]).unwrap_err() {
            Error::Argument(message) => {
                assert!(rank == 1 && message.contains("[2, 6], not complex64 [11]"))
            }
            error => assert!(matches!(error, Error::Peer { rank: 1, .. }), "{error}"),
        }
        plan.run(&[&x], &mut [&mut y]).unwrap();
        assert_eq!(y[0].re, if rank == 0 { 36.0 } else { 0.0 });
    });
}

#[test]
fn a_process_without_mpi_is_told_so() {
    assert!(Mpi::world().is_err_and(|it| it.to_string().contains("has not called MPI_Init")));
}
