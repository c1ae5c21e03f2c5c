//! The parts of arrays that ranks hold.

use std::ops::Range;

use fftsmith_dsl::{Graph, Port};

use crate::Error;

/// A box: a range of indices along each axis.
pub type Region = Vec<Range<usize>>;

/// For each input and output, the box of every rank, unless they are to be chosen.
#[derive(Clone, Debug, Default)]
pub struct GivenBoxes {
    /// Those of the inputs. Missing entries are to be chosen.
    pub inputs: Vec<Option<Vec<Region>>>,
    /// Those of the outputs.
    pub outputs: Vec<Option<Vec<Region>>>,
}

pub(crate) fn shape_of(region: &[Range<usize>]) -> Vec<usize> {
    region.iter().map(Range::len).collect()
}

pub(crate) fn volume(region: &[Range<usize>]) -> usize {
    region.iter().map(Range::len).product()
}

pub(crate) fn whole(shape: &[usize]) -> Region {
    shape.iter().map(|&extent| 0..extent).collect()
}

pub(crate) fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// What two boxes share, unless that is empty.
pub(crate) fn intersection(a: &Region, b: &Region) -> Option<Region> {
    let ranges = a.iter().zip(b).map(|(a, b)| common(a, b));
    ranges.clone().all(|it| !it.is_empty()).then(|| ranges.collect())
}

/// Why the boxes are neither a tiling nor all whole.
fn fault(boxes: &[Region], shape: &[usize]) -> Option<String> {
    for (rank, region) in boxes.iter().enumerate() {
        let is_inside =
            |(range, &extent): (&Range<usize>, _)| range.start <= range.end && range.end <= extent;
        if region.len() != shape.len() || !region.iter().zip(shape).all(is_inside) {
            return Some(format!(
                "that of rank {rank}, {region:?}, is not inside the shape {shape:?}"
            ));
        }
    }
    if boxes.iter().all(|it| *it == whole(shape)) {
        return None;
    }
    for (rank, region) in boxes.iter().enumerate() {
        if let Some(other) = boxes[..rank].iter().position(|it| intersection(it, region).is_some())
        {
            return Some(format!("those of the ranks {other} and {rank} overlap"));
        }
    }
    let missing =
        shape.iter().product::<usize>() - boxes.iter().map(|it| volume(it)).sum::<usize>();
    (missing > 0).then(|| format!("no rank has {missing} of its elements"))
}

impl GivenBoxes {
    pub(crate) fn input(&self, index: usize) -> Option<&[Region]> {
        self.inputs.get(index)?.as_deref()
    }

    pub(crate) fn output(&self, index: usize) -> Option<&[Region]> {
        self.outputs.get(index)?.as_deref()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Vec<Region>> {
        self.inputs.iter().chain(&self.outputs).flatten()
    }

    pub(crate) fn check(&self, graph: &Graph, ranks: usize) -> Result<(), Error> {
        let ports = graph
            .inputs()
            .iter()
            .zip(&self.inputs)
            .chain(graph.outputs().iter().zip(&self.outputs));
        for (port, boxes) in
            ports.filter_map(|(port, boxes): (&Port, _)| Some((port, boxes.as_ref()?)))
        {
            assert_eq!(boxes.len(), ranks, "each rank has a box");
            let shape =
                Vec::from_iter(port.shape().iter().map(|it| it.as_number().unwrap_or(0) as usize));
            if let Some(fault) = fault(boxes, &shape) {
                return Err(Error::Boxes { name: port.name().into(), fault });
            }
        }
        Ok(())
    }
}
