//! Loads, stores and their addresses. A masked access moves its lanes one by one, unless it has all.

use cranelift_codegen::ir::types::{F64, F64X2, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData};
use fftsmith_ir::{BinaryOp, Place, Type, Value};

use crate::lowering::{Key, Lowering};
use crate::vectors::{register_type, vector_of};

const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// The scalar that moves a vector which does not fill its register.
fn carrier(ty: Type) -> Option<clif::Type> {
    [I16, I32, F64].into_iter().find(|it| ty.lanes > 1 && it.bytes() == ty.size())
}

impl Lowering<'_> {
    pub fn offset(&mut self, pointer: clif::Value, bytes: Value) -> clif::Value {
        let bytes = match (self.bits_of(bytes), self.value(bytes)) {
            (Some(bits), _) => self.b.ins().iconst(I64, bits as i64),
            (None, bytes) if self.type_of(bytes) == I32 => self.b.ins().uextend(I64, bytes),
            (None, bytes) => bytes,
        };
        self.b.ins().iadd(pointer, bytes)
    }

    /// A base, and bytes from it that leave room for those of a lane.
    fn address(&mut self, place: Place) -> (clif::Value, i32) {
        let (base, bytes) = match place {
            Place::Global(base, bytes) => (self.value(base), bytes),
            Place::Shared(base, bytes) => {
                (self.once(Key::Shared(base), |this| this.offset(this.scratch, base)), bytes.into())
            }
        };
        match i32::try_from(bytes) {
            Ok(bytes) if bytes < i32::MAX - 16 => (base, bytes),
            _ => (self.b.ins().iadd_imm_s(base, bytes), 0),
        }
    }

    pub fn load(&mut self, place: Place, ty: Type) -> clif::Value {
        let ((base, bytes), register) = (self.address(place), register_type(ty));
        let Some(carrier) = carrier(ty) else {
            return self.b.ins().load(register, ACCESS, base, bytes);
        };
        let bits = self.b.ins().load(carrier, ACCESS, base, bytes);
        // Cranelift has no free way to see a scalar as a vector. `vectors` looks through this one.
        let vector =
            self.b.ins().splat(if carrier == F64 { F64X2 } else { vector_of(carrier) }, bits);
        self.cast(vector, register)
    }

    pub fn store(&mut self, place: Place, value: Value) {
        let ((base, bytes), mut stored) = (self.address(place), self.value(value));
        if let Some(carrier) = carrier(self.kernel.type_of(value)) {
            let parts = self.cast(stored, vector_of(carrier));
            stored = self.b.ins().extractlane(parts, 0);
        }
        self.b.ins().store(ACCESS, stored, base, bytes);
    }

    pub fn atomic(&mut self, op: BinaryOp, place: Place, value: Value) {
        let ((base, bytes), term) = (self.address(place), self.value(value));
        let address = self.b.ins().iadd_imm_s(base, i64::from(bytes));
        let op = if op == BinaryOp::Add { AtomicRmwOp::Add } else { AtomicRmwOp::Smax };
        self.b.ins().atomic_rmw(I64, ACCESS, op, address, term);
    }

    /// Whether a mask holds in all its lanes, and whether it does not.
    fn is_whole(&mut self, mask: Value) -> [clif::Value; 2] {
        let (lowered, lanes) = (self.value(mask), self.kernel.type_of(mask).lanes);
        let lowered = self.fit_mask(lowered, register_type(fftsmith_ir::Scalar::Bool.by(lanes)));
        let all = self.b.ins().vall_true(lowered);
        [all, self.b.ins().bxor_imm_u(all, 1)]
    }

    pub fn load_if(&mut self, place: Place, ty: Type, mask: Value) -> clif::Value {
        let ([whole, partial], zero) = (self.is_whole(mask), self.constant(ty, 0));
        let loaded = self.conditional(whole, &[zero], |this| vec![this.load(place, ty)]);
        let by_lane = |this: &mut Self| {
            let (base, bytes) = this.address(place);
            let with_lane = |vector: Vec<clif::Value>, lane: u8| {
                let (is_wanted, bytes) =
                    (this.extract(mask, lane), bytes + i32::from(lane) * ty.scalar.size() as i32);
                this.conditional(is_wanted, &vector, |this| {
                    let scalar =
                        this.b.ins().load(register_type(ty).lane_type(), ACCESS, base, bytes);
                    vec![this.b.ins().insertlane(vector[0], scalar, lane)]
                })
            };
            (0..ty.lanes).fold(vec![zero], with_lane)
        };
        self.conditional(partial, &loaded, by_lane)[0]
    }

    pub fn store_if(&mut self, place: Place, value: Value, mask: Value) {
        let ([whole, partial], ty) = (self.is_whole(mask), self.kernel.type_of(value));
        self.conditional(whole, &[], |this| {
            this.store(place, value);
            Vec::new()
        });
        self.conditional(partial, &[], |this| {
            let (base, bytes) = this.address(place);
            for lane in 0..ty.lanes {
                let (is_wanted, bytes) =
                    (this.extract(mask, lane), bytes + i32::from(lane) * ty.scalar.size() as i32);
                this.conditional(is_wanted, &[], |this| {
                    let scalar = this.extract(value, lane);
                    this.b.ins().store(ACCESS, scalar, base, bytes);
                    Vec::new()
                });
            }
            Vec::new()
        });
    }
}
