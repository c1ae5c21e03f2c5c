//! Every plain transform from a finite set of kernels, with no compile.
//!
//! The kernels are ordinary graphs whose named extents specialise nothing, and which take their
//! tables and factors as inputs. A transform's program is composed of their programs.
//! So is that of a length on the ladder, whose kernels are compiled when first wanted.

mod composer;
mod kernels;
mod ladder;
mod lines;
mod route;
mod tables;
mod transform;
mod view;

use std::cell::RefCell;
use std::sync::Arc;

use fftsmith_dsl::Graph;
use fftsmith_ir::{Binary, Expr, Program};
use fftsmith_optimizer::{Aliasing, CallClass, LayoutClass};

pub use composer::Fetch;
use composer::Obstacle;
use kernels::{Precision, UniversalKernel};
pub use ladder::{Casual, on_ladder};
use transform::Transform;

/// The whole set, each with the class of layouts to compile it for.
pub fn kernels() -> Vec<(Graph, LayoutClass)> {
    let of = |precision| {
        UniversalKernel::all(precision).map(move |it| (it.graph(precision), it.class().layout))
    };
    [Precision::Single, Precision::Double].into_iter().flat_map(of).collect()
}

/// Those of the [`kernels()`] that a specialised graph needs in any layout, some more than once.
pub fn kernels_for(graph: &Graph) -> Vec<(Graph, LayoutClass)> {
    let needed = RefCell::new(Vec::new());
    let note = |kernel: &Graph, class: CallClass| {
        needed.borrow_mut().push((kernel.clone(), class.layout));
        let (kernels, launches, tables) = Default::default();
        Some(Arc::new(Program { kernels, launches, tables, workspace: Expr::Const(0) }))
    };
    for aliasing in [Aliasing::Separate, Aliasing::InPlace, Aliasing::Overlapping] {
        for strided in [false, true] {
            program(graph, LayoutClass { strided, aliasing }, &note);
        }
    }
    needed.into_inner()
}

/// The program of a specialised graph, if it is one plain transform and `fetch` has what it needs.
pub fn program(graph: &Graph, layout: LayoutClass, fetch: Fetch<'_>) -> Option<Program<Binary>> {
    let transform = Transform::of(graph)?;
    let outcome = match transform.program(layout, false, fetch) {
        Err(Obstacle::Axes) => transform.program(layout, true, fetch),
        outcome => outcome,
    };
    if let Err(Obstacle::Memory(bytes)) = outcome {
        tracing::warn!(
            "out of memory: universal kernels need {bytes} bytes for this length's tables"
        );
    }
    outcome.ok()
}

#[cfg(test)]
mod tests {
    use fftsmith_cache::Key;

    /// Users' universal packs hold these kernels and no others. A release that wants other ones must
    /// still compose these, or find such a pack outdated and add its own when it upgrades it.
    #[test]
    fn the_set_of_kernels_is_the_released_one() {
        let lines = super::kernels().into_iter().map(|(graph, layout)| {
            format!("{} {} {:?}\n", graph.hash(), layout.strided, layout.aliasing)
        });
        let mut lines: Vec<_> = lines.collect();
        lines.sort();
        let digest = Key::of_text(&lines.concat()).to_string();
        assert_eq!((lines.len(), &digest[..16]), (365, "3340a92bd501b2f6"));
    }
}
