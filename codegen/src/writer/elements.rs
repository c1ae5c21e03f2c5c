//! Single elements: those of memory, of the launch's arguments and of generators.

use fftsmith_dsl::DType;
use fftsmith_dsl::model::to_integer;
use fftsmith_ir::{
    Argument, BinaryOp, Comparison, Conversion, Param, Scalar, Type, UnaryOp, Value,
};
use fftsmith_optimizer::{
    Buffer, Fold, FormulaStep, Generator, Index, Number, Table, is_wide_integer,
};

use super::{Writer, parts, scalar};
use crate::arithmetic::{Pair, Real, ZERO, constant};
use crate::elementary;
use crate::error::CodegenError;
use crate::tables::Recipe;

/// Whether memory holds `dtype` in another form than registers do.
pub(crate) fn is_storage(dtype: DType) -> bool {
    dtype.size() < 4
}

/// The integer type of 1, 2 or 4 bytes.
pub(crate) fn integer_of(bytes: usize) -> Scalar {
    [Scalar::I8, Scalar::I16, Scalar::I32][bytes / 2]
}

/// The type in which memory holds a part of `dtype`.
pub(crate) fn stored_scalar(dtype: DType) -> Scalar {
    if is_storage(dtype) { integer_of(dtype.size()) } else { scalar(dtype) }
}

impl Writer<'_> {
    /// The element at an offset that counts `unit` bytes, and is the same in all lanes.
    pub fn load(&mut self, pointer: Value, offset: &Index, unit: usize, dtype: DType) -> Pair {
        let place = self.global(pointer, &(offset * unit));
        let loaded = self.builder.load(place, stored_scalar(dtype).by(parts(dtype) as u8));
        let mut pair = [ZERO; 2];
        for (number, part) in pair.iter_mut().enumerate().take(parts(dtype)) {
            let own = self.builder.extract(loaded, number as u8);
            let own = self.splat(own);
            *part = self.widened(own, dtype);
        }
        pair
    }

    /// The number that a part of `dtype` in memory stands for.
    pub fn widened(&mut self, stored: Value, dtype: DType) -> Real {
        if !is_storage(dtype) {
            return Real::Plus(stored);
        }
        let value = elementary::widen(&mut self.builder, self.target, stored, dtype, Scalar::F32);
        self.stored_forms.insert((value, dtype), stored);
        Real::Plus(value)
    }

    /// `x`, which is of type `from`, as memory holds a part of `to`.
    pub fn stored_form(&mut self, x: Real, from: DType, to: DType) -> Value {
        let value = self.math(from).value(x);
        match self.stored_forms.get(&(value, to)) {
            _ if !is_storage(to) => value,
            Some(&stored) => stored,
            None => elementary::narrow(&mut self.builder, self.target, value, to),
        }
    }

    pub fn literal(&mut self, number: Number, dtype: DType) -> Pair {
        match is_wide_integer(dtype) {
            true => [self.integer_literal(to_integer(number.get()), dtype), ZERO],
            false => constant(number.get()),
        }
    }

    pub fn scalar_input(&mut self, input: usize, dtype: DType) -> Pair {
        let mut pair = [ZERO; 2];
        let size = dtype.size() / (1 + usize::from(dtype.is_complex()));
        for (part, start) in pair.iter_mut().zip((0..dtype.size()).step_by(size)) {
            let mut bits =
                self.argument(Argument::Scalar { input, word: start / 8 }, Param::Integer);
            if start % 8 != 0 {
                let shift = self.builder.integer(Type::I64, 32);
                bits = self.builder.binary(BinaryOp::ShiftRight, bits, shift);
            }
            if let Some(narrow) = [Scalar::I8, Scalar::I16, Scalar::I32]
                .into_iter()
                .find(|it| it.size() as usize == size)
            {
                bits = self.builder.convert(Conversion::Truncate, bits, narrow);
            }
            let stored = if is_storage(dtype) {
                bits
            } else {
                self.builder.convert(Conversion::Bitcast, bits, scalar(dtype))
            };
            let stored = self.splat(stored);
            *part = self.widened(stored, dtype);
        }
        pair
    }

    /// The address of a table of numbers, and the type of its entries.
    pub fn entries(&mut self, table: &Table, dtype: DType) -> (Value, DType) {
        let dtype = if is_storage(dtype) { DType::Float32 } else { dtype };
        (self.table(Recipe::Numbers(table.clone(), dtype)), dtype)
    }

    /// A generator's value at each of `indices`, which are what `index` of the schedule resolved to.
    /// Those of a table must be the same in all lanes.
    pub fn generate(
        &mut self,
        generator: &Generator,
        index: &Index,
        indices: &[Index],
        dtype: DType,
    ) -> Vec<Pair> {
        let each = indices.iter();
        match generator {
            Generator::Count => each.map(|it| [self.count(it, dtype), ZERO]).collect(),
            Generator::Natural => each.map(|it| [self.mask(it), ZERO]).collect(),
            Generator::Root(n) if !super::is_listed(generator, index) => {
                self.computed_roots(*n, indices, dtype)
            }
            Generator::Root(n) => self.listed_roots(*n, index.bounds().1, indices, dtype),
            &Generator::ReproducibleRoot { n, last } => match super::is_listed(generator, index) {
                true => each.map(|it| self.listed_root(n, last, it, dtype)).collect(),
                false => each.map(|it| self.computed_root(n, it, dtype)).collect(),
            },
            Generator::Entry(table) => {
                let (table, dtype) = self.entries(table, dtype);
                each.map(|it| self.load(table, it, dtype.size(), dtype)).collect()
            }
        }
    }

    /// A load or a generator at one `position` that data gives. `resolve` places its index.
    pub fn gather(
        &mut self,
        (step, dtype): (&FormulaStep, DType),
        position: Value,
        resolve: impl Fn(&Index) -> Index,
    ) -> Result<Pair, CodegenError> {
        self.data = Some(position);
        Ok(match step {
            FormulaStep::Load(buffer, offset) => {
                let pointer = self.buffer(buffer, false)?;
                self.load(pointer, &resolve(offset), dtype.size(), dtype)
            }
            FormulaStep::Generate(generator, index) => {
                self.generate(generator, index, &[resolve(index)], dtype)[0]
            }
            _ => unreachable!("only what has an index is gathered"),
        })
    }

    /// Folds an `I64` into memory, at an offset that has data. A 0 changes nothing, and makes no access.
    pub fn scatter(
        &mut self,
        fold: Fold,
        pointer: Value,
        offset: &Index,
        [position, term]: [Value; 2],
    ) {
        self.data = Some(position);
        let zero = self.builder.integer(Type::I64, 0);
        let is_zero = self.builder.compare(Comparison::Equal, term, zero);
        let matters = self.builder.unary(UnaryOp::Not, is_zero);
        self.builder.begin();
        let place = self.global(pointer, &(offset * DType::Int64.size()));
        self.builder.atomic(
            if fold == Fold::Sum { BinaryOp::Add } else { BinaryOp::Max },
            place,
            term,
        );
        self.builder.end_if(matters, &[]);
    }

    /// A `Bool`: whether a mask fails anywhere that all the `guards` are 0 or more.
    pub fn fails(&mut self, mask: Real, guards: &[&Index]) -> Value {
        let mut flags = self.math(DType::Float32).select(mask, ZERO, Real::Const(1.0));
        for guard in guards {
            let exists = self.mask(guard);
            flags = self.math(DType::Float32).select(exists, flags, ZERO);
        }
        let flags = self.math(DType::Float32).value(flags);
        let (count, zero) =
            (elementary::lane_sum(&mut self.builder, flags), self.builder.float(Type::F32, 0.0));
        self.builder.compare(Comparison::FLess, zero, count)
    }

    /// Sets a byte of the workspace if a condition holds. All threads that do so write the same.
    pub fn raise(&mut self, flag: u8, condition: Value) -> Result<(), CodegenError> {
        let pointer = self.pointer(&Buffer::Workspace(Index::default()), true)?;
        self.builder.begin();
        let (place, one) = (
            self.global(pointer, &usize::from(flag).into()),
            self.builder.integer(Scalar::I8.by(1), 1),
        );
        self.builder.store(place, one);
        self.builder.end_if(condition, &[]);
        Ok(())
    }
}
