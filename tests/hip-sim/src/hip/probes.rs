//! Not part of HIP: what tests use to make calls fail and to find leaks.

use super::status::{Status, call, misuses};
use super::{Object, Out, Runtime, give, runtime};

/// The seeded choice of the calls that fail.
#[derive(Default)]
pub struct Failures {
    one_in: u64,
    state: u64,
    injected: u64,
}

/// What the process holds, and what has gone wrong, as `hipSimGetUsage` gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Usage {
    /// Live allocations and mappings.
    pub allocations: u64,
    /// Live streams, the null and per-thread ones aside.
    pub streams: u64,
    /// Live events.
    pub events: u64,
    /// Loaded modules.
    pub modules: u64,
    /// Live imports of external memory.
    pub imports: u64,
    /// Calls that were given a dead handle, a dead address or another invalid value.
    pub misuses: u64,
    /// Calls that were made to fail.
    pub injected: u64,
}

impl Runtime {
    /// Fails if this call is one of those that are to.
    pub(super) fn may_fail(&mut self, status: Status) -> Result<(), Status> {
        let Failures { one_in: one_in @ 1.., state, injected } = &mut self.failures else {
            return Ok(());
        };
        // Knuth's linear congruential generator, whose high bits are the good ones.
        *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        if !(*state >> 32).is_multiple_of(*one_in) {
            return Ok(());
        }
        *injected += 1;
        Err(status)
    }
}

/// Makes one in `one_in` of the calls that can fail do so, or none if that is 0.
#[unsafe(no_mangle)]
extern "C" fn hipSimInjectFailures(one_in: u64, seed: u64) -> i32 {
    call(|| {
        let failures = &mut runtime()?.failures;
        (failures.one_in, failures.state) = (one_in, seed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipSimGetUsage(usage: Out<Usage>) -> i32 {
    give(usage, || {
        let runtime = runtime()?;
        let count = |is: fn(&&Object) -> bool| runtime.objects.values().filter(is).count() as u64;
        Ok(Usage {
            allocations: runtime.buffers.len() as u64,
            streams: count(|it| matches!(it, Object::Stream { .. })),
            events: count(|it| matches!(it, Object::Event(_))),
            modules: count(|it| matches!(it, Object::Module { .. })),
            imports: count(|it| matches!(it, Object::External(_))),
            misuses: misuses(),
            injected: runtime.failures.injected,
        })
    })
}
