//! The messages of one rank, and the terms that write and read them.
//!
//! An exchange along a line of the grid is packed by a reshape and a transposition, which the
//! compiler fuses into the stores before it, and is unpacked likewise by the loads after it. An
//! exchange between any boxes copies each piece that is not contiguous.

use std::ops::Range;

use fftsmith_dsl::DType;

use crate::boxes::{Region, intersection, shape_of, volume};
use crate::terms::{Local, Terms, replaced};
use crate::values::elements;
use crate::{Base, Message, Packing, Place, Round};

/// An exchange among the ranks of a line, after which an axis is whole.
pub(crate) struct Transposition {
    pub(crate) peers: Vec<usize>,
    /// The axis, and how much of it each peer has.
    pub(crate) gathered: (usize, Vec<usize>),
    /// An axis that is split instead, and each peer's part. Without one, each peer gets all.
    pub(crate) scattered: Option<(usize, Vec<Range<usize>>)>,
}

fn strides(shape: &[usize]) -> Vec<isize> {
    (0..shape.len()).map(|axis| elements(&shape[axis + 1..]) as isize).collect()
}

impl Terms {
    pub(crate) fn round(&mut self, stage: usize) -> &mut Round {
        let rounds = &mut self.schedule.rounds;
        rounds.resize_with(rounds.len().max(stage + 1), Round::default);
        &mut rounds[stage]
    }

    pub(crate) fn transpose(
        &mut self,
        x: Local,
        Transposition { peers, gathered: (axis, counts), scattered }: Transposition,
    ) -> Local {
        let (mut shape, dtype) = (self.shape(x), self.dtype(x));
        // The order of the axes within a message.
        let mut order = Vec::from_iter(0..shape.len());
        let mut spans = vec![0..elements(&shape); peers.len()];
        let mut packed = x;
        if let Some((split, parts)) = scattered {
            let inner = elements(&replaced(&shape, split, 1));
            spans = parts.iter().map(|it| it.start * inner..it.end * inner).collect();
            if parts.iter().all(|it| it.len() == parts[0].len()) {
                let cut = self.reshaped(
                    x,
                    [&shape[..split], &[peers.len(), parts[0].len()], &shape[split + 1..]].concat(),
                );
                let mut outward = Vec::from_iter(0..=shape.len());
                outward[..=split].rotate_right(1);
                packed = self.transposed(cut, &outward);
            } else {
                // Parts of any lengths are contiguous if their axis is the slowest.
                order[..=split].rotate_right(1);
                packed = self.transposed(x, &order);
            }
            let own = peers
                .iter()
                .position(|&it| it == self.schedule.rank)
                .expect("a rank is in its line");
            shape[split] = parts[own].len();
        }
        let base = self.stored(packed);
        let message = |base, (&peer, span): (&usize, Range<usize>)| {
            let place = Place { base, offset: span.start * dtype.size() };
            (!span.is_empty()).then(|| Message { peer, place, bytes: span.len() * dtype.size() })
        };
        self.round(x.stage)
            .sends
            .extend(peers.iter().zip(spans).filter_map(|it| message(base, it)));

        // Messages of one size make up a regular array, as do all if the gathered axis is their slowest.
        let position = |axis: usize| order.iter().position(|&it| it == axis).unwrap_or(0);
        let is_slowest = order[..position(axis)].iter().all(|&it| shape[it] == 1);
        let (mut parts, mut peers) = (Vec::new(), peers.iter());
        for run in counts.chunk_by(|a, b| is_slowest || a == b) {
            let part = replaced(&shape, axis, run.iter().sum());
            let (base, inner) = (self.buffer(dtype, &part), elements(&replaced(&shape, axis, 1)));
            let mut end = 0;
            for (count, peer) in run.iter().zip(&mut peers) {
                end += count * inner;
                self.round(x.stage)
                    .receives
                    .extend(message(base, (peer, end - count * inner..end)));
            }
            let (copies, each) = if is_slowest {
                (1, part.clone())
            } else {
                (run.len(), replaced(&shape, axis, run[0]))
            };
            let stacked = [copies].into_iter().chain(order.iter().map(|&it| each[it])).collect();
            let received = self.read(base, dtype, stacked, x.stage + 1);
            let mut inward = Vec::from_iter((0..shape.len()).map(|it| position(it) + 1));
            inward.insert(axis, 0);
            let received = self.transposed(received, &inward);
            parts.push(self.reshaped(received, part));
        }
        self.joined(&parts, axis)
    }

    /// Where the message for a piece of an array lies, and the copy from the piece to there if that
    /// is elsewhere.
    fn piece(
        &mut self,
        dtype: DType,
        (base, held): (Base, &Region),
        piece: &Region,
    ) -> (Place, Option<Packing>) {
        let (outer, shape) = (shape_of(held), shape_of(piece));
        let steps = strides(&outer);
        let first = piece
            .iter()
            .zip(held)
            .zip(&steps)
            .map(|((piece, held), &step)| (piece.start - held.start) * step as usize);
        let place = Place { base, offset: first.sum::<usize>() * dtype.size() };
        if shape.iter().zip(&outer).skip_while(|it| *it.0 == 1).skip(1).all(|it| it.0 == it.1) {
            return (place, None);
        }
        let message = Place::from(self.buffer(dtype, &shape));
        (
            message,
            Some(Packing { dtype, ends: [(place, steps), (message, strides(&shape))], shape }),
        )
    }

    /// Gives each rank the box that it wants of an array, from those of its peers that hold a piece.
    pub(crate) fn remap(
        &mut self,
        x: Local,
        peers: impl Iterator<Item = usize>,
        [held, wanted]: [&dyn Fn(usize) -> Region; 2],
        into: Option<Base>,
    ) -> Local {
        let (dtype, own) = (self.dtype(x), [held, wanted].map(|it| it(self.schedule.rank)));
        let (from, shape) = (self.stored(x), shape_of(&own[1]));
        let to = into.unwrap_or_else(|| self.buffer(dtype, &shape));
        self.round(x.stage);
        for peer in peers {
            if let Some(piece) = intersection(&own[0], &wanted(peer)) {
                let (place, packing) = self.piece(dtype, (from, &own[0]), &piece);
                let round = self.round(x.stage);
                round.packs.extend(packing);
                round.sends.push(Message { peer, place, bytes: volume(&piece) * dtype.size() });
            }
            if let Some(piece) = intersection(&held(peer), &own[1]) {
                let (place, mut packing) = self.piece(dtype, (to, &own[1]), &piece);
                packing.iter_mut().for_each(|it| it.ends.reverse());
                let round = self.round(x.stage);
                round.unpacks.extend(packing);
                round.receives.push(Message { peer, place, bytes: volume(&piece) * dtype.size() });
            }
        }
        self.read(to, dtype, shape, x.stage + 1)
    }
}
