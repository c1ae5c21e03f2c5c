//! How the addresses of a vector's lanes lie to each other.
//!
//! A clamp or a remainder is linear in pieces, and most vectors lie within one piece. With
//! `i = 16·v + lane`, for example, `min(i, 99)` is `i` where `v < 6`, and is 99 where `v > 6`.

use fftsmith_optimizer::{Atom, Index, Kind};

use crate::writer::{LANE, by_lane};

/// Lanes that are farther apart than this, on average, move one by one.
const WIDEST_STEP: i64 = 4;
/// The most pieces that get code of their own.
const MOST_PIECES: usize = 3;
/// Pieces do not pay if more than this share of the vectors straddles two.
const MOST_STRADDLING: f64 = 0.55;
/// What a named extent or a stride is taken to be, if its class allows it.
const LIKELY_EXTENT: i64 = 1000;

/// Lanes that lie close together, where all the guards are 0 or more.
#[derive(Clone)]
pub(super) struct Piece {
    pub guards: Vec<Index>,
    /// The offset of the first lane, and how far each is from that.
    pub start: Index,
    pub pattern: Vec<i64>,
    /// The distance between neighbours, if that is the same for all.
    pub step: Option<i64>,
    /// The share of the vectors that is expected to straddle its ends.
    pub straddling: f64,
}

/// An index that is `start + step·lane` where all the guards are 0 or more.
#[derive(Clone, Default)]
struct Linear {
    guards: Vec<Index>,
    start: Index,
    step: i64,
    straddling: f64,
}

/// The value of an index so many `eighths` of the way through all loops.
pub(super) fn likely(index: &Index, eighths: i64) -> i64 {
    index.estimate(&|leaf| match leaf {
        Kind::Variable(LANE, _) => 0,
        Kind::Variable(_, extent) => likely(extent, 4).saturating_mul(eighths) / 8,
        _ => match Index::from(leaf.clone()).bounds() {
            (low, high) if high <= 4 * LIKELY_EXTENT => (low * high).max(1).isqrt(),
            (low, _) => low.max(LIKELY_EXTENT),
        },
    })
}

fn own_terms(index: &Index) -> Index {
    index.filter(|atom, _| by_lane(atom.variables()))
}

impl Linear {
    fn plus(&self, other: &Self, factor: i64) -> Self {
        Self {
            guards: [&self.guards[..], &other.guards].concat(),
            start: &self.start + &other.start * factor,
            step: self.step.saturating_add(other.step.saturating_mul(factor)),
            straddling: self.straddling + other.straddling,
        }
    }

    /// The least value in the lanes up to the `last`, and the greatest.
    fn extremes(&self, last: &Index) -> [Index; 2] {
        [self.step.min(0), self.step.max(0)].map(|step| last * step + &self.start)
    }

    /// The pieces of an index, unless it is not linear anywhere.
    fn pieces(index: &Index, last: &Index) -> Option<Vec<Self>> {
        let own = own_terms(index);
        let mut all = vec![Self { start: index - &own, ..Self::default() }];
        for (atom, factor) in own.terms() {
            let parts = Self::of_atom(atom, last)?;
            all = all.iter().flat_map(|sum| parts.iter().map(|it| sum.plus(it, *factor))).collect();
            // Where nested minima give many, the likeliest will do.
            let misses = |it: &Self| {
                (0..8).filter(|&at| it.guards.iter().any(|guard| likely(guard, at) < 0)).count()
            };
            all.retain(|it| it.guards.iter().all(|guard| guard.bounds().1 >= 0));
            if all.len() > 1 {
                all.sort_by_cached_key(|it| (misses(it), it.step == 0));
            }
            all.truncate(MOST_PIECES);
        }
        Some(all)
    }

    fn of_atom(atom: &Atom, last: &Index) -> Option<Vec<Self>> {
        Some(match atom.kind() {
            Kind::Variable(..) => vec![Self { step: 1, ..Self::default() }],
            Kind::Div(a, divisor) | Kind::Mod(a, divisor) => {
                let within_a_period = |a: Self| {
                    let rest =
                        Self { start: a.start.clone().greater(0).remainder(divisor), ..a.clone() };
                    let [low, high] = rest.extremes(last);
                    let guard = if a.step < 0 { low } else { divisor - 1 - high };
                    let reach = a.step.abs().saturating_mul(last.bounds().1) as f64;
                    let straddling = a.straddling + reach / likely(divisor, 4).max(1) as f64;
                    let guards = [a.guards, vec![guard]].concat();
                    match atom.kind() {
                        Kind::Mod(..) => Self { guards, straddling, ..rest },
                        _ => Self {
                            guards,
                            straddling,
                            start: a.start.greater(0).quotient(divisor),
                            step: 0,
                        },
                    }
                };
                Self::pieces(a, last)?.into_iter().map(within_a_period).collect()
            }
            Kind::Min(a, b) | Kind::Max(a, b) => {
                let (first, second) = (Self::pieces(a, last)?, Self::pieces(b, last)?);
                let pairs = first.iter().flat_map(|a| second.iter().map(move |b| (a, b)));
                pairs
                    .flat_map(|(a, b)| a.either(b, matches!(atom.kind(), Kind::Min(..)), last))
                    .collect()
            }
            _ => return None,
        })
    }

    /// The pieces of the lesser of two, or of the greater.
    fn either(&self, other: &Self, is_min: bool, last: &Index) -> Vec<Self> {
        let lead = other.plus(self, -1);
        if lead.step == 0 {
            let (a, b) = (self.start.clone(), other.start.clone());
            return vec![Self {
                start: if is_min { a.lesser(b) } else { a.greater(b) },
                step: self.step,
                ..lead
            }];
        }
        let [low, high] = lead.extremes(last);
        let winners = if is_min { [self, other] } else { [other, self] };
        let piece = |(winner, guard): (&Self, Index)| Self {
            guards: [&lead.guards[..], &[guard]].concat(),
            straddling: lead.straddling,
            ..winner.clone()
        };
        winners.into_iter().zip([low, -&high]).map(piece).collect()
    }
}

/// The distances of so many lanes from the first, if they are numbers.
fn pattern(offset: &Index, lanes: usize) -> Option<Piece> {
    let start = offset.replaced(LANE, &Index::default());
    let distance = |lane: usize| (offset.replaced(LANE, &lane.into()) - &start).as_const();
    let is_near = |distance: &i64| distance.abs() < WIDEST_STEP * lanes as i64 / 2;
    let pattern: Vec<i64> =
        (0..lanes).rev().map(|lane| distance(lane).filter(is_near)).collect::<Option<_>>()?;
    let pattern = pattern.into_iter().rev().collect();
    Some(Piece { guards: Vec::new(), start, pattern, step: None, straddling: 0.0 })
}

/// Where the lanes up to the `last` lie close together at an offset, the likeliest piece first.
/// There is none if they lie apart.
pub(super) fn pieces(offset: &Index, last: &Index) -> Vec<Piece> {
    let lanes = last.bounds().1 as usize + 1;
    let linear = Linear::pieces(offset, last).unwrap_or_default();
    let is_near = |it: &Linear| it.step.abs() <= WIDEST_STEP && it.straddling <= MOST_STRADDLING;
    let is_exact = matches!(&linear[..], [only] if only.guards.is_empty());
    if !is_exact
        && !linear.is_empty()
        && let Some(mut piece) = pattern(offset, lanes)
    {
        piece.guards.extend(last.as_const().is_none().then(|| last - (lanes - 1)));
        return vec![piece];
    }
    let piece = |Linear { mut guards, start, step, straddling }| {
        guards.retain(|guard| guard.bounds().0 < 0);
        let pattern = (0..lanes as i64).map(|lane| lane * step).collect();
        Piece { guards, start, pattern, step: Some(step), straddling }
    };
    linear.into_iter().take_while(is_near).map(piece).collect()
}

/// The guards and the linear form of the piece of an index that holds so many `eighths` of the way
/// through all loops.
pub(super) fn linear_near(
    index: &Index,
    last: &Index,
    eighths: i64,
) -> Option<(Vec<Index>, Index)> {
    let holds = |it: &Linear| {
        it.straddling <= MOST_STRADDLING
            && it.guards.iter().all(|guard| likely(guard, eighths) >= 0)
    };
    let Linear { guards, start, step, .. } =
        Linear::pieces(index, last)?.into_iter().find(holds)?;
    Some((guards, start + Index::variable(LANE, last + 1) * step))
}

/// Bounds on an index in the lanes up to the `last`, which do not depend on the lane.
pub(super) fn extremes(index: &Index, last: &Index) -> Option<[Index; 2]> {
    let own = own_terms(index);
    let mut sum = [index - &own, index - &own];
    for (atom, factor) in own.terms() {
        let both = |a, b, join: fn(Index, Index) -> Index| {
            let ([a_low, a_high], [b_low, b_high]) = (extremes(a, last)?, extremes(b, last)?);
            Some([join(a_low, b_low), join(a_high, b_high)])
        };
        let mut ends = match atom.kind() {
            Kind::Variable(..) => [Index::default(), last.clone()],
            Kind::Min(a, b) => both(a, b, Index::lesser)?,
            Kind::Max(a, b) => both(a, b, Index::greater)?,
            Kind::Div(a, divisor) => extremes(a, last)?.map(|it| it.greater(0).quotient(divisor)),
            Kind::Mod(_, divisor) => [Index::default(), divisor - 1],
            _ => return None,
        };
        if *factor < 0 {
            ends.reverse();
        }
        sum = [0, 1].map(|end| &sum[end] + &ends[end] * *factor);
    }
    Some(sum)
}

/// Accesses whose offsets differ only by constants, and which move together.
pub(super) struct Run {
    /// The offset without its constant.
    pub base: Index,
    /// The constants, in rising order.
    pub constants: Vec<i64>,
    pub pieces: Vec<Piece>,
}

/// Sorts accesses at these offsets into runs, for vectors of so many `lanes`. A run that lies apart
/// has adjacent constants, as many as a power of two and at most `longest`, so runs may overlap.
/// Where it `writes`, lanes lie close together only if they leave no gap.
pub(super) fn runs(offsets: &[&Index], last: &Index, longest: usize, writes: bool) -> Vec<Run> {
    let mut families: Vec<(Index, Vec<i64>)> = Vec::new();
    for offset in offsets {
        let base = *offset - offset.offset();
        match families.iter_mut().find(|family| family.0 == base) {
            Some(family) => family.1.push(offset.offset()),
            None => families.push((base, vec![offset.offset()])),
        }
    }
    let mut runs = Vec::new();
    for (base, mut constants) in families {
        constants.sort_unstable();
        constants.dedup();
        let pieces = pieces(&base, last);
        let reach = pieces.first().map_or(0, |it| it.step.map_or(2, |step| step.abs().max(1)));
        let (mut rest, mut apart) = (&constants[..], Vec::new());
        while let Some(&first) = rest.first() {
            let (near, later) =
                rest.split_at(rest.partition_point(|&it| it < first + reach).max(1));
            let is_full = |piece: &&Piece| !writes || is_gapless(&piece.pattern, near);
            match Vec::from_iter(pieces.iter().take_while(is_full).cloned()) {
                own if own.is_empty() => apart.extend_from_slice(near),
                own => runs.push(Run { base: base.clone(), constants: near.to_vec(), pieces: own }),
            }
            rest = later;
        }
        for adjacent in apart.chunk_by(|a, b| a + 1 == *b) {
            let width = longest.min(1 << adjacent.len().ilog2());
            for start in (0..adjacent.len()).step_by(width) {
                let own = width.min((adjacent.len() - start).next_power_of_two());
                let constants = adjacent[start.min(adjacent.len() - own)..][..own].to_vec();
                runs.push(Run { base: base.clone(), constants, pieces: Vec::new() });
            }
        }
    }
    runs
}

/// Whether the lanes at these constants cover a stretch of memory exactly once.
fn is_gapless(pattern: &[i64], constants: &[i64]) -> bool {
    let mut all =
        Vec::from_iter(constants.iter().flat_map(|it| pattern.iter().map(move |lane| lane + it)));
    all.sort_unstable();
    all.windows(2).all(|pair| pair[0] + 1 == pair[1])
}
