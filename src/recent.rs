//! The jobs of a plan's last few calls that block, so that a like call only checks and launches.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError, RwLock};

use crate::Layout;
use crate::array::Array;
use crate::job::{Job, WIDE_ACCESS};

const CAPACITY: usize = 8;

/// All that a job takes from one array.
struct Outline {
    layout: Option<Layout>,
    /// Only of a flat array.
    bytes: Option<usize>,
    misalignment: usize,
    is_buffer: bool,
}

/// The latest is first.
#[derive(Default)]
pub(crate) struct Recent(RwLock<VecDeque<(Vec<Outline>, Arc<Job>)>>);

impl Outline {
    fn of(array: &Array<'_>) -> Self {
        Self {
            layout: array.layout.clone(),
            bytes: array.layout.is_none().then_some(array.bytes),
            misalignment: array.start % WIDE_ACCESS,
            is_buffer: array.memory.is_some(),
        }
    }

    fn fits(&self, array: &Array<'_>) -> bool {
        self.bytes.is_none_or(|bytes| bytes == array.bytes)
            && self.misalignment == array.start % WIDE_ACCESS
            && self.is_buffer == array.memory.is_some()
            && self.layout == array.layout
    }
}

impl Recent {
    /// The job of a call on arrays like these. It does not allocate.
    pub(crate) fn find(&self, arrays: &[Array<'_>]) -> Option<Arc<Job>> {
        let jobs = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let fits = |outlines: &[Outline]| outlines.iter().zip(arrays).all(|(it, to)| it.fits(to));
        let (_, job) = jobs.iter().find(|(outlines, _)| fits(outlines))?;
        (!job.is_outdated()).then(|| Arc::clone(job))
    }

    pub(crate) fn clear(&self) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Remembers a job that runs on the arrays themselves, and not in place.
    pub(crate) fn insert(&self, arrays: &[Array<'_>], job: Arc<Job>) {
        let mut jobs = self.0.write().unwrap_or_else(PoisonError::into_inner);
        jobs.truncate(CAPACITY - 1);
        jobs.push_front((arrays.iter().map(Outline::of).collect(), job));
    }
}
