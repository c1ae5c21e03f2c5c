//! Calls that block.

use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

use super::backup::Backup;
use super::class::Addresses;
use super::geometry::{Clue, Geometry, sharing};
use super::job::{Job, Slot};
use super::plan_core::Core;
use super::ports::{State, roles};
use super::recent::Recent;
use super::staging;
use crate::arrays::array::Array;
use crate::retained::Retained;
use crate::retained::spares::Loan;
use crate::{Error, Graph, InPlaceError, Input, Layout, Layouts, retained};

/// One for each input and output. Those of nearly every graph need no allocation.
type Each<T> = SmallVec<[T; 12]>;

/// The buffer of a call in place, as the first input and as the output. A view that keeps its
/// layout is returned as it is if `keep` says so; any other must have no gaps, and becomes flat.
pub(crate) fn split<'a>(
    graph: &Graph,
    data: Array<'a>,
    keep: bool,
) -> Result<[Array<'a>; 2], Error> {
    let pair @ [input, output] = sharing(graph)?;
    if data.dtype != output.port.dtype() {
        input.check_type(data.dtype)?;
    }
    let alike = input.sizes == output.sizes && input.size() == output.size();
    let data = match keep && alike {
        true => data,
        false => data.flatten().ok_or(Error::InPlace(InPlaceError::View))?,
    };
    Ok(pair.map(|role| {
        let mut array = data.clone();
        array.dtype = role.port.dtype();
        array
    }))
}

/// The arrays of a call in place.
pub(crate) fn around<'a>(
    graph: &Graph,
    [input, output]: [Array<'a>; 2],
    others: &'a [&dyn Input],
) -> Result<impl Iterator<Item = Result<Array<'a>, Error>>, Error> {
    Error::check_count("inputs", graph.inputs().len(), others.len() + 1)?;
    Ok([Ok(input)].into_iter().chain(others.iter().map(|it| it.array())).chain([Ok(output)]))
}

/// The arrays of a call, with state in both of its roles.
fn in_roles<'a>(
    graph: &Graph,
    arrays: impl Iterator<Item = Result<Array<'a>, Error>>,
    state: State,
) -> Result<impl Iterator<Item = Result<Array<'a>, Error>>, Error> {
    let mut all = Each::new();
    for ((index, other), array) in state.positions(graph).zip(arrays) {
        let array = array?;
        all.extend(other.map(|it| (it, array.clone())));
        all.push((index, array));
    }
    all.sort_unstable_by_key(|it| it.0);
    Ok(all.into_iter().map(|it| Ok(it.1)))
}

/// A plan's core, with the jobs of its last few calls that block.
pub(crate) struct Runner {
    core: Core,
    recent: Recent,
}

impl Deref for Runner {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}

impl Runner {
    pub(super) fn new(core: Core) -> Arc<Self> {
        Arc::new(Self { core, recent: Recent::default() })
    }

    /// Runs another plan's programs from now on, where it has any.
    pub(crate) fn adopt(&self, other: &Core) {
        self.core.adopt_programs(other);
        self.recent.clear();
    }

    /// Runs on one array for each input and output, and one for both where an output updates an input.
    ///
    /// # Safety
    ///
    /// The outputs are borrowed exclusively.
    pub(crate) unsafe fn run<'a>(
        &self,
        arrays: impl Iterator<Item = Result<Array<'a>, Error>>,
        state: State,
    ) -> Result<(), Error> {
        let mut checked = Each::new();
        match self.graph.updates() {
            [] => self.check(arrays, &mut checked)?,
            _ => self.check(in_roles(&self.graph, arrays, state)?, &mut checked)?,
        }
        let arrays = &checked[..];
        if let Some(job) = self.recent.find(arrays) {
            // SAFETY: the caller vouches for the outputs.
            let workspace = unsafe { self.complete(&job, arrays)? };
            if let Some(variant) = &job.variant {
                self.note_latest(variant);
                // It must outlast the job, which newer calls push out of `recent`.
                variant.mark().touch();
            }
            retained::keep_call(self.context.device, &job, workspace.iter().map(|it| &it.spare));
            return Ok(());
        }
        let clues: Vec<_> = arrays.iter().map(Clue::of).collect();
        let geometry = Geometry::new(&self.graph, &[], &clues, false)?;
        // SAFETY: the caller vouches for the outputs.
        unsafe { self.execute(geometry, arrays) }
    }

    /// Runs with the first input and the output in `data`.
    ///
    /// # Safety
    ///
    /// `data` is borrowed exclusively.
    pub(crate) unsafe fn run_in_place<'a>(
        &self,
        data: Array<'a>,
        others: &'a [&dyn Input],
        layouts: &Layouts,
    ) -> Result<(), Error> {
        let given = layouts.clues(&self.graph)?;
        let shared = |index| index == 0 || index + 1 == given.len();
        let is_given = |index: usize| matches!(given[index], Clue::Layout(_));
        let pair = split(&self.graph, data, !(is_given(0) || is_given(given.len() - 1)))?;
        let mut arrays = Each::new();
        self.check(around(&self.graph, pair, others)?, &mut arrays)?;
        let clues = arrays.iter().enumerate().map(|(index, array)| match Clue::of(array) {
            Clue::Flat(_) if is_given(index) => given[index],
            Clue::Flat(_) if shared(index) => Clue::Shared(array.bytes),
            clue => clue,
        });
        let geometry = Geometry::new(&self.graph, &[], &clues.collect::<Vec<_>>(), true)?;
        for (index, (role, array)) in roles(&self.graph).zip(&arrays).enumerate() {
            // A buffer may be longer than a layout that is given. One that is short fails below.
            let is_placed =
                is_given(index) || shared(index) && (is_given(0) || is_given(given.len() - 1));
            let is_longer = geometry.flat_bytes[index].is_some_and(|bytes| bytes < array.bytes);
            if is_longer && (array.memory.is_none() || !is_placed) {
                geometry.check_length(role, index, array)?;
            }
        }
        // SAFETY: the caller vouches for the output, and the geometry is in place.
        unsafe { self.execute(geometry, &arrays) }
    }

    fn check<'a>(
        &self,
        arrays: impl Iterator<Item = Result<Array<'a>, Error>>,
        checked: &mut Each<Array<'a>>,
    ) -> Result<(), Error> {
        for (role, array) in roles(&self.graph).zip(arrays) {
            let array = array?;
            role.check_type(array.dtype)?;
            if let Some(memory) = array.memory {
                Error::check_device(role, self.context.device, memory.device())?;
            }
            checked.push(array);
        }
        Ok(())
    }

    /// Launches a job on arrays that its device can reach, waits, and gives the workspace.
    ///
    /// # Safety
    ///
    /// The outputs are borrowed exclusively, but for what the job has in place.
    unsafe fn complete(&self, job: &Job, arrays: &[Array<'_>]) -> Result<Option<Loan>, Error> {
        let mut slots = Each::<Slot<'_>>::new();
        for (index, array) in arrays.iter().enumerate() {
            slots.push(job.slot(self, index, array)?);
        }
        let workspace = (job.workspace_bytes > 0).then(|| self.context.borrow(job.workspace_bytes));
        let (mut workspace, stream) = (workspace.transpose()?, self.context.device.stream());
        // SAFETY: the caller vouches for the outputs, whose room the slots have checked.
        let backups = unsafe { self.backups(job, arrays)? };
        let ended = job.checking_indices(workspace.as_deref_mut(), |workspace| {
            // SAFETY: the caller vouches for the outputs, and the workspace is this run's.
            let queued = unsafe { job.launch(self, stream, &slots, workspace) };
            // Even after a failure: borrowed memory may be freed as soon as this returns.
            queued.and(stream.synchronize().map_err(Error::device))
        });
        if let Err(Error::Index { .. }) = ended {
            backups.iter().try_for_each(Backup::restore)?;
        }
        ended.map(|()| workspace)
    }

    /// Copies of the inputs that a job overwrites, if its kernels may find an index out of range.
    ///
    /// # Safety
    ///
    /// The outputs hold their layouts, and are borrowed exclusively.
    unsafe fn backups<'a>(
        &self,
        job: &'a Job,
        arrays: &'a [Array<'a>],
    ) -> Result<Vec<Backup<'a>>, Error> {
        if job.variant.as_ref().is_none_or(|it| it.index_flags.is_empty()) {
            return Ok(Vec::new());
        }
        let updated = self.graph.updates().iter().map(|it| it.0);
        let inputs = updated.chain(job.geometry.in_place.then_some(0));
        let held =
            inputs.map(|it| (&arrays[it], &job.geometry.layouts[it])).filter(|it| !it.1.is_empty());
        // SAFETY: each of these is an output too.
        held.map(|(array, layout)| unsafe { Backup::new(&self.context, array, layout) }).collect()
    }

    /// Gives the host's arrays packed copies on a GPU, launches, and waits.
    ///
    /// # Safety
    ///
    /// The outputs are borrowed exclusively, but for what the geometry has in place.
    pub(super) unsafe fn execute(
        &self,
        mut geometry: Geometry,
        arrays: &[Array<'_>],
    ) -> Result<(), Error> {
        let Core { graph, context, .. } = &self.core;
        for ((role, array), layout) in roles(graph).zip(arrays).zip(&geometry.layouts) {
            Error::check_room(role, layout.buffer_len() * role.size(), array.bytes)?;
        }
        if geometry.layouts[graph.inputs().len()..].iter().all(Layout::is_empty) {
            return Ok(());
        }

        // Each staged array's position, its layout on the host, and its copy.
        let mut staged: Vec<(usize, Layout, Loan)> = Vec::new();
        for (index, (role, array)) in roles(graph).zip(arrays).enumerate() {
            if context.device.is_cpu() || array.memory.is_some() || role.is_scalar() {
                continue;
            }
            let packed = Layout::contiguous(geometry.layouts[index].shape())?;
            let mut memory = context.borrow(packed.elements() * role.size())?;
            let layout = std::mem::replace(&mut geometry.layouts[index], packed);
            if !role.is_output && !layout.is_empty() {
                // SAFETY: the array's room was checked above.
                unsafe { staging::upload(array, &layout, &mut memory)? };
            }
            // The two copies of an array that is used in place are separate.
            geometry.in_place &= index != 0;
            staged.push((index, layout, memory));
        }
        let mut placed = arrays.to_vec();
        for (index, _, memory) in &staged {
            placed[*index] = Array::device(arrays[*index].dtype, memory);
        }

        let starts: Vec<_> = placed.iter().map(|array| array.start).collect();
        let job = Arc::new(Job::new(self, geometry, &starts, Addresses::Alike)?);
        // SAFETY: the caller vouches for the outputs, and the copies are this run's.
        let workspace = unsafe { self.complete(&job, &placed)? };
        let spares = staged.iter().map(|(_, _, loan)| loan).chain(&workspace).map(|it| &it.spare);
        if staged.is_empty() && !job.geometry.in_place {
            retained::keep_call(context.device, &job, spares);
            self.recent.insert(arrays, &job);
        } else if let Some(variant) = &job.variant {
            retained::keep_call(context.device, variant, spares);
        }

        for (index, layout, memory) in &staged {
            if *index >= graph.inputs().len() && !layout.is_empty() {
                // SAFETY: the caller vouches for the output, whose room was checked above.
                unsafe { staging::download(&arrays[*index], layout, memory)? };
            }
        }
        Ok(())
    }
}
