//! Unsigned division by a constant `d`, which is not 0, as a multiplication.
//!
//! For `n` of 32 bits, `m = ⌈2⁶⁴/d⌉` makes `n·m/2⁶⁴` exceed `n/d` by less than `2⁻³² < 1/d`, so
//! both have the same whole part. For 64 bits the same holds of `m = ⌈2⁶⁴⁺ˡ/d⌉` with
//! `l = ⌈log₂ d⌉`. That has 65 bits, and its leading one turns into an addition of `n`.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_frontend::FunctionBuilder;

pub(crate) fn quotient(b: &mut FunctionBuilder, n: Value, d: u64) -> Value {
    let log = i64::from(d.ilog2());
    if d.is_power_of_two() {
        return b.ins().ushr_imm_u(n, log);
    }
    if b.func.dfg.value_type(n) == I32 {
        let wide = b.ins().uextend(I64, n);
        let m = b.ins().iconst(I64, (u64::MAX / d + 1) as i64);
        let high = b.ins().umulhi(wide, m);
        return b.ins().ireduce(I32, high);
    }
    let excess = (2 << log) - u128::from(d);
    let m = b.ins().iconst(I64, (excess << 64).div_ceil(d.into()) as i64);
    let high = b.ins().umulhi(n, m);
    // Half of `n + high`, without overflow.
    let gap = b.ins().isub(n, high);
    let half_gap = b.ins().ushr_imm_u(gap, 1);
    let half_sum = b.ins().iadd(half_gap, high);
    b.ins().ushr_imm_u(half_sum, log)
}

pub(crate) fn remainder(b: &mut FunctionBuilder, n: Value, d: u64) -> Value {
    if d.is_power_of_two() {
        return b.ins().band_imm_u(n, (d - 1) as i64);
    }
    let quotient = quotient(b, n, d);
    let multiple = b.ins().imul_imm_u(quotient, d as i64);
    b.ins().isub(n, multiple)
}
