//! One rank's computation, as operations on its own boxes, before it is cut into stages.

use std::ops::Range;

use fftsmith_dsl::DType;
use fftsmith_dsl::tracing::{Arg, Operation, Setting, Settings};
use num_complex::Complex;

use crate::values::elements;
use crate::{Base, Schedule};

pub(crate) enum Source {
    Memory(Base),
    /// An argument that is a value is the position of a term.
    Call(Operation, Vec<Arg>, Settings),
}

pub(crate) struct Term {
    pub(crate) source: Source,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    /// Whether a later stage computes it again, rather than read it.
    pub(crate) is_cheap: bool,
}

/// A term, and the first stage that can compute it. That is the same on every rank.
#[derive(Clone, Copy)]
pub(crate) struct Local {
    pub(crate) term: usize,
    pub(crate) stage: usize,
}

#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) list: Vec<Term>,
    /// The terms that a stage writes to memory.
    pub(crate) stores: Vec<(Local, Base)>,
    pub(crate) schedule: Schedule,
}

pub(crate) fn integer(value: usize) -> Setting {
    Setting::Integer(value as i64)
}

pub(crate) fn integers(values: &[usize]) -> Setting {
    Setting::Integers(values.iter().map(|&it| it as i64).collect())
}

pub(crate) fn length(value: usize) -> Setting {
    Setting::Length(value.into())
}

pub(crate) fn lengths(values: &[usize]) -> Setting {
    Setting::Lengths(values.iter().map(|&it| it.into()).collect())
}

pub(crate) fn replaced(shape: &[usize], axis: usize, extent: usize) -> Vec<usize> {
    [&shape[..axis], &[extent], &shape[axis + 1..]].concat()
}

impl Terms {
    pub(crate) fn shape(&self, x: Local) -> Vec<usize> {
        self.list[x.term].shape.clone()
    }

    pub(crate) fn dtype(&self, x: Local) -> DType {
        self.list[x.term].dtype
    }

    pub(crate) fn buffer(&mut self, dtype: DType, shape: &[usize]) -> Base {
        self.schedule.buffers.push((dtype, elements(shape) * dtype.size()));
        Base::Scratch(self.schedule.buffers.len() - 1)
    }

    /// An array that is in memory from a stage on.
    pub(crate) fn read(
        &mut self,
        base: Base,
        dtype: DType,
        shape: Vec<usize>,
        stage: usize,
    ) -> Local {
        let is_cheap = !matches!(base, Base::Scratch(_));
        self.list.push(Term { source: Source::Memory(base), dtype, shape, is_cheap });
        Local { term: self.list.len() - 1, stage }
    }

    /// Where a term is in memory once its stage has ended.
    pub(crate) fn stored(&mut self, x: Local) -> Base {
        if let Source::Memory(base) = self.list[x.term].source {
            return base;
        }
        let is_known = |(it, base): &&(Local, Base)| {
            (it.term, it.stage) == (x.term, x.stage) && matches!(base, Base::Scratch(_))
        };
        if let Some(&(_, base)) = self.stores.iter().find(is_known) {
            return base;
        }
        let base = self.buffer(self.dtype(x), &self.shape(x));
        self.stores.push((x, base));
        base
    }

    /// An operation on terms and literals. An empty result needs neither.
    pub(crate) fn call(
        &mut self,
        (operation, settings): (Operation, Settings),
        args: Vec<Arg>,
        dtype: DType,
        shape: Vec<usize>,
        stage: usize,
    ) -> Local {
        if elements(&shape) == 0
            && !matches!((operation, &args[..]), (Operation::BroadcastTo, &[Arg::Value(x)]) if self.list[x].shape.is_empty())
        {
            return Local { stage, ..self.filled(Complex::ZERO, dtype, shape) };
        }
        use Operation::{ByIndex, Cumsum, Einsum, OverlapAdd, Reduce, Transform};
        let is_cheap =
            !matches!(
                operation,
                Transform(_) | Reduce(_) | Einsum | Cumsum | ByIndex(_) | OverlapAdd
            ) && args.iter().all(|it| !matches!(*it, Arg::Value(x) if !self.list[x].is_cheap));
        self.list.push(Term {
            source: Source::Call(operation, args, settings),
            dtype,
            shape,
            is_cheap,
        });
        Local { term: self.list.len() - 1, stage }
    }

    /// An operation on terms that keeps the type of the first.
    pub(crate) fn apply(
        &mut self,
        operation: Operation,
        args: &[Local],
        settings: Settings,
        shape: Vec<usize>,
    ) -> Local {
        let stage = args.iter().map(|it| it.stage).max().unwrap_or(0);
        self.call(
            (operation, settings),
            args.iter().map(|it| Arg::Value(it.term)).collect(),
            self.dtype(args[0]),
            shape,
            stage,
        )
    }

    /// An array of one number.
    pub(crate) fn filled(
        &mut self,
        number: Complex<f64>,
        dtype: DType,
        shape: Vec<usize>,
    ) -> Local {
        let is_direct = matches!(dtype, DType::Float32 | DType::Complex64 | DType::Complex128);
        let listed = if is_direct { dtype } else { DType::Float64 };
        let settings =
            vec![("values", Setting::Values([number].into())), ("dtype", Setting::DType(listed))];
        let mut x = self.call((Operation::Const, settings), Vec::new(), listed, vec![1], 0);
        if listed != dtype {
            x = self.call(
                (Operation::Cast, vec![("dtype", Setting::DType(dtype))]),
                vec![Arg::Value(x.term)],
                dtype,
                vec![1],
                0,
            );
        }
        let x = self.reshaped(x, Vec::new());
        if shape.is_empty() {
            x
        } else {
            self.apply(Operation::BroadcastTo, &[x], vec![("shape", lengths(&shape))], shape)
        }
    }

    pub(crate) fn reshaped(&mut self, x: Local, shape: Vec<usize>) -> Local {
        if shape == self.shape(x) {
            x
        } else {
            self.apply(Operation::Reshape, &[x], vec![("shape", lengths(&shape))], shape)
        }
    }

    pub(crate) fn transposed(&mut self, x: Local, order: &[usize]) -> Local {
        let shape = order.iter().map(|&it| self.list[x.term].shape[it]).collect();
        if order.is_sorted() {
            x
        } else {
            self.apply(Operation::Transpose, &[x], vec![("axes", integers(order))], shape)
        }
    }

    pub(crate) fn sliced(&mut self, x: Local, axis: usize, range: Range<usize>) -> Local {
        let shape = replaced(&self.shape(x), axis, range.len());
        let settings = vec![
            ("axis", integer(axis)),
            ("start", length(range.start)),
            ("stop", length(range.end)),
        ];
        if shape == self.shape(x) { x } else { self.apply(Operation::Slice, &[x], settings, shape) }
    }

    pub(crate) fn padded(&mut self, x: Local, axis: usize, before: usize, after: usize) -> Local {
        let shape = replaced(&self.shape(x), axis, before + self.shape(x)[axis] + after);
        let settings =
            vec![("axis", integer(axis)), ("before", length(before)), ("after", length(after))];
        match self.shape(x)[axis] {
            _ if before + after == 0 => x,
            0 => Local { stage: x.stage, ..self.filled(Complex::ZERO, self.dtype(x), shape) },
            _ => self.apply(Operation::Pad, &[x], settings, shape),
        }
    }

    /// The parts along an axis, of which there is at least one.
    pub(crate) fn joined(&mut self, parts: &[Local], axis: usize) -> Local {
        let stage = parts.iter().map(|it| it.stage).max().unwrap_or(0);
        let filled = Vec::from_iter(parts.iter().copied().filter(|&it| self.shape(it)[axis] > 0));
        let shape = replaced(
            &self.shape(parts[0]),
            axis,
            filled.iter().map(|&it| self.shape(it)[axis]).sum(),
        );
        let joined = match filled[..] {
            [] => parts[0],
            [only] => only,
            _ => self.apply(Operation::Concatenate, &filled, vec![("axis", integer(axis))], shape),
        };
        Local { stage, ..joined }
    }
}
