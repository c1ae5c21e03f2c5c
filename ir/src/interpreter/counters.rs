//! Which workgroups of a launch are ordered by the counters that they raise and await.
//!
//! Those that raise one counter are a team, and those that await it are the next team of the same
//! chain. Two teams of one chain never race. Any other use of counters is refused.

use rustc_hash::FxHashMap;

use super::Fault;

/// A chain's number from 1, and a team's position in it; all zeros for workgroups in no chain.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Team(u32);

impl Team {
    pub const NONE: Self = Self(0);
    const POSITION_BITS: u32 = 8;

    #[inline(always)]
    pub fn is_ordered_with(self, other: Self) -> bool {
        self != other && self.0 >> Self::POSITION_BITS == other.0 >> Self::POSITION_BITS
    }
}

/// The counters of a launch so far, by their addresses.
#[derive(Default)]
pub(super) struct Counters {
    /// Who raises each, and whether it has been awaited.
    raisers: FxHashMap<u64, (Team, bool)>,
    raised: FxHashMap<Team, u64>,
}

impl Counters {
    /// The team of a workgroup that awaits and raises these counters.
    pub fn join(&mut self, awaits: Option<u64>, raises: Option<u64>) -> Result<Team, Fault> {
        let new = Team((self.raisers.len() as u32 + 1) << Team::POSITION_BITS);
        let team = match (awaits, raises) {
            (Some(counter), _) => {
                let (before, awaited) = self.raisers.get_mut(&counter).ok_or(Fault::Counter)?;
                *awaited = true;
                Team(before.0 + 1)
            }
            (None, Some(counter)) => self.raisers.get(&counter).map_or(new, |it| it.0),
            (None, None) => Team::NONE,
        };
        let in_order = raises.is_none_or(|counter| {
            *self.raisers.entry(counter).or_insert((team, false)) == (team, false)
                && *self.raised.entry(team).or_insert(counter) == counter
        });
        if in_order { Ok(team) } else { Err(Fault::Counter) }
    }
}
