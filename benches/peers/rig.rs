//! One case, checked against cuFFT and then timed beside it on the same buffers and stream.

use std::ops::Range;
use std::time::Instant;

use bytemuck::{cast_slice, cast_slice_mut};
use fftsmith::{
    Buffer, Compiler, Complex, Device, Element, Float, Graph, Input, Layouts, Output, Plan,
    Prepared, Stream,
};

use crate::arrays::{Sample, random};
use crate::cases::{Case, Kind};
use crate::cufft::{Cufft, FORWARD, INVERSE, Transform};
use crate::foreign::{self, Outcome};
use crate::measure::{relative_error, time, time_after};

/// Everything of a case that is compiled before any timing starts.
pub struct Plans<'a> {
    case: &'a Case,
    batch: usize,
    ours: Prepared,
    theirs: Transform<'a>,
    helper: Helper<'a>,
    pub launches: usize,
    pub milliseconds: f64,
}

enum Helper<'a> {
    None,
    /// Makes a valid half spectrum of real values. Libraries differ on any other input.
    Spectrum(Transform<'a>),
    Multiply(Box<Prepared>),
}

/// Times in milliseconds.
pub struct Measurement {
    pub ours: f64,
    pub cufft: f64,
    /// Of a copy that moves as many bytes as the input and the output have.
    pub copy: f64,
    /// Of the multiply kernel between cuFFT's transforms, which `cufft` includes.
    pub multiply: Option<f64>,
    pub error: f64,
}

/// The buffers that all cases of one precision share.
pub struct Rig<'a, T> {
    stream: &'a Stream,
    workspace: Buffer<u8>,
    real_in: Buffer<T>,
    real_out: Buffer<T>,
    complex_in: Buffer<Complex<T>>,
    complex_out: Buffer<Complex<T>>,
    between: Buffer<Complex<T>>,
    filter: Buffer<Complex<T>>,
}

impl<'a> Plans<'a> {
    pub fn new(device: &Device, cufft: &'a Cufft, case: &'a Case, bytes: usize) -> Outcome<Self> {
        let batch = (bytes / case.bytes()[0]).max(1);
        let prepare = |graph: &Graph| {
            Plan::new(device, graph)?
                .prepare_without_workspace(&[("batch", batch)], &Layouts::new())
        };
        let (graph, start) = (case.graph()?, Instant::now());
        let ours = prepare(&graph)?;
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;
        let launches = Compiler::new(device.target()).compile(&graph)?.kernels.len();
        let plain = |kind| match kind {
            Kind::C2c | Kind::Matched => foreign::Kind::C2c,
            Kind::R2c => foreign::Kind::R2c,
            Kind::C2r => foreign::Kind::C2r,
        };
        let plan = |kind| cufft.plan(plain(kind), case.double, &case.shape, batch);
        let helper = match case.kind {
            Kind::C2c | Kind::R2c => Helper::None,
            Kind::C2r => Helper::Spectrum(plan(Kind::R2c)?),
            Kind::Matched => Helper::Multiply(prepare(&case.multiply_graph()?)?.into()),
        };
        Ok(Self { case, batch, ours, theirs: plan(case.kind)?, helper, launches, milliseconds })
    }

    fn workspace_bytes(&self) -> usize {
        let helper = match &self.helper {
            Helper::None => 0,
            Helper::Spectrum(plan) => plan.workspace_bytes,
            Helper::Multiply(plan) => plan.workspace_bytes(),
        };
        helper.max(self.ours.workspace_bytes()).max(self.theirs.workspace_bytes)
    }

    /// The outputs that are checked: whole transforms at the start, in the middle and at the end.
    fn samples(&self) -> Vec<Range<usize>> {
        let len = self.case.elements()[1];
        let count = (1_usize << 16).div_ceil(len).min(self.batch);
        let gaps = if len > 1 << 20 { 2 } else { 6 };
        let mut firsts: Vec<_> = (0..=gaps).map(|i| (self.batch - count) * i / gaps).collect();
        firsts.dedup();
        firsts.into_iter().map(|first| first * len..(first + count) * len).collect()
    }
}

impl<'a, T: Float + Sample> Rig<'a, T> {
    /// Random inputs, and room for the largest of these cases.
    pub fn new(device: &Device, stream: &'a Stream, plans: &[&Plans]) -> Outcome<Self> {
        let most = |size: fn(&Plans) -> usize| plans.iter().map(|it| size(it)).fold(1, usize::max);
        let bytes = most(|it| it.batch * it.case.bytes()[0].max(it.case.bytes()[1]));
        let len = bytes.div_ceil(size_of::<Complex<T>>());
        let filter_len =
            most(|it| if it.case.kind == Kind::Matched { it.case.elements()[0] } else { 0 });

        let values = random::<T>(2 * len, 0);
        Ok(Self {
            stream,
            workspace: Buffer::zeros(device, most(|it| it.workspace_bytes()))?,
            real_in: Buffer::from_slice(device, &values)?,
            real_out: Buffer::zeros(device, 2 * len)?,
            complex_in: Buffer::from_slice(device, cast_slice(&values))?,
            complex_out: Buffer::zeros(device, len)?,
            between: Buffer::zeros(device, len)?,
            filter: Buffer::from_slice(device, cast_slice(&values[2 * (len - filter_len)..]))?,
        })
    }

    pub fn measure(&mut self, plans: &Plans) -> Outcome<Measurement> {
        let result = self.check(plans).and_then(|error| self.time(plans, error));
        // The buffers do not know of cuFFT's work, so none may be left running after an error.
        self.stream.synchronize()?;
        result
    }

    /// The relative error of our result against cuFFT's.
    fn check(&mut self, plans: &Plans) -> Outcome<f64> {
        let mut result = |run: fn(&mut Self, &Plans) -> Outcome<()>| {
            self.refill(plans)?;
            run(self, plans)?;
            self.stream.synchronize()?;
            match plans.case.kind {
                Kind::C2r => take(&mut self.real_out, plans.samples()),
                _ => take(&mut self.complex_out, plans.samples()),
            }
        };
        let theirs: Vec<T> = result(Self::theirs)?;
        let ours = result(Self::ours)?;
        Ok(relative_error(&ours, &theirs))
    }

    fn time(&mut self, plans: &Plans, error: f64) -> Outcome<Measurement> {
        let stream = self.stream;
        let ours = time(stream, || self.ours(plans))?;
        let cufft = time_after(stream, self, |rig| rig.refill(plans), |rig| rig.theirs(plans))?;
        let multiply = match &plans.helper {
            Helper::Multiply(kernel) => Some(time(stream, || self.multiply(kernel))?),
            _ => None,
        };
        let copy = time(stream, || Ok(stream.copy(&self.complex_in, &mut self.complex_out)?))?;
        let copied = 2 * self.complex_in.len() * size_of::<Complex<T>>();
        let moved = plans.batch * plans.case.bytes().iter().sum::<usize>();
        Ok(Measurement { ours, cufft, copy: copy * moved as f64 / copied as f64, multiply, error })
    }

    fn ours(&mut self, plans: &Plans) -> Outcome<()> {
        let (inputs, output): (&[&dyn Input], &mut dyn Output) = match plans.case.kind {
            Kind::C2c => (&[&self.complex_in], &mut self.complex_out),
            Kind::R2c => (&[&self.real_in], &mut self.complex_out),
            Kind::C2r => (&[&self.between], &mut self.real_out),
            Kind::Matched => (&[&self.complex_in, &self.filter], &mut self.complex_out),
        };
        let queue = self.stream.with_workspace(&mut self.workspace);
        Ok(plans.ours.enqueue(queue, inputs, &mut [output])?)
    }

    fn theirs(&mut self, plans: &Plans) -> Outcome<()> {
        let plan = &plans.theirs;
        match plans.case.kind {
            Kind::R2c => self.cufft(plan, &self.real_in, &self.complex_out, FORWARD)?,
            Kind::C2r => self.cufft(plan, &self.between, &self.real_out, INVERSE)?,
            _ => self.cufft(plan, &self.complex_in, &self.complex_out, FORWARD)?,
        }
        if let Helper::Multiply(kernel) = &plans.helper {
            self.multiply(kernel)?;
            self.cufft(plan, &self.between, &self.complex_out, INVERSE)?;
        }
        Ok(())
    }

    fn multiply(&mut self, kernel: &Prepared) -> Outcome<()> {
        let queue = self.stream.with_workspace(&mut self.workspace);
        Ok(kernel.enqueue(queue, &[&self.complex_out, &self.filter], &mut [&mut self.between])?)
    }

    /// Makes the input of a C2R transform anew, since cuFFT may overwrite it.
    fn refill(&self, plans: &Plans) -> Outcome<()> {
        match &plans.helper {
            Helper::Spectrum(plan) => self.cufft(plan, &self.real_in, &self.between, FORWARD),
            _ => Ok(()),
        }
    }

    fn cufft(
        &self,
        plan: &Transform,
        x: &Buffer<impl Element>,
        y: &Buffer<impl Element>,
        direction: i32,
    ) -> Outcome<()> {
        // SAFETY: `new` made room for every plan. All work is on one stream, which is idle
        // whenever the host reads, writes or drops a buffer.
        unsafe {
            plan.enqueue(self.stream, self.workspace.as_raw(), x.as_raw(), y.as_raw(), direction)
        }
    }
}

/// Reads parts of a buffer as reals, and leaves NaN there, so that the next result is its own.
fn take<T: Sample, E: Element>(
    buffer: &mut Buffer<E>,
    parts: Vec<Range<usize>>,
) -> Outcome<Vec<T>> {
    let reals = parts[0].len() * size_of::<E>() / size_of::<T>();
    let mut values = vec![T::zeroed(); parts.len() * reals];
    for (part, values) in parts.iter().zip(values.chunks_mut(reals)) {
        buffer.read(part.start, cast_slice_mut(values))?;
    }
    let poison = vec![T::nearest(f64::NAN); reals];
    parts.iter().try_for_each(|part| buffer.write(part.start, cast_slice(&poison)))?;
    Ok(values)
}
