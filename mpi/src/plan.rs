//! A graph over ranks.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use fftsmith::__private::{self as private, Route, Untracked, with_stack};
use fftsmith::{Buffer, Device, Graph, Input, Output, Port};
use fftsmith_partition::{Partition, Schedule};

use crate::agreement::{agree, all_fine};
use crate::boxes::gather_boxes;
use crate::loaded::Loaded;
use crate::rounds::Call;
use crate::{Boxes, Error, Exchange};

/// One rank's part of a graph that all ranks compute together.
///
/// All ranks make and run their plans in the same order. If planning fails on any rank, it fails on
/// all. A call that fails on one rank fails on all whose results depend on that one, and none hangs.
pub struct Plan {
    exchange: Box<dyn Exchange>,
    graph: Graph,
    schedule: Schedule,
    loaded: Option<Loaded>,
    /// For each array that has needed one, its copy on the device and the address of that.
    copies: Vec<Option<(Buffer<u8>, usize)>>,
}

impl Plan {
    /// Splits a graph, and compiles and allocates all that this rank's calls need.
    pub fn new(
        device: &Device,
        graph: &Graph,
        boxes: &Boxes,
        exchange: impl Exchange + 'static,
    ) -> Result<Self, Error> {
        let mut plan = Self::split(Ok((graph, boxes)), Box::new(exchange))?;
        plan.load(Ok(device.clone())).map(|()| plan)
    }

    /// The first half of [`new`](Self::new), for other languages. A rank that has failed takes part.
    #[doc(hidden)]
    pub fn split(
        request: Result<(&Graph, &Boxes), Error>,
        mut exchange: Box<dyn Exchange>,
    ) -> Result<Self, Error> {
        let (rank, ranks) = (exchange.rank(), exchange.ranks());
        if rank >= ranks {
            return Err(Error::Argument(format!("there is no rank {rank} among {ranks}")));
        }
        let resolved = request.and_then(|(graph, boxes)| with_stack(|| boxes.resolve(graph)));
        let ((graph, own), words) = agree(&mut *exchange, resolved, |(graph, own)| {
            let mut hasher = DefaultHasher::new();
            own.iter().flatten().for_each(|it| it.is_some().hash(&mut hasher));
            format!("{} {} {:x}", env!("CARGO_PKG_VERSION"), graph.hash(), hasher.finish())
        })?;
        if let Some(other) = words.iter().position(|it| *it != words[0]) {
            return Err(Error::Disagreement(other));
        }
        let given = gather_boxes(&mut *exchange, own)?;
        let schedule = with_stack(|| Partition::new(&graph, ranks, given)?.schedule(rank));
        let schedule = all_fine(&mut *exchange, schedule.map_err(Error::from))?;
        let copies = graph.inputs().iter().chain(graph.outputs()).map(|_| None).collect();
        Ok(Self { exchange, graph, schedule, loaded: None, copies })
    }

    /// The second half.
    #[doc(hidden)]
    pub fn load(&mut self, device: Result<Device, Error>) -> Result<(), Error> {
        self.loaded = Some(Loaded::new(&mut *self.exchange, &self.schedule, device)?);
        Ok(())
    }

    /// The device, once it has been loaded.
    #[doc(hidden)]
    pub fn device(&self) -> Option<&Device> {
        self.loaded.as_ref().map(|it| &it.device)
    }

    /// What all ranks compute together, with numbers for its extents.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// This rank's box of each input.
    pub fn input_boxes(&self) -> &[Vec<Range<usize>>] {
        &self.schedule.input_boxes
    }

    /// This rank's box of each output.
    pub fn output_boxes(&self) -> &[Vec<Range<usize>>] {
        &self.schedule.output_boxes
    }

    /// The rounds of communication in a call.
    pub fn exchanges(&self) -> usize {
        self.schedule.rounds.len()
    }

    /// The bytes of data that this rank sends to others in a call.
    pub fn bytes_sent(&self) -> usize {
        self.schedule.bytes_sent()
    }

    /// The bytes that this rank holds on its device for messages, workspaces and constants.
    pub fn workspace_bytes(&self) -> usize {
        self.loaded.as_ref().map_or(0, Loaded::bytes)
    }

    /// Each input and output, with the shape of its box.
    fn ports(&self) -> impl Iterator<Item = (&Port, Vec<usize>)> {
        let boxes = self.input_boxes().iter().chain(self.output_boxes());
        let ports = self.graph.inputs().iter().chain(self.graph.outputs());
        ports.zip(boxes.map(|it| it.iter().map(Range::len).collect()))
    }

    /// Computes this rank's boxes of the outputs from its boxes of the inputs, and waits.
    ///
    /// Each array is row-major and dense, in the host's memory or in a buffer. Every rank passes the
    /// same value for a scalar. After a failure, the outputs may hold anything.
    pub fn run(
        &mut self,
        inputs: &[&dyn Input],
        outputs: &mut [&mut dyn Output],
    ) -> Result<(), Error> {
        let counts = [inputs.len(), outputs.len()];
        let arrays = inputs
            .iter()
            .map(|it| Untracked::reading(*it))
            .chain(outputs.iter_mut().map(|it| Untracked::writing(&mut **it)));
        let arrays = arrays.collect::<Result<Vec<_>, _>>().map_err(Error::from);
        let addresses = arrays.and_then(|arrays| self.check(counts, &arrays));
        // SAFETY: the arrays have been checked, and the outputs are borrowed exclusively.
        unsafe { self.run_at(addresses) }
    }

    /// The addresses of arrays that fit the boxes.
    #[doc(hidden)]
    pub fn check(&self, counts: [usize; 2], arrays: &[Untracked]) -> Result<Vec<usize>, Error> {
        let wanted = [self.graph.inputs().len(), self.graph.outputs().len()];
        if counts != wanted {
            return Err(Error::Argument(format!(
                "the plan has {} inputs and {} outputs, not {} and {}",
                wanted[0], wanted[1], counts[0], counts[1]
            )));
        }
        let address = |((port, shape), array): ((&Port, Vec<usize>), &Untracked)| {
            let fits = array
                .shape
                .as_ref()
                .map_or(array.len == shape.iter().product::<usize>(), |it| *it == shape);
            let (name, dtype) = (port.name().escape_debug(), port.dtype());
            match array.address {
                Some(address) if fits && array.dtype == dtype => Ok(address),
                Some(_) => {
                    let found = array.shape.clone().unwrap_or(vec![array.len]);
                    Err(Error::Argument(format!(
                        "this rank's box of `{name}` is {dtype} {shape:?}, not {} {found:?}",
                        array.dtype
                    )))
                }
                None => Err(Error::Argument(format!(
                    "this rank's box of `{name}` must be row-major and dense"
                ))),
            }
        };
        self.ports().zip(arrays).map(address).collect()
    }

    /// Puts copies on the device in the place of the host's arrays, and of inputs that an output
    /// overlaps. It gives the outputs among them,
    /// each with its address on the host, that of its copy, and its size.
    unsafe fn bring(&mut self, addresses: &mut [usize]) -> Result<Vec<[usize; 3]>, Error> {
        let sizes = Vec::from_iter(
            self.ports().map(|(port, shape)| shape.iter().product::<usize>() * port.dtype().size()),
        );
        let (Loaded { device, stream, .. }, inputs) =
            (self.loaded.as_ref().expect("the plan is loaded"), self.graph.inputs());
        let (given, mut results) = (addresses.to_vec(), Vec::new());
        for (index, (address, &bytes)) in
            addresses.iter_mut().zip(&sizes).enumerate().filter(|it| *it.1.1 > 0)
        {
            let meets = |other: usize| {
                sizes[other] > 0
                    && given[other] < address.saturating_add(bytes)
                    && *address < given[other].saturating_add(sizes[other])
            };
            let (is_input, is_scalar) =
                (index < inputs.len(), inputs.get(index).is_some_and(|it| it.shape().is_empty()));
            if *address == 0 || !is_input && (inputs.len()..index).any(meets) {
                let name =
                    inputs.iter().chain(self.graph.outputs()).nth(index).map_or("", Port::name);
                let fault = if *address == 0 { "is null" } else { "overlaps another output" };
                return Err(Error::Argument(format!("`{}` {fault}", name.escape_debug())));
            }
            let is_here = is_scalar || private::is_on(device, *address, bytes)?;
            let is_overwritten = is_input && (inputs.len()..sizes.len()).any(meets);
            if is_here && !is_overwritten {
                continue;
            }
            if is_scalar {
                return Err(Error::Argument("an output overlaps a scalar".into()));
            }
            let route = if is_here { Route::Within } else { Route::ToDevice };
            let copy = match &mut self.copies[index] {
                Some(known) => known.1,
                missing => missing.insert(private::allocate(device, bytes)?).1,
            };
            match is_input {
                // SAFETY: the caller vouches for the array, and the copy has its size.
                true => unsafe { private::queue_copy(stream, route, copy, *address, bytes)? },
                false => results.push([*address, copy, bytes]),
            }
            *address = copy;
        }
        Ok(results)
    }

    /// [`run`](Self::run) for other languages. A rank that has failed takes part.
    ///
    /// # Safety
    ///
    /// The plan is loaded. There is an address for each input and output, of an idle array with the
    /// size of its box. A scalar is in the host's memory.
    #[doc(hidden)]
    pub unsafe fn run_at(&mut self, addresses: Result<Vec<usize>, Error>) -> Result<(), Error> {
        // SAFETY: the caller vouches for the arrays.
        let brought = addresses
            .and_then(|mut it| unsafe { self.bring(&mut it) }.map(|results| (it, results)));
        let ((addresses, results), outcome) =
            brought.map_or_else(|error| (Default::default(), Err(error)), |it| (it, Ok(())));
        let (inputs, outputs) = addresses.split_at(self.graph.inputs().len().min(addresses.len()));
        let loaded = self.loaded.as_ref().expect("the plan is loaded");
        let mut hasher = DefaultHasher::new();
        for (port, &address) in
            self.graph.inputs().iter().zip(inputs).filter(|it| it.0.shape().is_empty())
        {
            let start = std::ptr::with_exposed_provenance::<u8>(address);
            // SAFETY: the caller vouches for the scalar.
            unsafe { std::slice::from_raw_parts(start, port.dtype().size()) }.hash(&mut hasher);
        }
        let call = Call {
            exchange: &mut *self.exchange,
            schedule: &self.schedule,
            loaded,
            arrays: [inputs, outputs],
            token: hasher.finish() | 1,
            outcome,
        };
        // SAFETY: the arrays are now the device's, and each copy has the size of its original.
        unsafe {
            call.run()?;
            results.into_iter().try_for_each(|[to, from, bytes]| {
                private::queue_copy(&loaded.stream, Route::ToHost, to, from, bytes)
            })?;
        }
        Ok(loaded.stream.synchronize()?)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = f.debug_struct("Plan");
        plan.field("graph", &self.graph)
            .field("rank", &self.schedule.rank)
            .field("exchanges", &self.exchanges())
            .finish()
    }
}
