//! Loads, stores and their addresses.
//!
//! A GPU can add a base that the wave shares, a thread's 32-bit offset and a small constant within
//! the access. LLVM selects instructions one block at a time, and finds that form only if the
//! whole sum is in the block, so it is built again at each access.

use fftsmith_ir::{BinaryOp, Op, Param, Place, Type, Value};
use inkwell::attributes::AttributeLoc;
use inkwell::types::BasicType;
use inkwell::types::VectorType;
use inkwell::values::{BasicValue, BasicValueEnum, IntValue, PointerValue};
use inkwell::{AtomicOrdering, AtomicRMWBinOp};

use crate::emitter::flag;
use crate::lowering::Lowering;
use crate::{Emitter, Error, ScalarBase, Vendor};

impl<'c, V: Vendor> Lowering<'_, 'c, V> {
    pub(crate) fn load(&mut self, place: Place, ty: Type) -> Result<BasicValueEnum<'c>, Error> {
        let emitter = self.emitter;
        // A load that is repeated after a barrier gets a base of its own. LLVM would otherwise keep
        // the first result in registers all the while.
        let first = *self.loaded.entry(place).or_insert(self.barriers);
        let address = self.address(place, if first < self.barriers { self.barriers } else { 0 })?;
        if let Some(hinted) = self.hinted(place, ty, false) {
            return self.load_hinted(hinted, address, ty);
        }
        let value = emitter.builder.build_load(emitter.type_of(ty), address, "")?;
        let load = value.as_instruction_value().expect("the builder never folds a load");
        load.set_alignment(Self::alignment(ty)).map_err(Error::llvm)?;
        if matches!(place, Place::Global(pointer, _) if self.is_read_only(pointer)) {
            let kind = emitter.context.get_kind_id("invariant.load");
            load.set_metadata(emitter.context.metadata_node(&[]), kind).map_err(Error::llvm)?;
        }
        Ok(value)
    }

    pub(crate) fn store(&mut self, place: Place, value: Value) -> Result<(), Error> {
        let (address, ty) = (self.address(place, 0)?, self.kernel.type_of(value));
        if let Some(hinted) = self.hinted(place, ty, true) {
            return self.store_hinted(hinted, address, self.get(value));
        }
        let store = self.emitter.builder.build_store(address, self.get(value))?;
        store.set_alignment(Self::alignment(ty)).map_err(Error::llvm)
    }

    pub(crate) fn atomic(&mut self, op: BinaryOp, place: Place, value: Value) -> Result<(), Error> {
        let (address, term) = (self.address(place, 0)?, self.get(value).into_int_value());
        let op = if op == BinaryOp::Add { AtomicRMWBinOp::Add } else { AtomicRMWBinOp::Max };
        let old =
            self.emitter.builder.build_atomicrmw(op, address, term, AtomicOrdering::Monotonic)?;
        self.confine(old.into());
        Ok(())
    }

    /// `pointer` plus an unsigned `I32` or a signed `I64`.
    pub(crate) fn offset(
        &self,
        pointer: PointerValue<'c>,
        bytes: Value,
    ) -> Result<PointerValue<'c>, Error> {
        let (bytes, wide) = (self.get(bytes).into_int_value(), self.emitter.context.i64_type());
        self.add(pointer, self.emitter.builder.build_int_z_extend_or_bit_cast(bytes, wide, "")?)
    }

    /// What a GPU's addresses are multiples of. A CPU takes any.
    fn alignment(ty: Type) -> u32 {
        if V::IDS.is_some() { ty.size() } else { 1 }
    }

    pub(crate) fn address(
        &mut self,
        place: Place,
        version: usize,
    ) -> Result<PointerValue<'c>, Error> {
        let emitter = self.emitter;
        match place {
            Place::Shared(bytes, constant) => {
                let start = *self.shared.get_or_insert_with(|| {
                    self.vendor.shared_memory(emitter, self.kernel.shared_bytes)
                });
                self.add(self.add(start, self.get(bytes).into_int_value())?, emitter.i32(constant))
            }
            Place::Global(pointer, constant) => {
                let (Some(mode), Some((base, bytes))) =
                    (self.vendor.scalar_base(), self.base_and_offset(pointer))
                else {
                    return self.add(self.get(pointer).into_pointer_value(), emitter.i64(constant));
                };
                let (far, near) = split(constant, mode.constant_bits);
                let far = self.hide(far, version, mode)?;
                let base = self.add(self.get(base).into_pointer_value(), far)?;
                self.add(self.offset(base, bytes)?, emitter.i64(near))
            }
        }
    }

    /// The operands of a pointer that ends in a 32-bit offset.
    fn base_and_offset(&self, pointer: Value) -> Option<(Value, Value)> {
        match *self.definition(pointer)? {
            Op::Offset(base, bytes) if self.kernel.type_of(bytes) == Type::I32 => {
                Some((base, bytes))
            }
            _ => None,
        }
    }

    /// A constant that is too large for an access, passed through empty inline assembly. If LLVM
    /// could see it, it would add it last, in 64 bits in each thread, rather than once to the base.
    ///
    /// Only its lower half is hidden. LLVM 22 moves a 64-bit operand of inline assembly into scalar
    /// registers with a 32-bit literal, which loses the upper half and so the sign.
    fn hide(
        &mut self,
        constant: i64,
        version: usize,
        mode: ScalarBase,
    ) -> Result<IntValue<'c>, Error> {
        let Emitter { context, builder, .. } = self.emitter;
        if (constant, version) == (0, 0) {
            return Ok(self.emitter.i64(0));
        }
        if let Some(&hidden) = self.hidden.get(&(constant, version)) {
            return Ok(hidden);
        }
        let low = self
            .opaque(self.emitter.i32(constant as u32).into(), mode.constraint)?
            .into_int_value();
        let halves = VectorType::const_vector(&[self.emitter.i32((constant >> 32) as u32); 2]);
        let halves = builder.build_insert_element(halves, low, self.emitter.i32(0_u32), "")?;
        let hidden = builder.build_bit_cast(halves, context.i64_type(), "")?.into_int_value();
        self.hidden.insert((constant, version), hidden);
        Ok(hidden)
    }

    /// The same value, passed through a register of this constraint so that LLVM knows nothing of it.
    pub(crate) fn opaque(
        &self,
        value: BasicValueEnum<'c>,
        constraint: &str,
    ) -> Result<BasicValueEnum<'c>, Error> {
        let Emitter { context, builder, .. } = self.emitter;
        let ty = value.get_type().fn_type(&[value.get_type().into()], false);
        let constraints = format!("={constraint},0");
        let nothing =
            context.create_inline_asm(ty, String::new(), constraints, false, false, None, false);
        let call = builder.build_indirect_call(ty, nothing, &[value.into()], "")?;
        for name in ["memory", "nounwind", "willreturn"] {
            call.add_attribute(AttributeLoc::Function, flag(context, name));
        }
        Ok(call.try_as_basic_value().unwrap_basic())
    }

    pub(crate) fn add(
        &self,
        to: PointerValue<'c>,
        bytes: IntValue<'c>,
    ) -> Result<PointerValue<'c>, Error> {
        if bytes.is_null() {
            return Ok(to);
        }
        let byte = self.emitter.context.i8_type();
        // SAFETY: one index into bytes is well formed. It is not `inbounds`, as a partial sum may
        // lie outside the buffer.
        Ok(unsafe { self.emitter.builder.build_gep(byte, to, &[bytes], "") }?)
    }

    pub(crate) fn is_read_only(&self, pointer: Value) -> bool {
        match self.definition(pointer) {
            Some(&Op::Param(number)) => self.kernel.params[number as usize] == Param::ReadOnly,
            Some(&Op::Offset(base, _)) => self.is_read_only(base),
            Some(&Op::Select(_, a, b)) => self.is_read_only(a) && self.is_read_only(b),
            _ => false,
        }
    }
}

/// A multiple of 2^`bits`, and a signed rest of `bits` bits, whose wrapping sum is `constant`.
fn split(constant: i64, bits: u32) -> (i64, i64) {
    let near = constant << (64 - bits) >> (64 - bits);
    (constant.wrapping_sub(near), near)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn the_near_part_fits_the_instruction() {
        assert_eq!(split(4095, 13), (0, 4095));
        assert_eq!(split(4096, 13), (8192, -4096));
        assert_eq!(split(-4097, 13), (-8192, 4095));
        assert_eq!(split(i64::MAX, 13), (i64::MIN, -1));
    }
}
