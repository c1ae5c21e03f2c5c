//! From what a caller gives to the extents of a call and the layout of each of its arrays.

use fftsmith_dsl::model::{self, Size, SizeExpr};

use crate::array::Array;
use crate::overlap::is_injective;
use crate::ports::{Role, role, roles};
use crate::{Error, Graph, InPlaceError, Layout};

/// The layouts of a call that is prepared or made in place. Those not given are contiguous.
///
/// In place, the first input's rows are instead padded to hold the output's, and the output has
/// the input's strides and offset in bytes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Layouts {
    /// Whether each is an output's, with the name.
    given: Vec<(bool, String, Layout)>,
    pub(crate) in_place: bool,
}

impl Layouts {
    /// Separate, contiguous arrays.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the layout of the input of this name.
    pub fn input(mut self, name: &str, layout: Layout) -> Self {
        self.given.push((false, name.into(), layout));
        self
    }

    /// Sets the layout of the output of this name.
    pub fn output(mut self, name: &str, layout: Layout) -> Self {
        self.given.push((true, name.into(), layout));
        self
    }

    /// Puts the first input and the output in one buffer. They may overlap in any way.
    pub fn in_place(self) -> Self {
        Self { in_place: true, ..self }
    }

    /// What this says of each of the graph's inputs and outputs.
    pub(crate) fn clues(&self, graph: &Graph) -> Result<Vec<Clue<'_>>, Error> {
        let mut clues = vec![Clue::Nothing; roles(graph).len()];
        for (is_output, name, layout) in &self.given {
            let named = |role: Role<'_>| role.is_output == *is_output && role.port.name() == name;
            let what = if *is_output { "output" } else { "input" };
            let unknown = || Error::UnknownName { what, name: name.clone() };
            clues[roles(graph).position(named).ok_or_else(unknown)?] = Clue::Layout(layout);
        }
        Ok(clues)
    }
}

/// What is known of one array.
#[derive(Clone, Copy)]
pub(crate) enum Clue<'a> {
    Layout(&'a Layout),
    /// The number of elements of a flat array.
    Flat(usize),
    /// The bytes of the buffer that the first input shares with the output.
    Shared(usize),
    Nothing,
}

impl<'a> Clue<'a> {
    pub(crate) fn of(array: &'a Array<'_>) -> Self {
        array.layout.as_ref().map_or(Self::Flat(array.len()), Self::Layout)
    }
}

/// The extents of a call, and the layouts of its inputs and outputs.
pub(crate) struct Geometry {
    pub(crate) extents: Vec<u64>,
    pub(crate) layouts: Vec<Layout>,
    pub(crate) in_place: bool,
}

/// The extents that have been found so far.
struct Known<'g> {
    graph: &'g Graph,
    values: Vec<Option<usize>>,
}

/// The extent that one of an input's sizes is, unless it is a number.
fn as_extent(size: &Size) -> Option<usize> {
    if let SizeExpr::Extent(extent) = size.to_expr() { Some(extent) } else { None }
}

/// The first input and the output, if the graph can run in place.
pub(crate) fn sharing(graph: &Graph) -> Result<[Role<'_>; 2], Error> {
    let inputs = graph.inputs().len();
    if inputs == 0 || graph.outputs().len() != 1 || role(graph, 0).is_scalar() {
        return Err(Error::InPlace(InPlaceError::Graph));
    }
    Ok([role(graph, 0), role(graph, inputs)])
}

/// Whether the two differ in nothing but their rows, along the last axis.
pub(crate) fn have_same_rows([input, output]: [Role<'_>; 2]) -> bool {
    let [a, b] = [input, output].map(|role| role.sizes.split_last().map(|(_, leading)| leading));
    a == b
}

/// The elements of the input that hold a row of either, in whole elements of both.
fn pitch([input, output]: [Role<'_>; 2], [from, to]: [usize; 2]) -> usize {
    let bytes = from.saturating_mul(input.size()).max(to.saturating_mul(output.size()));
    let unit = input.size().max(output.size());
    bytes.div_ceil(unit).saturating_mul(unit / input.size())
}

impl Known<'_> {
    fn value(&self, size: &Size) -> Option<usize> {
        match as_extent(size) {
            Some(extent) => self.values[extent],
            None => size.as_const().map(|number| number as usize),
        }
    }

    /// Finds the one unknown among `sizes`, if there is one, whose product with `unit` is `total`.
    fn divide(&mut self, sizes: &[Size], unit: usize, total: usize) -> Result<bool, ()> {
        let mut unknown = sizes.iter().filter(|size| self.value(size).is_none());
        let known = sizes.iter().filter_map(|size| self.value(size));
        let product = known.fold(unit, usize::saturating_mul);
        match (unknown.next().and_then(as_extent), unknown.next()) {
            (Some(extent), None) if product > 0 => {
                total.is_multiple_of(product).then_some(()).ok_or(())?;
                self.values[extent] = Some(total / product);
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Learns what it can from the length of a flat input, and says whether that was anything.
    fn learn(&mut self, input: Role<'_>, clue: Clue<'_>) -> Result<bool, Error> {
        let (sizes, unit, len) = match clue {
            Clue::Flat(len) => (input.sizes, 1, len),
            Clue::Shared(bytes) => {
                let pair = sharing(self.graph)?;
                let len = bytes / input.size();
                let [a, b] = pair.map(|role| (role.sizes.last(), role.size()));
                match input.sizes.split_last() {
                    Some((last, leading)) if have_same_rows(pair) && a != b => {
                        // A row's length hardly ever depends on the number of rows. If it does, the
                        // check of the buffer's size still holds.
                        let extents: Vec<_> =
                            self.values.iter().map(|value| value.unwrap_or(1) as u64).collect();
                        let Some(from) = self.value(last) else { return Ok(false) };
                        let to = pair[1].sizes[leading.len()].eval(&extents)?.max(0) as usize;
                        (leading, pitch(pair, [from, to]), len)
                    }
                    _ => (input.sizes, 1, len),
                }
            }
            Clue::Layout(_) | Clue::Nothing => return Ok(false),
        };
        self.divide(sizes, unit, len).map_err(|()| {
            let sizes = input.sizes.iter().zip(input.port.shape());
            let shape: Vec<_> = sizes
                .map(|(size, name)| self.value(size).map_or(name.to_string(), |it| it.to_string()))
                .collect();
            let padded =
                if unit > 1 { format!(" with rows padded to {unit}") } else { String::new() };
            let shape = format!("[{}]{padded}", shape.join(", "));
            Error::Length { operand: input.to_string(), shape, found: len }
        })
    }

    fn shape(&self, input: Role<'_>) -> Result<Vec<usize>, Error> {
        let sizes = input.sizes.iter().zip(input.port.shape());
        let unbound = |name: &crate::Length| Error::Unbound { extent: name.to_string() };
        sizes.map(|(size, name)| self.value(size).ok_or_else(|| unbound(name))).collect()
    }
}

/// The shapes of the inputs, from the extents that are given, then layouts, then lengths.
fn input_shapes(
    graph: &Graph,
    extents: &[(&str, usize)],
    clues: &[Clue<'_>],
) -> Result<Vec<Vec<usize>>, Error> {
    let names = &model::dag(graph).extents;
    let mut known = Known { graph, values: vec![None; names.len()] };
    for &(name, value) in extents {
        let unknown = || Error::UnknownName { what: "extent", name: name.into() };
        known.values[names.iter().position(|it| it == name).ok_or_else(unknown)?] = Some(value);
    }
    let inputs = roles(graph).zip(clues.iter().copied()).take(graph.inputs().len());
    for (input, clue) in inputs.clone() {
        let Clue::Layout(layout) = clue else { continue };
        for (size, &found) in input.sizes.iter().zip(layout.shape()) {
            if let Some(extent) = as_extent(size) {
                known.values[extent].get_or_insert(found);
            }
        }
    }
    // An extent that one input gives may leave a single unknown in another.
    while inputs
        .clone()
        .try_fold(false, |any, (input, clue)| known.learn(input, clue).map(|learnt| any | learnt))?
    {
    }
    let shape = |(input, clue): (Role<'_>, Clue<'_>)| match clue {
        // `bind` names the inputs that disagree, but does not know of extents that were given.
        Clue::Layout(layout) if extents.is_empty() || layout.shape().len() != input.sizes.len() => {
            Ok(layout.shape().to_vec())
        }
        _ => known.shape(input),
    };
    inputs.map(shape).collect()
}

/// The layout with the same strides and offset in bytes as the input's, but for adjacent elements.
fn following(pair: [Role<'_>; 2], input: &Layout, shape: &[usize]) -> Result<Layout, Error> {
    let [from, to] = pair.map(|role| role.size() as isize);
    let convert = |elements: isize| {
        let bytes = elements * from;
        (bytes % to == 0).then_some(bytes / to).ok_or(Error::InPlace(InPlaceError::Output))
    };
    let offset = convert(input.offset() as isize)? as usize;
    if !have_same_rows(pair) {
        return Layout::strided(shape, Layout::contiguous(shape)?.strides(), offset);
    }
    let strides = input.axes().enumerate().map(|(axis, (extent, stride))| {
        if axis + 1 == shape.len() && (stride == 1 || extent == 1) {
            Ok(1)
        } else {
            convert(stride)
        }
    });
    Layout::strided(shape, &strides.collect::<Result<Vec<_>, _>>()?, offset)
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
        for (index, (role, shape)) in roles(graph).zip(&shapes).enumerate() {
            let layout = match (clues[index], pair) {
                (Clue::Layout(layout), _) => layout.clone(),
                (_, Some(pair)) if role.is_output => following(pair, &layouts[0], shape)?,
                (_, Some(pair)) if index == 0 && have_same_rows(pair) => {
                    let rows = [shape, &shapes[shapes.len() - 1]].map(|it| it[it.len() - 1]);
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
            layouts.push(layout);
        }
        Ok(Self { extents, layouts, in_place })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, DType};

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
