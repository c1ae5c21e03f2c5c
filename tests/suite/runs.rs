//! Running a graph in a device's buffers, with the checks that hold for every run.
//!
//! Outputs and gaps start as markers, and each plan runs twice. Both runs must give the same bits,
//! and leave the inputs and the gaps as they were.

use bytemuck::cast_slice;
use bytemuck::checked::pod_read_unaligned;
use fftsmith::{Buffer, DType, Device, Element, Error, Graph, Input, Layout, Layouts, Output};
use fftsmith::{Plan, View};
use fftsmith_dsl::model;

use crate::arrays::{Array, decode, encode, random, with_type};

/// The bytes of markers after the last element of each buffer.
const TAIL: usize = 48;

/// A [`Buffer`] of any type.
trait AnyBuffer: Output {
    fn bytes(&self) -> Result<Vec<u8>, Error>;
    fn input(&self, layout: Layout) -> Result<Box<dyn Input + '_>, Error>;
    fn output(&mut self, layout: Layout) -> Result<Box<dyn Output + '_>, Error>;
}

impl<T: Element> AnyBuffer for Buffer<T> {
    fn bytes(&self) -> Result<Vec<u8>, Error> {
        Ok(cast_slice(&self.to_vec()?).to_vec())
    }

    fn input(&self, layout: Layout) -> Result<Box<dyn Input + '_>, Error> {
        Ok(Box::new(self.view(layout)?))
    }

    fn output(&mut self, layout: Layout) -> Result<Box<dyn Output + '_>, Error> {
        Ok(Box::new(self.view_mut(layout)?))
    }
}

/// Where an array lies in the bytes of a buffer.
#[derive(Clone, Copy)]
struct Place<'a>(DType, &'a Layout);

impl Place<'_> {
    /// The first byte of each element, in row-major order.
    fn starts(self) -> impl Iterator<Item = usize> {
        let Self(dtype, layout) = self;
        let mut positions = vec![layout.offset() as isize];
        for (&extent, &stride) in layout.shape().iter().zip(layout.strides()) {
            let along = |first| (0..extent as isize).map(move |index| first + index * stride);
            positions = positions.into_iter().flat_map(along).collect();
        }
        positions.into_iter().map(move |position| position as usize * dtype.size())
    }

    fn end(self) -> usize {
        self.1.buffer_len() * self.0.size()
    }

    fn read(self, bytes: &[u8]) -> Array {
        let data = self.starts().map(|start| decode(self.0, &bytes[start..])).collect();
        Array { shape: self.1.shape().to_vec(), data }
    }

    /// Markers up to `end` and a little past it, with `x` among them.
    fn write(self, x: &Array, end: usize) -> Vec<u8> {
        let mut bytes = markers(self.0, end);
        self.starts().zip(&x.data).for_each(|(at, &z)| encode(self.0, z, &mut bytes[at..]));
        bytes
    }

    fn upload(self, device: &Device, bytes: &[u8]) -> Result<Box<dyn AnyBuffer>, Error> {
        with_type!(self.0, T => { let elements: Vec<T> = bytes.chunks(size_of::<T>()).map(pod_read_unaligned).collect();
            Ok(Box::new(Buffer::from_slice(device, &elements)?))
        })
    }
}

/// NaNs in both precisions, so that reading one shows, which differ, so that moving one does.
/// A mask keeps only their lowest bits.
fn markers(dtype: DType, end: usize) -> Vec<u8> {
    let words = 0..(end.next_multiple_of(16) + TAIL) as u32 / 4;
    let kept = if dtype == DType::Bool { 0x0101_0101 } else { u32::MAX };
    words.flat_map(|index| ((0x7ff8_0000 | index & 0x7_ffff) & kept).to_le_bytes()).collect()
}

fn assert_gaps_untouched(bytes: &[u8], places: &[Place]) {
    let mut expected = markers(places[0].0, bytes.len() - TAIL);
    for place in places {
        for element in place.starts().map(|start| start..start + place.0.size()) {
            expected[element.clone()].copy_from_slice(&bytes[element]);
        }
    }
    let changed = bytes.iter().zip(&expected).position(|(a, b)| a != b);
    assert_eq!(changed, None, "a byte in a gap was written");
}

/// Random elements, which are equal where `layout` gives them one address.
pub fn random_in(dtype: DType, layout: &Layout, seed: u64) -> Array {
    let place = Place(dtype, layout);
    place.read(&place.write(&random(dtype, layout.shape(), seed), place.end()))
}

/// Random inputs of these shapes.
pub fn random_inputs(graph: &Graph, shapes: &[&[usize]]) -> Vec<Array> {
    let ports = graph.inputs().iter().zip(shapes).zip(1..);
    ports.map(|((port, shape), seed)| random(port.dtype(), shape, seed)).collect()
}

/// What the evaluator gives.
pub fn reference(graph: &Graph, inputs: &[Array]) -> Vec<Array> {
    model::evaluate(graph, inputs).unwrap()
}

/// The outputs of a graph, with every array contiguous.
pub fn run(device: &Device, graph: &Graph, inputs: &[Array]) -> Result<Vec<Array>, Error> {
    run_plan(device, &Plan::new(device, graph)?, inputs)
}

/// The same for a plan.
pub fn run_plan(device: &Device, plan: &Plan, inputs: &[Array]) -> Result<Vec<Array>, Error> {
    let shapes: Vec<_> = inputs.iter().map(|input| &input.shape[..]).collect();
    let outputs = model::output_shapes(plan.graph(), &model::bind(plan.graph(), &shapes)?)?;
    let shapes = shapes.into_iter().chain(outputs.iter().map(Vec::as_slice));
    run_strided(
        device,
        plan,
        inputs,
        &shapes.map(Layout::contiguous).collect::<Result<Vec<_>, _>>()?,
    )
}

/// Memory between two pages that nothing may touch.
struct Fenced {
    pages: memmap2::MmapMut,
    bytes: std::ops::Range<usize>,
}

impl Fenced {
    /// It holds `bytes`, next to the page after it if `is_late`, and otherwise to the one before.
    fn new(bytes: &[u8], is_late: bool) -> Self {
        // SAFETY: it has no precondition.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let room = bytes.len().next_multiple_of(page) + page;
        let mut pages = memmap2::MmapMut::map_anon(room + 2 * page).unwrap();
        for fence in [0, page + room] {
            // SAFETY: the page is this mapping's, and no slice of it is ever made.
            let status = unsafe {
                libc::mprotect(pages.as_mut_ptr().add(fence).cast(), page, libc::PROT_NONE)
            };
            assert_eq!(status, 0);
        }
        let start = if is_late { page + room - bytes.len() } else { page };
        pages[start..][..bytes.len()].copy_from_slice(bytes);
        Self { pages, bytes: start..start + bytes.len() }
    }
}

/// The outputs of a graph on the CPU, with each array ending at a page that is not mapped if it
/// `is_late`, and otherwise starting at one.
pub fn run_fenced(plan: &Plan, inputs: &[Array], is_late: bool) -> Result<Vec<Array>, Error> {
    let (graph, shapes) =
        (plan.graph(), Vec::from_iter(inputs.iter().map(|input| &input.shape[..])));
    let outputs = model::output_shapes(graph, &model::bind(graph, &shapes)?)?;
    let layouts = shapes
        .into_iter()
        .chain(outputs.iter().map(Vec::as_slice))
        .map(Layout::contiguous)
        .collect::<Result<Vec<_>, _>>()?;
    let places = Vec::from_iter(
        graph
            .inputs()
            .iter()
            .chain(graph.outputs())
            .zip(&layouts)
            .map(|(port, it)| Place(port.dtype(), it)),
    );
    let image = |(number, place): (usize, &Place)| {
        let bytes = inputs
            .get(number)
            .map_or_else(|| markers(place.0, place.end()), |x| place.write(x, place.end()));
        Fenced::new(&bytes[..place.end()], is_late)
    };
    let mut memory = Vec::from_iter(places.iter().enumerate().map(image));
    let ((from, to), later) = (memory.split_at_mut(inputs.len()), &places[inputs.len()..]);
    let sources = from
        .iter()
        .zip(&places)
        .map(|(it, place)| View::from_bytes(&it.pages[it.bytes.clone()], place.0, place.1.clone()));
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    let targets = to.iter_mut().zip(later).map(|(it, place)| {
        fftsmith::ViewMut::from_bytes(&mut it.pages[it.bytes.clone()], place.0, place.1.clone())
    });
    let mut targets = targets.collect::<Result<Vec<_>, _>>()?;
    plan.run(
        &Vec::from_iter(sources.iter().map(|it| it as _)),
        &mut Vec::from_iter(targets.iter_mut().map(|it| it as _)),
    )?;
    Ok(to.iter().zip(later).map(|(it, place)| place.read(&it.pages[it.bytes.clone()])).collect())
}

/// The outputs of a plan, with a layout for each input and then each output.
pub fn run_strided(
    device: &Device,
    plan: &Plan,
    inputs: &[Array],
    layouts: &[Layout],
) -> Result<Vec<Array>, Error> {
    let ports = plan.graph().inputs().iter().chain(plan.graph().outputs());
    let places: Vec<_> = ports.zip(layouts).map(|(port, it)| Place(port.dtype(), it)).collect();
    let (from, to) = places.split_at(inputs.len());
    let images: Vec<_> = from.iter().zip(inputs).map(|(it, x)| it.write(x, it.end())).collect();
    let sources = from.iter().zip(&images).map(|(place, image)| place.upload(device, image));
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    let mut views: Vec<Box<dyn Input>> = Vec::new();
    for ((&Place(dtype, layout), source), image) in from.iter().zip(&sources).zip(&images) {
        views.push(match layout.shape() {
            [] => Box::new(View::from_bytes(image, dtype, layout.clone())?),
            _ => source.input(layout.clone())?,
        });
    }
    let views: Vec<_> = views.iter().map(|view| &**view).collect();

    let results = twice(|| {
        let targets = to.iter().map(|place| place.upload(device, &markers(place.0, place.end())));
        let mut targets = targets.collect::<Result<Vec<_>, _>>()?;
        let outputs = targets.iter_mut().zip(to).map(|(it, place)| it.output(place.1.clone()));
        let mut outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        plan.run(&views, &mut outputs.iter_mut().map(|it| &mut **it as _).collect::<Vec<_>>())?;
        drop(outputs);
        targets.iter().map(|target| target.bytes()).collect::<Result<Vec<_>, _>>()
    })?;
    for (source, image) in sources.iter().zip(&images) {
        assert!(source.bytes()? == *image, "an input was written");
    }
    results.iter().zip(to).for_each(|(bytes, &place)| assert_gaps_untouched(bytes, &[place]));
    Ok(results.iter().zip(to).map(|(bytes, place)| place.read(bytes)).collect())
}

/// The one output of a plan, in the buffer of its one input.
pub fn run_in_place(
    device: &Device,
    plan: &Plan,
    x: &Array,
    [from, to]: &[Layout; 2],
) -> Result<Array, Error> {
    let (input, output) = (&plan.graph().inputs()[0], &plan.graph().outputs()[0]);
    let layouts = Layouts::new().input(input.name(), from.clone());
    let layouts = layouts.output(output.name(), to.clone());
    let (from, to) = (Place(input.dtype(), from), Place(output.dtype(), to));
    let image = from.write(x, from.end().max(to.end()));
    let bytes = twice(|| {
        let mut data = from.upload(device, &image)?;
        plan.run_in_place_with(&mut *data, &[], &layouts)?;
        data.bytes()
    })?;
    assert_gaps_untouched(&bytes, &[from, to]);
    Ok(to.read(&bytes))
}

fn twice<T: PartialEq>(run: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
    let first = run()?;
    assert!(run()? == first, "the second run gave other bits");
    Ok(first)
}
