//! From what a caller gives to the extents of a call and the layout of each of its arrays.

mod clue;
mod extents;
mod in_place;

use fftsmith_dsl::model;

pub(crate) use self::clue::Clue;
use self::extents::input_shapes;
use self::in_place::{following, pitch};
pub(crate) use self::in_place::{have_same_rows, sharing};
use super::ports::{Role, roles};
use crate::arrays::array::Array;
use crate::arrays::overlap::is_injective;
use crate::{Error, Graph, Layout};

/// The extents of a call, and the layouts of its inputs and outputs.
#[derive(Clone)]
pub(crate) struct Geometry {
    pub(crate) extents: Vec<u64>,
    pub(crate) layouts: Vec<Layout>,
    pub(crate) in_place: bool,
    /// The size of a flat array for each. A layout that was given with gaps or an offset has none,
    /// since it picks its elements from an array of any length.
    pub(crate) flat_bytes: Vec<Option<usize>>,
    /// In place, the size of the larger of the two elements, and otherwise 0.
    widest: usize,
}

impl Geometry {
    /// Checks the clues, one for each input and output, against the graph and fills in the rest.
    pub(crate) fn new(
        graph: &Graph,
        extents: &[(&str, usize)],
        clues: &[Clue<'_>],
        in_place: bool,
    ) -> Result<Self, Error> {
        let pair = in_place.then(|| sharing(graph)).transpose()?;
        let mut shapes = input_shapes(graph, extents, clues)?;
        let extents = model::bind(graph, &shapes.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        shapes.extend(model::output_shapes(graph, &extents)?);

        let mut layouts = Vec::<Layout>::with_capacity(shapes.len());
        let mut flat_bytes = Vec::with_capacity(shapes.len());
        for (index, (role, shape)) in roles(graph).zip(&shapes).enumerate() {
            let mut padded = 0;
            let layout = match (clues[index], pair) {
                (Clue::Layout(layout), _) => layout.clone(),
                (_, Some(pair)) if role.is_output => following(pair, &layouts[0], shape)?,
                (_, Some(pair)) if index == 0 && have_same_rows(pair) => {
                    let rows = [shape, &shapes[shapes.len() - 1]].map(|it| it[it.len() - 1]);
                    let leading = shape[..shape.len() - 1].iter().copied();
                    padded = leading.fold(pitch(pair, rows), usize::saturating_mul);
                    Layout::with_pitch(shape, pitch(pair, rows))?
                }
                _ => Layout::contiguous(shape)?,
            };
            role.check_shape(shape, layout.shape())?;
            if let Clue::Flat(found) = clues[index]
                && found != layout.elements()
            {
                let (operand, shape) = (role.to_string(), format!("{shape:?}"));
                return Err(Error::Length { operand, shape, found });
            }
            if role.is_output && !layout.is_contiguous() && !is_injective(layout.axes()) {
                return Err(Error::Overlap { operand: role.to_string(), layout: layout.into() });
            }
            let is_whole = !matches!(clues[index], Clue::Layout(_))
                || (layout.is_contiguous() && layout.offset() == 0);
            let len = layout.buffer_len().max(padded);
            flat_bytes.push(is_whole.then(|| len.saturating_mul(role.size())));
            layouts.push(layout);
        }
        if let ([input, .., output], true) = (&mut flat_bytes[..], in_place) {
            *input = input.zip(*output).map(|(input, output)| input.max(output));
            *output = *input;
        }
        let widest = pair.map_or(0, |[input, output]| input.size().max(output.size()));
        Ok(Self { extents, layouts, in_place, flat_bytes, widest })
    }

    /// Refuses a flat array of another length than the input or output `index` has.
    pub(crate) fn check_length(
        &self,
        role: Role<'_>,
        index: usize,
        array: &Array<'_>,
    ) -> Result<(), Error> {
        let (None, Some(bytes)) = (&array.layout, self.flat_bytes[index]) else { return Ok(()) };
        let is_shared = self.in_place && (index == 0 || role.is_output);
        // In place, the array may have the other's type, in whose elements its size is rounded up.
        let rounded = bytes.checked_next_multiple_of(self.widest).filter(|_| is_shared);
        if array.bytes == bytes || Some(array.bytes) == rounded {
            return Ok(());
        }
        let mut shape = format!("{:?}", self.layouts[index].shape());
        if is_shared {
            shape += &format!(", which in place takes {}", bytes.div_ceil(role.size()));
        }
        Err(Error::Length { operand: role.to_string(), shape, found: array.len() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, DType, InPlaceError, Layouts};

    /// `x[batch, n] * h[n]`.
    fn product() -> Graph {
        let b = Builder::new("product");
        let x = b.input("x", DType::Float32, ["batch", "n"]);
        b.build([("y", x * b.input("h", DType::Float32, ["n"]))]).unwrap()
    }

    fn rfft(n: usize) -> Graph {
        let b = Builder::new("rfft");
        b.build([("y", b.input("x", DType::Float32, ("batch", n)).rfft())]).unwrap()
    }

    #[test]
    fn flat_lengths_bind_one_extent_each() {
        let bound = |clues: [_; 3]| Geometry::new(&product(), &[], &clues.map(Clue::Flat), false);
        assert_eq!(bound([12, 4, 12]).unwrap().extents, [3, 4]);
        assert_eq!(bound([0, 4, 0]).unwrap().extents, [0, 4]);
        let message = |clues| bound(clues).err().unwrap().to_string();
        let odd = "input `x` has 13 elements, which do not make up the shape [batch, 4]";
        assert_eq!(message([13, 4, 13]), odd);
        assert!(message([12, 4, 11]).starts_with("output `y` has 11 elements"));
        assert!(matches!(bound([0, 0, 0]), Err(Error::Unbound { extent }) if extent == "batch"));
    }

    #[test]
    fn layouts_must_agree_with_extents_and_not_overlap() -> Result<(), Error> {
        let graph = product();
        let bound = |extents, layouts: Layouts| {
            Geometry::new(&graph, extents, &layouts.clues(&graph)?, false).map(|it| it.extents)
        };
        let broadcast = Layout::strided(&[3, 4], &[0, 1], 0)?;
        let input = Layouts::new().input("x", broadcast.clone());
        assert_eq!(bound(&[], input.clone())?, [3, 4]);
        assert!(matches!(bound(&[("n", 5)], input.clone()), Err(Error::Shape { .. })));
        assert!(matches!(bound(&[("m", 5)], input.clone()), Err(Error::UnknownName { .. })));
        assert!(matches!(bound(&[], input.output("y", broadcast)), Err(Error::Overlap { .. })));
        assert!(matches!(bound(&[("n", 5)], Layouts::new()), Err(Error::Unbound { .. })));
        Ok(())
    }

    #[test]
    fn real_rows_are_padded_in_place() -> Result<(), Error> {
        for (n, pitch) in [(8, 10), (7, 8), (1, 2)] {
            let clues = [Clue::Shared(3 * pitch * 4), Clue::Nothing];
            let layouts = Geometry::new(&rfft(n), &[], &clues, true)?.layouts;
            assert_eq!(layouts[0], Layout::strided(&[3, n], &[pitch as isize, 1], 0)?);
            assert_eq!(layouts[1], Layout::contiguous(&[3, pitch / 2])?);
        }
        let unpadded = Geometry::new(&rfft(8), &[], &[Clue::Shared(96), Clue::Nothing], true);
        assert!(unpadded.err().unwrap().to_string().ends_with("[batch, 8] with rows padded to 10"));
        let odd = Layout::strided(&[3, 8], &[11, 1], 0)?;
        let odd = Geometry::new(&rfft(8), &[], &[Clue::Layout(&odd), Clue::Nothing], true);
        assert!(matches!(odd, Err(Error::InPlace(InPlaceError::Output))));
        Ok(())
    }
}
