//! Brings values from the threads that hold them to those that want them.
//!
//! Shared memory holds nothing between exchanges. What does not fit goes in several rounds: one
//! array at a time, or its real parts and then its imaginary parts.

use fftsmith_dsl::DType;
use fftsmith_ir::{BinaryOp, Place, Type};
use fftsmith_optimizer::{Index, Kind};
use rustc_hash::FxHashMap;

use super::banks::{Accesses, Layout, Swizzle};
use super::mapping::{Point, are_twins};
use super::state::{Emitter, Held, Shared};
use crate::arithmetic::{Pair, Real, ZERO};
use crate::error::CodegenError;
use crate::plan::StagePlan;

/// Some parts of an array, on their way through shared memory.
struct Transfer<'a> {
    dtype: DType,
    parts: &'static [usize],
    layout: Layout,
    /// The points that each write and each read moves.
    widths: [usize; 2],
    writes: Vec<(&'a Point, Pair)>,
    /// The requests that it serves.
    reads: Vec<usize>,
}

fn coordinates(point: &Point) -> Vec<Index> {
    [std::slice::from_ref(&point.bundle), &point.at].concat()
}

/// Whether any position within one list of bounds can equal one within the other.
fn may_meet(a: &Point, b: &Point) -> bool {
    a.at.iter()
        .zip(&b.at)
        .all(|(a, b)| a.bounds().0 <= b.bounds().1 && b.bounds().0 <= a.bounds().1)
}

/// Whether each two of these positions are twins on the last axis.
fn all_twins(positions: &[Vec<Index>]) -> bool {
    positions.chunks(2).all(
        |pair| match Vec::from_iter(pair.iter().map(|it| it.split_last()))[..] {
            [Some((first, row)), Some((second, same))] => row == same && are_twins(first, second),
            _ => false,
        },
    )
}

/// The same sum without the remainders whose quotients it has too, which saves computing them.
fn without_remainders(sum: Index) -> Index {
    let mut result = sum.clone();
    for (atom, coefficient) in sum.terms() {
        let Kind::Mod(x, divisor) = atom.kind() else { continue };
        let quotient = x.quotient(divisor);
        let rewritten = &result + (x - &quotient * divisor - atom.clone()) * *coefficient;
        // A negative term would keep the constant out of the access.
        if quotient.terms().iter().all(|term| sum.terms().iter().any(|it| it.0 == term.0))
            && rewritten.terms().iter().all(|term| term.1 > 0)
        {
            result = rewritten;
        }
    }
    result
}

impl Emitter<'_> {
    /// The value for each request: an array among `sources`, and a point of it.
    pub fn fetch(
        &mut self,
        sources: &[Held],
        requests: &[(usize, Point)],
    ) -> Result<Vec<Pair>, CodegenError> {
        let mut values = vec![[ZERO; 2]; requests.len()];
        // A request that repeats an earlier one takes its value.
        let (mut transfers, mut repeats) = (Vec::new(), Vec::new());
        for (number, source) in sources.iter().enumerate() {
            let own = || source.groups.iter().flatten().zip(source.values.iter().copied());
            let at_hand: FxHashMap<_, Pair> =
                own().map(|(point, value)| ((&point.bundle, &point.at), value)).collect();
            let (mut reads, mut firsts) = (Vec::new(), FxHashMap::default());
            for (request, (_, point)) in
                requests.iter().enumerate().filter(|(_, it)| it.0 == number)
            {
                match at_hand.get(&(&point.bundle, &point.at)) {
                    Some(&value) => values[request] = value,
                    None => match *firsts.entry((&point.bundle, &point.at)).or_insert(request) {
                        first if first == request => reads.push(request),
                        first => repeats.push((request, first)),
                    },
                }
            }
            if !reads.is_empty() {
                let wanted = |(point, _): &(&Point, Pair)| {
                    reads.iter().any(|&it| may_meet(point, &requests[it].1))
                };
                let writes = own().filter(wanted).collect();
                transfers.extend(self.transfers(source, writes, reads, requests)?);
            }
        }
        while !transfers.is_empty() {
            let mut total = 0;
            let fits = |transfer: &&Transfer| {
                total += self.bytes_of(transfer);
                total <= self.plan.exchanges.room
            };
            let count = transfers.iter().take_while(fits).count().max(1);
            self.round(&Vec::from_iter(transfers.drain(..count)), requests, &mut values);
            self.prefetch()?;
        }
        repeats.into_iter().for_each(|(request, first)| values[request] = values[first]);
        Ok(values)
    }

    fn element_bytes(&self, dtype: DType, parts: &[usize]) -> usize {
        self.part_type(dtype).size() as usize * parts.len()
    }

    fn bytes_of(&self, transfer: &Transfer) -> usize {
        (transfer.layout.elements * self.element_bytes(transfer.dtype, transfer.parts))
            .next_multiple_of(16)
    }

    fn transfers<'a>(
        &self,
        source: &Held,
        writes: Vec<(&'a Point, Pair)>,
        reads: Vec<usize>,
        requests: &[(usize, Point)],
    ) -> Result<Vec<Transfer<'a>>, CodegenError> {
        let written: Vec<Vec<Index>> = writes.iter().map(|write| coordinates(write.0)).collect();
        let read: Vec<Vec<Index>> =
            reads.iter().map(|&request| coordinates(&requests[request].1)).collect();
        let extent = |(axis, whole): (usize, usize)| {
            let last = written.iter().map(|at| at[axis].bounds().1).max().unwrap_or(0);
            whole.min(last as usize + 1)
        };
        let whole = [self.plan.bundles].into_iter().chain(source.shape.iter().copied());
        let extents: Vec<usize> = whole.enumerate().map(extent).collect();

        let (dtype, elements) = (source.dtype, extents.iter().product::<usize>());
        let bytes = |parts: &[usize]| elements * self.element_bytes(dtype, parts);
        // Padding needs a little room, and conflicts cost more than a second round. A thorough
        // search needs none for powers of two.
        let thorough = self.plan.exchanges.thorough;
        let padded =
            |bytes| bytes + if thorough && elements.is_power_of_two() { 0 } else { bytes / 32 };
        let roomy = |parts: &[usize]| padded(bytes(parts)) <= self.plan.exchanges.room;
        let rounds: &[&'static [usize]] =
            match writes.iter().all(|write| write.1[1].is_identical(ZERO)) {
                true => &[&[0]],
                false if roomy(&[0, 1]) => &[&[0, 1]],
                false => &[&[0], &[1]],
            };
        let within = roomy(rounds[0]) || thorough && bytes(rounds[0]) <= self.plan.exchanges.room;
        let limit =
            if within { self.plan.exchanges.room } else { self.target.shared_bytes as usize };
        if bytes(rounds[0]) > limit {
            return Err(CodegenError::SharedMemory { bytes: bytes(rounds[0]) });
        }
        let element = self.element_bytes(dtype, rounds[0]);
        let banks = 4 * self.target.shared_banks as usize / element;
        let mut accesses = Accesses::new(banks, self.plan.threads, thorough);
        // A sweep's twins stay together, and so do those on the other side if there are any.
        let swept =
            self.plan.stages.iter().filter_map(StagePlan::sweep).any(|sweep| sweep.width > 1)
                && (dtype, element) == (DType::Complex64, 8)
                && [&written, &read].into_iter().any(|side| {
                    all_twins(side) && side.iter().any(|at| at[at.len() - 1].as_const().is_none())
                });
        let one_guard =
            writes.chunks(2).all(|pair| pair[0].0.guard == pair[pair.len() - 1].0.guard);
        let widths = [one_guard && all_twins(&written), all_twins(&read)]
            .map(|it| 1 + usize::from(it && swept));
        accesses.add(&written, widths[0]);
        accesses.add(&read, widths[1]);
        let layout = Layout::choose(&extents, &accesses, limit / element);
        let widths = if layout.keeps_twins() { widths } else { [1; 2] };
        let transfer = |&parts| Transfer {
            dtype,
            parts,
            layout: layout.clone(),
            widths,
            writes: writes.clone(),
            reads: reads.clone(),
        };
        Ok(rounds.iter().map(transfer).collect())
    }

    /// Makes room for a round of this size, after a barrier if shared memory is still being read.
    fn claim(&mut self, bytes: usize) {
        if self.shared.is_being_read {
            self.barrier();
        }
        self.shared = Shared { bytes: self.shared.bytes.max(bytes), is_being_read: true };
    }

    fn place(&mut self, transfer: &Transfer, start: usize, point: &Point) -> Place {
        let (at, size) = (coordinates(point), self.element_bytes(transfer.dtype, transfer.parts));
        let terms = at.iter().zip(&transfer.layout.pitches).map(|(at, &pitch)| at * pitch);
        let mut element = terms.sum::<Index>().recombined();
        if let Some(Swizzle { axis, step, banks }) = transfer.layout.swizzle {
            // Whole rounds of the banks stay a constant of the access.
            let rounds = element.offset().min(element.bounds().0).max(0) as usize / banks * banks;
            let [own, flips] = [element - rounds, (&at[axis] * step).remainder(banks)]
                .map(|it| self.integer(&(it * size), Type::I32));
            let flipped = self.builder.binary(BinaryOp::Xor, own, flips);
            return Place::Shared(flipped, (start + rounds * size) as u32);
        } else if self.plan.exchanges.thorough {
            element = without_remainders(element);
        }
        self.in_shared(&(element * size + start))
    }

    fn round(&mut self, transfers: &[Transfer], requests: &[(usize, Point)], values: &mut [Pair]) {
        self.claim(transfers.iter().map(|transfer| self.bytes_of(transfer)).sum());
        let (mut next, mut starts) = (0, Vec::new());
        for transfer in transfers {
            for run in transfer.writes.chunk_by(|a, b| a.0.guard == b.0.guard) {
                let Some(open) = self.open(std::slice::from_ref(&run[0].0.guard)) else { continue };
                run.chunks(transfer.widths[0]).for_each(|it| self.write(transfer, next, it));
                self.close(open);
            }
            starts.push(next);
            next += self.bytes_of(transfer);
        }
        self.barrier();
        for (transfer, start) in transfers.iter().zip(starts) {
            let ty = self.part_type(transfer.dtype);
            for together in transfer.reads.chunks(transfer.widths[1]) {
                let request = together[0];
                let place = self.place(transfer, start, &requests[request].1);
                if let [_, twin] = *together {
                    let both = self.builder.load(place, ty.scalar.by(4));
                    [values[request], values[twin]] = self.halves(both);
                    continue;
                }
                let parts: Vec<_> = if transfer.parts.len() > 1 {
                    let both = self.builder.load(place, ty.scalar.by(2));
                    vec![self.builder.extract(both, 0), self.builder.extract(both, 1)]
                } else {
                    vec![self.builder.load(place, ty)]
                };
                transfer
                    .parts
                    .iter()
                    .zip(parts)
                    .for_each(|(&part, value)| values[request][part] = Real::Plus(value));
            }
        }
    }

    fn write(&mut self, transfer: &Transfer, start: usize, points: &[(&Point, Pair)]) {
        let (point, value) = points[0];
        let place = self.place(transfer, start, point);
        if let [_, (_, twin)] = *points {
            let mut math = self.math(transfer.dtype);
            let parts = [value, twin].map(|pair| pair.map(|part| math.value(part)));
            let both = self.builder.pack(parts.as_flattened());
            return self.builder.store(place, both);
        }
        let mut math = self.math(transfer.dtype);
        let value =
            if let &[part] = transfer.parts { math.value(value[part]) } else { math.vector(value) };
        self.builder.store(place, value);
    }
}
