// Expressions that are compiled both for the GPU and for the host.
//
// Each line gives a name, the type of a, b and c, the result's type and the expression. On the GPU
// `name` computes one result in each lane, and `name_uniform` one in each workgroup, which brings
// in the scalar unit.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
#define VECTOR(T, n) typedef T T##x##n __attribute__((ext_vector_type(n)))
VECTOR(u8, 4); VECTOR(i16, 2); VECTOR(u16, 2); VECTOR(f16, 2); VECTOR(f16, 4);
VECTOR(f32, 2); VECTOR(f32, 4); VECTOR(f64, 2);

#define PARAMETERS(T, R) const T *restrict x, const T *restrict y, const T *restrict z, R *restrict out
#define BODY(T, index, ...) { unsigned i = index; T a = x[i], b = y[i], c = z[i]; out[i] = (__VA_ARGS__); }
#ifdef __AMDGPU__
#include "gpu.h"
#define CASE(name, T, R, ...) \
    KERNEL name(PARAMETERS(T, R)) BODY(T, GROUP * 50 + ITEM, __VA_ARGS__) \
    KERNEL name##_uniform(PARAMETERS(T, R)) BODY(T, GROUP, __VA_ARGS__)
#else
#define CASE(name, T, R, ...) \
    void name(PARAMETERS(T, R), unsigned n) { while (n--) BODY(T, n, __VA_ARGS__) }
#endif

#define E(name) __builtin_elementwise_##name
#define TO(T, x) __builtin_convertvector(x, T)
// One bit for each comparison.
#define ORDER(a, b) \
    ((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a > b) << 4 | !(a >= b) << 5)
// Keeps a conversion within the range in which C defines it.
#define WITHIN(low, high) (a > low && a < high ? a : 0)
#define DIVISOR (b == 0 || b == (__typeof__(b))-1 ? 7 : b)
// Rounds to bf16. Not every host's C library can.
#ifdef __gfx950__
#define BF16(x) (f32)(__bf16)x
#else
#define BF16(x) ({ union { f32 f; u32 u; } v = {x}; v.u = (v.u + 0x7fff + (v.u >> 16 & 1)) & ~0xffff; v.f; })
#endif

CASE(sum_f16, f16, f16, (f16)((f16)(a - b) * -E(abs)(c)) + (f16)0.5)
CASE(extremes_f16, f16, f16, E(min)(E(max)(a, b), c) + E(max)(E(max)(a, c), b) + 0)
CASE(sign_f16, f16, f16, a < b ? E(copysign)(a, c) : -c)
CASE(order_f16, f16, u32, ORDER(a, b) | __builtin_isunordered(a, c) << 6 | __builtin_islessgreater(b, c) << 7)
CASE(class_f16, f16, u32, __builtin_isfpclass(a, 0x153) | __builtin_isfpclass(a, 0x1cc) << 1 | __builtin_isfpclass(a, 0x3c0) << 2)
CASE(sum_f32, f32, f32, (f32)((f32)(a - b) * -E(abs)(c)) + (f32)0.5)
CASE(fma_f32, f32, f32, E(fma)(E(fma)(a, -b, c), (f32)1.2345, E(fma)(a, c, (f32)3)))
CASE(divide_f32, f32, f32, a / b)
CASE(inverse_f32, f32, f32, 1 / a)
CASE(sqrt_f32, f32, f32, E(sqrt)(a))
CASE(ldexp_f32, f32, f32, __builtin_ldexpf(a, (int)i * 37 % 2300 - 1150))
CASE(frexp_f32, f32, f32, ({ int e; f32 m = __builtin_frexpf(a, &e); m * 4096 + e; }))
CASE(round_f32, f32, f32, E(floor)(a) + 2 * E(ceil)(a) + 4 * E(trunc)(a) + 8 * E(roundeven)(a) + E(round)(b))
CASE(clamp_f32, f32, f32, E(min)(E(max)(a * b, (f32)0), (f32)1) + 0)
CASE(extremes_f32, f32, f32, E(min)(E(max)(a, b), c) + E(max)(E(max)(a, c), b) + 0)
CASE(sign_f32, f32, f32, a < b ? E(copysign)(a, c) : -c)
CASE(order_f32, f32, u32, ORDER(a, b) | __builtin_isunordered(a, c) << 6 | __builtin_islessgreater(b, c) << 7)
CASE(class_f32, f32, u32, __builtin_isfpclass(a, 0x153) | __builtin_isfpclass(a, 0x1cc) << 1 | __builtin_isfpclass(a, 0x3c0) << 2)
CASE(sum_f64, f64, f64, (f64)((f64)(a - b) * -E(abs)(c)) + (f64)0.5)
CASE(fma_f64, f64, f64, E(fma)(E(fma)(a, -b, c), (f64)1.2345, E(fma)(a, c, (f64)3)))
CASE(divide_f64, f64, f64, a / b)
CASE(inverse_f64, f64, f64, 1 / a)
CASE(sqrt_f64, f64, f64, E(sqrt)(a))
CASE(ldexp_f64, f64, f64, __builtin_ldexp(a, (int)i * 37 % 2300 - 1150))
CASE(frexp_f64, f64, f64, ({ int e; f64 m = __builtin_frexp(a, &e); m * 4096 + e; }))
CASE(round_f64, f64, f64, E(floor)(a) + 2 * E(ceil)(a) + 4 * E(trunc)(a) + 8 * E(roundeven)(a) + E(round)(b))
CASE(clamp_f64, f64, f64, E(min)(E(max)(a * b, (f64)0), (f64)1) + 0)
CASE(extremes_f64, f64, f64, E(min)(E(max)(a, b), c) + E(max)(E(max)(a, c), b) + 0)
CASE(sign_f64, f64, f64, a < b ? E(copysign)(a, c) : -c)
CASE(order_f64, f64, u32, ORDER(a, b) | __builtin_isunordered(a, c) << 6 | __builtin_islessgreater(b, c) << 7)
CASE(class_f64, f64, u32, __builtin_isfpclass(a, 0x153) | __builtin_isfpclass(a, 0x1cc) << 1 | __builtin_isfpclass(a, 0x3c0) << 2)
CASE(median_f32, f32, f32, E(min)(E(max)(a + b, 2.0f), 4.0f))
CASE(mixed, f16, f32, E(fma)((f32)a, -(f32)b, (f32)c * 3))
CASE(mixed_narrow, f16x2, f16x2, TO(f16x2, E(fma)(TO(f32x2, a.yx), TO(f32x2, b), TO(f32x2, c))))
CASE(complex_f32, f32x2, f32x2, E(fma)(a.xx, b, a.yy * (f32x2){-b.y, b.x}) - c.yx)
CASE(constants_f32, f32x2, f32x2, (a * 2 + (f32x2){1, 0}) * (f32x2){1, -1} + b * (f32x2){0, 4} + c * 0.3f)
CASE(shuffle_f32, f32x4, f32x4, a.x < c.x ? (f32x4){a.y, b.x, c.w, a.z} : b.wzyx)
CASE(complex_f64, f64x2, f64x2, a * b.yx - c)
CASE(packed_f16, f16x2, f16x2, a * b.yx)
CASE(packed_sum_f16, f16x2, f16x2, a - b.xx)
CASE(packed_constant_f16, f16x2, f16x2, a + (f16)1)
CASE(widen_f16, f16x4, f32x4, TO(f32x4, a.wzyx) + TO(f32x4, b))
CASE(narrow_f16, f32x4, f16x4, TO(f16x4, a))
CASE(gather_f16, f16, f16x2, (f16x2){a, c})
CASE(pick_f16, f16x2, f16, a.y)
CASE(packed_u16, u16x2, u16x2, ((a + b.yx) * c - 3) >> (b & 7))
CASE(packed_i16, i16x2, i16x2, E(max)(a, b) >> 3 ^ E(min)(c, (i16x2){-2, 9}))
CASE(bytes, u8x4, u8x4, a.wzyx + (u8x4){b.x, c.z, b.w, 5} * c)
CASE(bytes_to_f32, u8x4, f32x4, TO(f32x4, a))
CASE(shorts_to_f32, i16x2, f32x2, TO(f32x2, a))
CASE(f16_to_f32, f16, f32, a)
CASE(f16_to_f64, f16, f64, a)
CASE(f32_to_f16, f32, f16, a)
CASE(through_bf16, f32x2, f32x2, (f32x2){BF16(a.y), BF16(b.x)})
CASE(f32_to_f64, f32, f64, a)
CASE(f64_to_f16, f64, f16, a)
CASE(f64_to_f32, f64, f32, a)
CASE(i8_to_f32, i8, f32, a)
CASE(f32_to_i8, f32, i8, WITHIN(-0x1p7, 0x1p7))
CASE(u8_to_f64, u8, f64, a)
CASE(f64_to_u8, f64, u8, WITHIN(0, 0x1p8))
CASE(i16_to_f16, i16, f16, a)
CASE(f16_to_i16, f16, i16, WITHIN(-0x1p15, 0x1p15))
CASE(u16_to_f16, u16, f16, a)
CASE(f16_to_u16, f16, u16, WITHIN(0, 0x1p16))
CASE(i16_to_f64, i16, f64, a)
CASE(f64_to_i16, f64, i16, WITHIN(-0x1p15, 0x1p15))
CASE(i32_to_f32, i32, f32, a)
CASE(f32_to_i32, f32, i32, WITHIN(-0x1p31, 0x1p31))
CASE(u32_to_f32, u32, f32, a)
CASE(f32_to_u32, f32, u32, WITHIN(0, 0x1p32))
CASE(i32_to_f64, i32, f64, a)
CASE(f64_to_i32, f64, i32, WITHIN(-0x1p31, 0x1p31))
CASE(u32_to_f64, u32, f64, a)
CASE(f64_to_u32, f64, u32, WITHIN(0, 0x1p32))
CASE(i64_to_f32, i64, f32, a)
CASE(f32_to_i64, f32, i64, WITHIN(-0x1p63, 0x1p63))
CASE(u64_to_f32, u64, f32, a)
CASE(f32_to_u64, f32, u64, WITHIN(0, 0x1p64))
CASE(i64_to_f64, i64, f64, a)
CASE(f64_to_i64, f64, i64, WITHIN(-0x1p63, 0x1p63))
CASE(u64_to_f64, u64, f64, a)
CASE(f64_to_u64, f64, u64, WITHIN(0, 0x1p64))
CASE(shift_i8, i8, i8, (a >> (b & 7)) ^ (c >> 3))
CASE(extremes_i8, i8, i8, E(min)(E(max)(a, b), c) ^ E(min)(E(min)(a, b), c) >> 1)
CASE(order_i8, i8, u32, ORDER(a, b) | (c > 100) << 6)
CASE(ring_u8, u8, u8, (u32)a * b + c - (a ^ ~b) + (a << (c & 7)))
CASE(shift_u8, u8, u8, (a >> (b & 7)) ^ (c >> 3))
CASE(extremes_u8, u8, u8, E(min)(E(max)(a, b), c) ^ E(min)(E(min)(a, b), c) >> 1)
CASE(order_u8, u8, u32, ORDER(a, b) | (c > 100) << 6)
CASE(shift_i16, i16, i16, (a >> (b & 15)) ^ (c >> 3))
CASE(divide_i16, i16, i16, a / DIVISOR ^ c % DIVISOR)
CASE(extremes_i16, i16, i16, E(min)(E(max)(a, b), c) ^ E(min)(E(min)(a, b), c) >> 1)
CASE(order_i16, i16, u32, ORDER(a, b) | (c > 100) << 6)
CASE(saturate_i16, i16, i16, E(add_sat)(a, b) ^ E(sub_sat)(a, c))
CASE(ring_u16, u16, u16, (u32)a * b + c - (a ^ ~b) + (a << (c & 15)))
CASE(shift_u16, u16, u16, (a >> (b & 15)) ^ (c >> 3))
CASE(divide_u16, u16, u16, a / DIVISOR ^ c % DIVISOR)
CASE(extremes_u16, u16, u16, E(min)(E(max)(a, b), c) ^ E(min)(E(min)(a, b), c) >> 1)
CASE(order_u16, u16, u32, ORDER(a, b) | (c > 100) << 6)
CASE(saturate_u16, u16, u16, E(add_sat)(a, b) ^ E(sub_sat)(a, c))
CASE(shift_i32, i32, i32, (a >> (b & 31)) ^ (c >> 3))
CASE(divide_i32, i32, i32, a / DIVISOR ^ c % DIVISOR)
CASE(by_constant_i32, i32, i32, a / 1000 ^ b % 7 ^ c / 16)
CASE(extremes_i32, i32, i32, E(min)(E(max)(a, b), c) ^ E(min)(E(min)(a, b), c) >> 1)
CASE(order_i32, i32, u32, ORDER(a, b) | (c > 100) << 6)
CASE(saturate_i32, i32, i32, E(add_sat)(a, b) ^ E(sub_sat)(a, c))
CASE(ring_u32, u32, u32, (u32)a * b + c - (a ^ ~b) + (a << (c & 31)))
CASE(shift_u32, u32, u32, (a >> (b & 31)) ^ (c >> 3))
CASE(divide_u32, u32, u32, a / DIVISOR ^ c % DIVISOR)
CASE(by_constant_u32, u32, u32, a / 1000 ^ b % 7 ^ c / 16)
CASE(extremes_u32, u32, u32, E(min)(E(max)(a, b), c) ^ E(min)(E(min)(a, b), c) >> 1)
CASE(order_u32, u32, u32, ORDER(a, b) | (c > 100) << 6)
CASE(saturate_u32, u32, u32, E(add_sat)(a, b) ^ E(sub_sat)(a, c))
CASE(shift_i64, i64, i64, (a >> (b & 63)) ^ (c >> 3))
CASE(divide_i64, i64, i64, a / DIVISOR ^ c % DIVISOR)
CASE(by_constant_i64, i64, i64, a / 1000 ^ b % 7 ^ c / 16)
CASE(extremes_i64, i64, i64, E(min)(E(max)(a, b), c) ^ E(min)(E(min)(a, b), c) >> 1)
CASE(order_i64, i64, u32, ORDER(a, b) | (c > 100) << 6)
CASE(saturate_i64, i64, i64, E(add_sat)(a, b) ^ E(sub_sat)(a, c))
CASE(ring_u64, u64, u64, (u64)a * b + c - (a ^ ~b) + (a << (c & 63)))
CASE(shift_u64, u64, u64, (a >> (b & 63)) ^ (c >> 3))
CASE(divide_u64, u64, u64, a / DIVISOR ^ c % DIVISOR)
CASE(by_constant_u64, u64, u64, a / 1000 ^ b % 7 ^ c / 16)
CASE(extremes_u64, u64, u64, E(min)(E(max)(a, b), c) ^ E(min)(E(min)(a, b), c) >> 1)
CASE(order_u64, u64, u32, ORDER(a, b) | (c > 100) << 6)
CASE(saturate_u64, u64, u64, E(add_sat)(a, b) ^ E(sub_sat)(a, c))
CASE(count_u32, u32, u32, (a ? __builtin_clz(a) : 99) + (b ? __builtin_ctz(b) : 99) * 128 + __builtin_popcount(c) * 16384)
CASE(reorder_u32, u32, u32, __builtin_bitreverse32(a) ^ __builtin_bswap32(b) ^ __builtin_rotateleft32(c, a))
CASE(logic_u32, u32, u32, ((a & b) | (~a & c)) + (a | b | c) * (a ^ b ^ c) + ~(a & c) * (b | ~c) + ~(b ^ c))
CASE(count_u64, u64, u32, (a ? __builtin_clzl(a) : 99) + (b ? __builtin_ctzl(b) : 99) * 128 + __builtin_popcountl(c) * 16384)
CASE(reorder_u64, u64, u64, __builtin_bitreverse64(a) ^ __builtin_bswap64(b) ^ __builtin_rotateleft64(c, a))
CASE(logic_u64, u64, u64, ((a & b) | (~a & c)) + (a | b | c) * (a ^ b ^ c) + ~(a & c) * (b | ~c) + ~(b ^ c))
CASE(fields, u32, u32, (a >> 5 & 0x7ff) + ((i32)(b << 7) >> 20) + (c << 3 | a) + ((a + b) << 2) + (c & ((1u << (b & 31)) - 1)))
CASE(products_24, u32, u64, (u64)(a >> 8) * (b >> 8) + (u64)((i64)((i32)a >> 8) * ((i32)c >> 8)) + ((a & 0xfff) * (b & 0xffff) + c))
CASE(products_64, u32, u64, (u64)a * b + c + (u64)((i64)(i32)a * (i32)c))
CASE(high_product, u64, u64, (unsigned __int128)a * b >> 64)
CASE(small_division, u32, u32, (a & 0xffff) / ((b & 0xfff) + 1))
CASE(extensions, u64, u64, (u64)(i8)a + (u64)(i16)b + (u64)(i32)c + 0xfffffff0u + (a < -5000ul) + ((i64)b < -70000))
CASE(magnitude, i32, u32, (u32)E(abs)(a | 1) + E(min)(E(max)(b, -9), 300) + (c & 64 ? 1234 : -4321))
CASE(loops, u32, u32, ({ for (u32 k = a % 9; k; k--) { if (b & 1) b = b * 3 + 1; else if (c++ % 5 == 0) break; else b /= 2; } b + c; }))
CASE(branches, u32, f32, ({ f32 r = 1; switch (a % 4) { case 0: r = (f32)b / c; break; case 1: r = b % (c | 1); } r; }))
