//! Roles, and the counters through which workgroups wait for each other.
//!
//! One thread of a workgroup touches a counter. A barrier after its acquiring load, and one before
//! its releasing fence, extend those to the others.

use fftsmith_ir::{BinaryOp, Comparison, Role, Value};
use inkwell::AtomicOrdering::{Acquire, Monotonic};
use inkwell::AtomicRMWBinOp;
use inkwell::basic_block::BasicBlock;
use inkwell::llvm_sys::{LLVMAtomicOrdering, core};
use inkwell::values::{AsValueRef, BasicValue, BasicValueEnum};

use crate::lowering::Lowering;
use crate::{Error, Vendor};

impl<'a, 'c, V: Vendor> Lowering<'a, 'c, V> {
    pub(crate) fn role(&mut self, role: &'a Role) -> Result<(), Error> {
        let (emitter, others) = (self.emitter, self.new_block("others"));
        self.only_if(self.get(role.condition), others)?;
        let thread = self.thread()?;
        let below =
            |count: u32| emitter.compare(Comparison::Below, thread, emitter.i32(count).into());
        let end = self.new_block("end");
        if role.threads < self.kernel.workgroup_size {
            self.only_if(below(role.threads)?, end)?;
        }
        let counts = self.get(role.counts);
        let leads = || emitter.binary(BinaryOp::And, counts, below(1)?);
        if let Some((counter, count)) = role.awaits {
            let ready = self.new_block("ready");
            let waiting = self.only_if(leads()?, ready)?;
            let seen = self.acquire(counter)?;
            let short = emitter.compare(Comparison::Below, seen, emitter.i32(count).into())?;
            emitter.builder.build_conditional_branch(short.into_int_value(), waiting, ready)?;
            self.enter(ready);
            self.vendor.barrier(emitter)?;
        }
        self.statements(&role.body)?;
        if let Some(counter) = role.raises {
            self.vendor.barrier(emitter)?;
            self.only_if(leads()?, end)?;
            emitter.fence(LLVMAtomicOrdering::LLVMAtomicOrderingRelease, V::DEVICE_SCOPE);
            self.raise(counter)?;
        }
        emitter.builder.build_unconditional_branch(end)?;
        self.enter(end);
        emitter.builder.build_return(None)?;
        self.enter(others);
        Ok(())
    }

    /// Goes on in a new block, and gives that, where the condition holds.
    fn only_if(
        &mut self,
        condition: BasicValueEnum<'c>,
        otherwise: BasicBlock<'c>,
    ) -> Result<BasicBlock<'c>, Error> {
        let next = self.new_block("then");
        self.emitter.builder.build_conditional_branch(
            condition.into_int_value(),
            next,
            otherwise,
        )?;
        self.enter(next);
        Ok(next)
    }

    fn raise(&self, counter: Value) -> Result<(), Error> {
        let (counter, one) = (self.get(counter).into_pointer_value(), self.emitter.i32(1_u32));
        let old =
            self.emitter.builder.build_atomicrmw(AtomicRMWBinOp::Add, counter, one, Monotonic)?;
        self.confine(old.into());
        Ok(())
    }

    fn acquire(&self, counter: Value) -> Result<BasicValueEnum<'c>, Error> {
        let (ty, counter) = (self.emitter.context.i32_type(), self.get(counter));
        let value = self.emitter.builder.build_load(ty, counter.into_pointer_value(), "")?;
        let load = value.as_instruction_value().expect("the builder never folds a load");
        load.set_alignment(4).map_err(Error::llvm)?;
        load.set_atomic_ordering(Acquire).map_err(Error::llvm)?;
        self.confine(value);
        Ok(value)
    }

    /// Limits an atomic instruction to the threads of the device.
    pub(crate) fn confine(&self, atomic: BasicValueEnum<'c>) {
        let (context, name) = (self.emitter.context.raw(), V::DEVICE_SCOPE);
        // SAFETY: the context is live, the length is the name's, and the value is such an instruction.
        unsafe {
            let scope = core::LLVMGetSyncScopeID(context, name.as_ptr().cast(), name.len());
            core::LLVMSetAtomicSyncScopeID(atomic.as_value_ref(), scope);
        }
    }
}
