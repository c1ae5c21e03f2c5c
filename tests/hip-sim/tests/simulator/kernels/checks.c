// Small kernels from `in` to `out`, both sound and faulty.

#include "gpu.h"

#define MAP(name) KERNEL name(const float *in, float *out)

// Reverses each block of 256.
MAP(reverse) {
    SHARED float tile[256];
    tile[ITEM] = in[GROUP * 256 + ITEM];
    barrier();
    out[GROUP * 256 + ITEM] = tile[255 - ITEM];
}

// The barrier between the first read and the second write is missing.
MAP(early_overwrite) {
    SHARED volatile float tile[256];
    tile[ITEM] = in[ITEM];
    barrier();
    float x = tile[255 - ITEM];
    tile[ITEM] = x;
    out[ITEM] = x;
}

// One wave needs no barrier, and the lanes from 19 up all do the same.
MAP(clamped) {
    SHARED volatile float tile[20];
    unsigned i = ITEM < 19 ? ITEM : 19;
    tile[i] = in[i];
    out[i] = tile[19 - i];
}

MAP(colliding) {
    SHARED volatile float tile[16];
    tile[ITEM / 2] = in[ITEM];
    out[ITEM] = tile[0];
}

// Each wave stores its own byte of every word.
MAP(interleaved_bytes) {
    SHARED volatile unsigned char tile[256];
    tile[ITEM % 64 * 4 + ITEM / 64] = in[ITEM];
    barrier();
    out[ITEM] = tile[ITEM % 64 * 4 + ITEM / 64];
}

// Reads all of the tile, but writes only 20 words of it, and keeps in[0] of what it read.
MAP(partly_written) {
    SHARED volatile float tile[32];
    if (ITEM < 20) tile[ITEM] = 1;
    float x = tile[ITEM];
    out[ITEM] = ITEM < in[0] ? x + x : 0;
}

// Accesses LDS with a stride of in[0] words.
MAP(strided) {
    SHARED volatile float tile[1024];
    unsigned i = ITEM * (unsigned)in[0];
    tile[i] = 1;
    out[ITEM] = tile[i];
}

// Rotates each work-item's 64 values, in scratch, by in[1] places.
MAP(private_array) {
    float storage[64];
    PRIVATE volatile float *own = (PRIVATE float *)storage;
    for (int i = 0; i < 64; i++) {
        float x = in[ITEM * 64 + i] + 0.0f;
#ifdef __GFX9__
        // Sends the value through an accumulation register.
        __asm__("" : "+a"(x));
#endif
        own[i] = x + 0.0f;
    }
    for (int i = 0; i < 64; i++) out[ITEM * 64 + i] = own[(i + (int)in[1]) % 64];
}

// Holds more values than it has vector registers, to reverse each work-item's 80.
__attribute__((amdgpu_flat_work_group_size(64, 64), amdgpu_num_vgpr(24))) MAP(spilling) {
    float own[80];
#pragma unroll
    for (int i = 0; i < 80; i++) own[i] = ((GLOBAL const volatile float *)in)[ITEM * 80 + i];
#pragma unroll
    for (int i = 0; i < 80; i++) out[ITEM * 80 + i] = own[79 - i];
}

// Reaches a table in the code object, and takes its shape from the hidden arguments.
MAP(coordinates) {
    static const float primes[4] = {2, 3, 5, 7};
    unsigned y = __builtin_amdgcn_workitem_id_y(), z = __builtin_amdgcn_workitem_id_z();
    unsigned group = (__builtin_amdgcn_workgroup_id_z() * 3 + __builtin_amdgcn_workgroup_id_y()) * 2;
    unsigned i = (group + GROUP) * __builtin_amdgcn_workgroup_size_z() + z;
    i = (i * __builtin_amdgcn_workgroup_size_y() + y) * __builtin_amdgcn_workgroup_size_x() + ITEM;
    out[i] = in[i] * primes[i % 4];
}

MAP(divide) {
    out[ITEM] = in[ITEM] / in[0];
}

KERNEL scale(char negate, float *data, double factor) {
    data[ITEM] *= negate ? -factor : factor;
}
