//! What a builder shares with its values: the draft, or the first error made in it.

use std::cell::RefCell;
use std::fmt;

use crate::draft::Draft;
use crate::error::{GraphError, Kind};

pub(crate) struct Recorder {
    pub(crate) name: String,
    state: RefCell<Result<Draft, GraphError>>,
}

/// Users know it as their builder.
impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Recorder {
    pub(crate) fn new(name: String) -> Self {
        Self { name, state: RefCell::new(Ok(Draft::default())) }
    }

    pub(crate) fn continuing(draft: Draft) -> Self {
        Self { name: String::new(), state: RefCell::new(Ok(draft)) }
    }

    /// Changes the draft, unless this or an earlier change fails.
    pub(crate) fn edit<T>(
        &self,
        change: impl FnOnce(&mut Draft) -> Result<T, GraphError>,
    ) -> Option<T> {
        let mut state = self.state.borrow_mut();
        change(state.as_mut().ok()?).map_err(|error| *state = Err(error)).ok()
    }

    /// A copy of the draft so far.
    pub(crate) fn draft(&self) -> Result<Draft, GraphError> {
        self.state.borrow().clone()
    }

    /// Refuses a value whose recorder is not this one.
    pub(crate) fn check_owns(&self, owner: &Self) -> Result<(), Kind> {
        if std::ptr::eq(self, owner) { Ok(()) } else { Err(Kind::ForeignValue) }
    }
}
