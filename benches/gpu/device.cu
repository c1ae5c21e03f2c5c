// Makes and compares arrays. Each kernel strides over `count` real numbers.
#include <cuda_fp16.h>

typedef unsigned long long u64;

#define EACH(i, count) \
    for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)

// Uniform numbers from `low` to `high`: the outputs of SplitMix64.
template <typename T>
__global__ void fill(T* x, u64 count, u64 seed, double low, double high) {
    EACH(i, count) {
        u64 z = ((seed << 40) + i + 1) * 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        z = (z ^ z >> 27) * 0x94d049bb133111eb;
        x[i] = T(low + (high - low) * ((z ^ z >> 31) >> 11) / double(1ull << 53));
    }
}

// Adds the squares of the differences, and those of the reference, to the two sums.
template <typename T>
__global__ void compare(const T* x, const T* reference, u64 count, double* sums) {
    double error = 0, norm = 0;
    EACH(i, count) {
        double wanted = double(reference[i]), difference = double(x[i]) - wanted;
        error += difference * difference;
        norm += wanted * wanted;
    }
    atomicAdd(&sums[0], error);
    atomicAdd(&sums[1], norm);
}
