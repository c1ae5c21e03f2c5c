//! The extents and strides for a plan of a graph. Arrays without strides are row-major and dense.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;

use fftsmith::Layout;
use fftsmith_dsl::model::MAX_RANK;
use fftsmith_mpi::Boxes;
use fftsmith_runtime::fork::lock;

use crate::arguments::{List, Out, Text, count, extent};
use crate::handles::{Handle, Object};
use crate::status::{Outcome, Status, bad_input, guard};

/// The values of a graph's named extents, and where the elements of its arrays lie.
pub struct Layouts(Mutex<Given>);

#[derive(Clone, Default)]
pub struct Given {
    extents: Vec<(String, usize)>,
    /// Either is `None` until it is used.
    layouts: Option<fftsmith::Layouts>,
    boxes: Option<Boxes>,
}

impl Object for Layouts {
    const KIND: &'static str = "layouts";
}

impl Given {
    /// For a plan on one device.
    pub fn layouts(&self) -> Outcome<fftsmith::Layouts> {
        let layouts = self.boxes.is_none().then(|| self.layouts.clone().unwrap_or_default());
        layouts.ok_or_else(|| bad_input("only a plan over ranks takes boxes"))
    }

    /// For a plan over ranks.
    pub fn boxes(&self) -> Outcome<Boxes> {
        let boxes = self.layouts.is_none().then(|| self.boxes.clone().unwrap_or_default());
        let boxes = boxes
            .ok_or_else(|| bad_input("a plan over ranks takes no strides, and is not in place"))?;
        Ok(self.extents.iter().fold(boxes, |so_far, (name, value)| so_far.extent(name, *value)))
    }

    pub fn extents(&self) -> Vec<(&str, usize)> {
        self.extents.iter().map(|(name, value)| (name.as_str(), *value)).collect()
    }
}

impl Layouts {
    pub fn given(&self) -> Given {
        lock(&self.0).clone()
    }

    fn change(&self, change: impl FnOnce(fftsmith::Layouts) -> fftsmith::Layouts) {
        let layouts = &mut lock(&self.0).layouts;
        *layouts = Some(change(layouts.take().unwrap_or_default()));
    }

    fn add_box(
        &self,
        add: impl FnOnce(Boxes, Vec<Range<usize>>) -> Boxes,
        rank: c_int,
        start: &List<i64>,
        stop: &List<i64>,
    ) -> Outcome {
        let rank = count("rank", rank, MAX_RANK)?;
        // SAFETY: the header gives both arrays this length.
        let ends = unsafe { start.get("start", rank)?.iter().zip(stop.get("stop", rank)?) };
        let ranges = ends
            .map(|(&start, &stop)| Ok(extent("start", start)?..extent("stop", stop)?))
            .collect::<Outcome<_>>()?;
        let boxes = &mut lock(&self.0).boxes;
        *boxes = Some(add(boxes.take().unwrap_or_default(), ranges));
        Ok(())
    }
}

/// A layout with just the offset that its negative strides need.
pub fn strided(shape: &[usize], strides: &[i64]) -> Outcome<Layout> {
    let strides = Vec::from_iter(strides.iter().map(|&it| it as isize));
    let backwards = shape.iter().zip(&strides).filter(|it| *it.1 < 0 && !shape.contains(&0));
    let reaches =
        backwards.map(|(extent, stride)| (extent - 1).saturating_mul(stride.unsigned_abs()));
    Ok(Layout::strided(shape, &strides, reaches.fold(0, usize::saturating_add))?)
}

fn layout(rank: c_int, shape: &List<i64>, strides: &List<i64>) -> Outcome<Layout> {
    let rank = count("rank", rank, MAX_RANK)?;
    // SAFETY: the header gives both arrays this length.
    let (shape, strides) = unsafe { (shape.get("shape", rank)?, strides.get("strides", rank)?) };
    strided(&shape.iter().map(|&it| extent("shape", it)).collect::<Outcome<Vec<_>>>()?, strides)
}

/// Starts with no extents, and with separate, dense arrays.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_layouts_create(layouts: Out<Handle<Layouts>>) -> Status {
    guard(|| layouts.create(|| Ok(Layouts(Mutex::default()))))
}

/// Gives a named extent its value. One that the shape of an input gives can be left out.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_layouts_extent(layouts: Handle<Layouts>, name: Text, value: i64) -> Status {
    guard(|| {
        lock(&layouts.get()?.0).extents.push((name.get("name")?.into(), extent("value", value)?));
        Ok(())
    })
}

/// Gives an input's shape and strides, slowest axis first. Strides count elements, and may be
/// negative or 0.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_layouts_input(
    layouts: Handle<Layouts>,
    name: Text,
    rank: c_int,
    shape: List<i64>,
    strides: List<i64>,
) -> Status {
    guard(|| {
        let (name, layout) = (name.get("name")?, layout(rank, &shape, &strides)?);
        layouts.get().map(|it| it.change(|so_far| so_far.input(name, layout)))
    })
}

/// The same for an output, no two of whose elements may have one address.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_layouts_output(
    layouts: Handle<Layouts>,
    name: Text,
    rank: c_int,
    shape: List<i64>,
    strides: List<i64>,
) -> Status {
    guard(|| {
        let (name, layout) = (name.get("name")?, layout(rank, &shape, &strides)?);
        layouts.get().map(|it| it.change(|so_far| so_far.output(name, layout)))
    })
}

/// Puts the only output at the address of the first input. Without strides, rows are then padded to
/// hold both: for a real transform of n points, to 2 * (n / 2 + 1) reals.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_layouts_in_place(layouts: Handle<Layouts>) -> Status {
    guard(|| layouts.get().map(|it| it.change(fftsmith::Layouts::in_place)))
}

/// For a plan over ranks, gives this rank's box of an input: for each of its `rank` axes the first
/// position, from 0, and the one after the last. Every rank must then give its own.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_layouts_input_box(
    layouts: Handle<Layouts>,
    name: Text,
    rank: c_int,
    start: List<i64>,
    stop: List<i64>,
) -> Status {
    guard(|| {
        let name = name.get("name")?;
        layouts.get()?.add_box(|boxes, ranges| boxes.input(name, ranges), rank, &start, &stop)
    })
}

/// The same for an output.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_layouts_output_box(
    layouts: Handle<Layouts>,
    name: Text,
    rank: c_int,
    start: List<i64>,
    stop: List<i64>,
) -> Status {
    guard(|| {
        let name = name.get("name")?;
        layouts.get()?.add_box(|boxes, ranges| boxes.output(name, ranges), rank, &start, &stop)
    })
}

/// Frees the layouts. Their plans go on working.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_layouts_destroy(layouts: Handle<Layouts>) -> Status {
    guard(|| layouts.destroy())
}
