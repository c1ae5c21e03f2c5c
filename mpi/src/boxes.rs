//! What a rank says of the arrays.

use std::ops::Range;

use fftsmith::{Graph, Port};
use fftsmith_partition::{GivenBoxes, Region, with_extents};

use crate::agreement::gather;
use crate::{Error, Exchange};

/// The values of a graph's named extents, and this rank's boxes of the arrays that have given ones.
///
/// A box is a range of indices along each axis. The boxes of an array tile it, or are all whole. Some
/// may be empty. Those that are not given are chosen to spare exchanges.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Boxes {
    extents: Vec<(String, usize)>,
    /// Of inputs and of outputs.
    given: [Vec<(String, Region)>; 2],
}

/// This rank's box, if it is given, of each input and each output.
pub(crate) type Own = [Vec<Option<Region>>; 2];

impl Boxes {
    /// No extents, and no boxes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a named extent its value for the whole array.
    pub fn extent(mut self, name: &str, value: usize) -> Self {
        self.extents.push((name.into(), value));
        self
    }

    /// Gives this rank's box of an input. Every rank must then give its own.
    pub fn input(mut self, name: &str, ranges: impl Into<Vec<Range<usize>>>) -> Self {
        self.given[0].push((name.into(), ranges.into()));
        self
    }

    /// The same for an output.
    pub fn output(mut self, name: &str, ranges: impl Into<Vec<Range<usize>>>) -> Self {
        self.given[1].push((name.into(), ranges.into()));
        self
    }

    /// The graph with numbers for its extents, and the boxes in the order of its arrays.
    pub(crate) fn resolve(&self, graph: &Graph) -> Result<(Graph, Own), Error> {
        let side = |ports: &[Port], given: &[(String, Region)], what| {
            let mut boxes = vec![None; ports.len()];
            for (name, region) in given {
                let fault = |fault| {
                    Err(Error::Argument(format!(
                        "the box of the {what} `{}` {fault}",
                        name.escape_debug()
                    )))
                };
                match ports.iter().position(|it| it.name() == name) {
                    None => return fault("is for no array of the graph".into()),
                    Some(at) if boxes[at].is_some() => return fault("is given twice".into()),
                    Some(at) if region.len() != ports[at].shape().len() => {
                        return fault(format!(
                            "has {} axes, and the array {}",
                            region.len(),
                            ports[at].shape().len()
                        ));
                    }
                    Some(at) => boxes[at] = Some(region.clone()),
                }
            }
            Ok(boxes)
        };
        let own = [
            side(graph.inputs(), &self.given[0], "input")?,
            side(graph.outputs(), &self.given[1], "output")?,
        ];
        Ok((with_extents(graph, &self.extents)?, own))
    }
}

/// The boxes of all ranks, which agree on the graph and on the arrays that have any.
pub(crate) fn gather_boxes(exchange: &mut dyn Exchange, own: Own) -> Result<GivenBoxes, Error> {
    let ends = own.iter().flatten().flatten().flatten().flat_map(|it| [it.start, it.end]);
    let bytes = Vec::from_iter(ends.flat_map(usize::to_le_bytes));
    let (all, ranks, mut at) = (gather(exchange, &bytes)?, exchange.ranks(), 0);
    let end =
        |rank: usize, at: usize| usize::from_le_bytes(all[rank * bytes.len()..].as_chunks().0[at]);
    let [inputs, outputs] = own.map(|side| {
        let every = |own: Region| {
            let places = (at..at + 2 * own.len()).step_by(2);
            at += 2 * own.len();
            (0..ranks)
                .map(|rank| places.clone().map(|it| end(rank, it)..end(rank, it + 1)).collect())
                .collect()
        };
        let mut every = every;
        side.into_iter().map(|it| it.map(&mut every)).collect()
    });
    Ok(GivenBoxes { inputs, outputs })
}
