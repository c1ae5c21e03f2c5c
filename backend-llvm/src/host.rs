//! The accesses that only a CPU's kernels have.

use fftsmith_ir::{Place, Type, Value};
use inkwell::values::BasicValueEnum;

use crate::lowering::Lowering;
use crate::{Error, Vendor};

impl<'c, V: Vendor> Lowering<'_, 'c, V> {
    /// A launch argument, from the array of them.
    pub(crate) fn argument(&self, number: u32, ty: Type) -> Result<BasicValueEnum<'c>, Error> {
        let address =
            self.add(self.param(0).into_pointer_value(), self.emitter.i64(8 * i64::from(number)))?;
        Ok(self.emitter.builder.build_load(self.emitter.type_of(ty), address, "")?)
    }

    pub(crate) fn load_if(
        &mut self,
        place: Place,
        ty: Type,
        mask: Value,
    ) -> Result<BasicValueEnum<'c>, Error> {
        let (address, zero) = (self.address(place, 0)?, self.emitter.constant(0, ty)?);
        let arguments = [address.into(), self.get(mask).into(), zero.into()];
        let call = self.emitter.call(
            "llvm.masked.load",
            &[zero.get_type(), address.get_type().into()],
            &arguments,
        )?;
        Ok(call.try_as_basic_value().unwrap_basic())
    }

    pub(crate) fn store_if(
        &mut self,
        place: Place,
        value: Value,
        mask: Value,
    ) -> Result<(), Error> {
        let (address, value) = (self.address(place, 0)?, self.get(value));
        let arguments = [value.into(), address.into(), self.get(mask).into()];
        self.emitter
            .call("llvm.masked.store", &[value.get_type(), address.get_type().into()], &arguments)
            .map(drop)
    }

    /// Asks for a line in the second-level cache.
    pub(crate) fn prefetch(&self, line: Value) -> Result<(), Error> {
        let [reads, locality, data] = [0_u32, 2, 1].map(|it| self.emitter.i32(it).into());
        let line = self.get(line);
        self.emitter
            .call("llvm.prefetch", &[line.get_type()], &[line.into(), reads, locality, data])
            .map(drop)
    }
}
