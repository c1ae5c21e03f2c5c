//! The scalar unit's arithmetic.

use crate::lanes::{Kind, Lane, Type, low_bits, predicate, sign_extend};

/// Takes three sources, each extended to 64 bits as its type says, and the operation's width.
type Compute = fn(u64, u64, u64, u32) -> u64;

/// What an operation leaves in the condition code.
#[derive(Clone, Copy)]
pub enum Scc {
    Kept,
    NonZero,
    /// Whether the exact result does not fit its type.
    Overflow,
    /// Whether the order of the first two sources is among these outcomes of [`predicate`].
    Compare(u32),
}

/// How undefined bits of the sources reach the result.
#[derive(Clone, Copy)]
pub enum Spread {
    All,
    /// Each bit depends on that bit of the first two sources.
    Bitwise,
    /// The bits of the first source move to where the second says.
    Moved,
}

pub struct ScalarOperation {
    pub compute: Compute,
    /// The types of the first two sources. The third is always the condition code.
    pub sources: [Type; 2],
    pub result: Type,
    pub scc: Scc,
    pub reads_scc: bool,
    pub spread: Spread,
}

fn parse_type(name: &str) -> Option<Type> {
    let (kind, bits) = name.split_at_checked(1)?;
    let kind = match kind {
        "b" | "u" => Kind::Unsigned,
        "i" => Kind::Signed,
        _ => return None,
    };
    Some(Type { kind, bits: bits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64))? })
}

fn bitwise(stem: &str) -> Option<Compute> {
    Some(match stem {
        "and" => |a, b, _, _| a & b,
        "or" => |a, b, _, _| a | b,
        "xor" => |a, b, _, _| a ^ b,
        "nand" => |a, b, _, _| !(a & b),
        "nor" => |a, b, _, _| !(a | b),
        "xnor" => |a, b, _, _| !(a ^ b),
        "andn1" | "and_not0" => |a, b, _, _| !a & b,
        "andn2" | "and_not1" => |a, b, _, _| a & !b,
        "orn1" | "or_not0" => |a, b, _, _| !a | b,
        "orn2" | "or_not1" => |a, b, _, _| a | !b,
        "not" => |a, _, _, _| !a,
        _ => return None,
    })
}

fn shift_right(a: u64, count: u64, bits: u32) -> u64 {
    (a as i64 >> (count % u64::from(bits))) as u64
}

fn field(a: u64, selector: u64, bits: u32, signed: bool) -> u64 {
    let (offset, width) = (selector as u32 % bits, (selector >> 16 & 127) as u32);
    match width.min(bits - offset) {
        width if signed && width > 0 => sign_extend(a >> offset, width),
        width => a >> offset & low_bits(width),
    }
}

/// The number of leading zeros within `bits`, or -1 if all are zero.
fn leading(a: u64, bits: u32) -> u64 {
    if a == 0 { u64::MAX } else { (a << (64 - bits)).leading_zeros().into() }
}

/// The operation with this stem and type suffix.
pub fn lookup(stem: &str, suffix: &str) -> Option<ScalarOperation> {
    use {Scc::*, Spread::*};
    let ty = parse_type(suffix)?;
    let signed = ty.kind == Kind::Signed;
    let (compute, scc, spread): (Compute, _, _) = match stem {
        "mov" => (|a, _, _, _| a, Kept, Bitwise),
        "cselect" | "cmov" => (|a, b, c, _| if c != 0 { a } else { b }, Kept, Bitwise),
        "add_nc" => (|a, b, _, _| a.wrapping_add(b), Kept, All),
        "sub_nc" => (|a, b, _, _| a.wrapping_sub(b), Kept, All),
        "add" | "add_co" => (|a, b, _, _| a.wrapping_add(b), Overflow, All),
        "sub" | "sub_co" => (|a, b, _, _| a.wrapping_sub(b), Overflow, All),
        "addc" | "add_co_ci" => (|a, b, c, _| a + b + c, Overflow, All),
        "subb" | "sub_co_ci" => (|a, b, c, _| a.wrapping_sub(b + c), Overflow, All),
        "lshl1_add" => (|a, b, _, _| (a << 1) + b, Overflow, All),
        "lshl2_add" => (|a, b, _, _| (a << 2) + b, Overflow, All),
        "lshl3_add" => (|a, b, _, _| (a << 3) + b, Overflow, All),
        "lshl4_add" => (|a, b, _, _| (a << 4) + b, Overflow, All),
        "mul" => (|a, b, _, _| a.wrapping_mul(b), Kept, All),
        "mul_hi" => (|a, b, _, _| a.wrapping_mul(b) >> 32, Kept, All),
        "min" => (|a, b, _, _| (a as i64).min(b as i64) as u64, Compare(predicate("lt")?), All),
        "max" => (|a, b, _, _| (a as i64).max(b as i64) as u64, Compare(predicate("ge")?), All),
        "abs" => (|a, _, _, _| (a as i64).unsigned_abs(), NonZero, All),
        "absdiff" => (|a, b, _, _| (a.wrapping_sub(b) as i32).unsigned_abs().into(), NonZero, All),
        "lshl" => (|a, b, _, bits| a << (b as u32 % bits), NonZero, Moved),
        "lshr" => (|a, b, _, bits| a >> (b as u32 % bits), NonZero, Moved),
        "ashr" => (|a, b, _, bits| shift_right(a, b, bits), NonZero, Moved),
        "bfe" if signed => (|a, b, _, bits| field(a, b, bits, true), NonZero, Moved),
        "bfe" => (|a, b, _, bits| field(a, b, bits, false), NonZero, Moved),
        "bfm" => (|a, b, _, bits| low_bits(a as u32 % bits) << (b as u32 % bits), Kept, All),
        "brev" => (|a, _, _, bits| a.reverse_bits() >> (64 - bits), Kept, Moved),
        "sext_i32" => (|a, _, _, _| a, Kept, Moved),
        "bitset0" => (|a, b, _, bits| b & !(1 << (a as u32 % bits)), Kept, All),
        "bitset1" => (|a, b, _, bits| b | 1 << (a as u32 % bits), Kept, All),
        "bitcmp0" => (|a, b, _, bits| !shift_right(a, b, bits) & 1, NonZero, All),
        "bitcmp1" => (|a, b, _, bits| shift_right(a, b, bits) & 1, NonZero, Moved),
        "bcnt0_i32" => (|a, _, _, bits| (bits - a.count_ones()).into(), NonZero, All),
        "bcnt1_i32" => (|a, _, _, _| a.count_ones().into(), NonZero, All),
        "ff1_i32" | "ctz_i32" => (|a, _, _, _| leading(a.reverse_bits(), 64), Kept, All),
        "flbit_i32" | "clz_i32" if !signed => (|a, _, _, bits| leading(a, bits), Kept, All),
        "flbit" | "flbit_i32" | "cls" | "cls_i32" => {
            (|a, _, _, bits| leading(a ^ shift_right(a, 63, 64), bits), Kept, All)
        }
        "pack_ll_b32" => (|a, b, _, _| a & 0xffff | b << 16, Kept, All),
        "pack_lh_b32" => (|a, b, _, _| a & 0xffff | b & 0xffff_0000, Kept, All),
        "pack_hl_b32" => (|a, b, _, _| a >> 16 | b << 16, Kept, All),
        "pack_hh_b32" => (|a, b, _, _| a >> 16 | b & 0xffff_0000, Kept, All),
        _ => match stem.strip_prefix("cmp_") {
            Some(name) => (|_, _, _, _| 0, Compare(predicate(name)?), All),
            None => (bitwise(stem)?, NonZero, Bitwise),
        },
    };
    let word = u32::TYPE;
    let (sources, result) = match stem {
        "lshl" | "lshr" | "ashr" | "bfe" | "bitcmp0" | "bitcmp1" => ([ty, word], ty),
        "bfm" => ([word; 2], ty),
        "bitset0" | "bitset1" => ([word, ty], ty),
        _ if stem.starts_with("pack_") => ([word; 2], word),
        _ if stem.ends_with("_i32") => ([ty; 2], word),
        _ => ([ty; 2], ty),
    };
    let reads_scc = matches!(stem, "cselect" | "cmov" | "addc" | "subb") || stem.ends_with("_ci");
    Some(ScalarOperation { compute, sources, result, scc, reads_scc, spread })
}
