// What a user of cuFFT writes between its transforms. Each kernel makes one pass over its arrays,
// with wide accesses. A thread's item is a few neighbouring elements, and there are `count` items.
#include <cuda_fp16.h>

#define KERNEL(name, ...) extern "C" __global__ void name(unsigned count, __VA_ARGS__)
#define ITEM(i)                                         \
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x; \
    if (i >= count) return
#define IN(type) const type* __restrict__
#define OUT(type) type* __restrict__

struct __align__(8) Half4 {
    __half x, y, z, w;
};

template <typename C> __device__ C times(C a, C b) {
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

__device__ float4 times(float4 a, float4 b) { return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w}; }
__device__ float4 scaled(float4 a, float b) { return {a.x * b, a.y * b, a.z * b, a.w * b}; }
__device__ float2 first(float4 z) { return {z.x, z.y}; }
__device__ float2 second(float4 z) { return {z.z, z.w}; }
__device__ float4 both(float2 a, float2 b) { return {a.x, a.y, b.x, b.y}; }
__device__ float abs2(float2 z) { return z.x * z.x + z.y * z.y; }
__device__ int frequency(int k, int n) { return k < (n + 1) / 2 ? k : k - n; }

template <typename V> __device__ float4 widened(V v) {
    return {float(v.x), float(v.y), float(v.z), float(v.w)};
}

__device__ double2 phasor(double phase) {
    double2 z;
    sincos(phase, &z.y, &z.x);
    return z;
}

// Times the conjugate of `h`, over its length `n`, which is a power of two.
KERNEL(correlate, OUT(float4) x, IN(float4) h, unsigned n) {
    ITEM(i);
    float4 a = x[i], b = scaled(h[i & (n / 2 - 1)], 1.0f / n);
    x[i] = both(times(first(a), float2{b.x, -b.y}), times(second(a), float2{b.z, -b.w}));
}

KERNEL(spectrogram_frames, IN(float) audio, IN(float4) window, OUT(float4) frames) {
    ITEM(i);
    const int samples = 480000, per_row = 3001;
    int frame = i / 100, at = frame % per_row * 160 + i % 100 * 4 - 200;
    const float* row = audio + frame / per_row * samples;
    auto reflected = [&](int j) { return row[j < 0 ? -j : j < samples ? j : 2 * samples - 2 - j]; };
    float4 x = at >= 0 && at < samples
                   ? *(const float4*)(row + at)
                   : float4{reflected(at), reflected(at + 1), reflected(at + 2), reflected(at + 3)};
    frames[i] = times(x, window[i % 100]);
}

KERNEL(log_power, IN(float4) x, OUT(float2) y) {
    ITEM(i);
    float4 z = x[i];
    y[i] = {log10f(fmaxf(abs2(first(z)), 1e-3f)), log10f(fmaxf(abs2(second(z)), 1e-3f))};
}

KERNEL(welch_frames, IN(short4) x, IN(float4) window, OUT(float4) frames) {
    ITEM(i);
    unsigned frame = i / 256;
    frames[i] = times(widened(x[(frame + frame / 4095) * 128 + i % 256]), window[i % 256]);
}

// An item is one bin of 63 of a row's 4095 frames. The output starts as zeros.
KERNEL(mean_power, IN(float2) x, float* y) {
    ITEM(i);
    unsigned part = i / 513, bin = i % 513;
    float sum = 0;
#pragma unroll 9
    for (int frame = 0; frame < 63; frame++) sum += abs2(x[(part * 63 + frame) * 513 + bin]);
    atomicAdd(&y[part / 65 * 513 + bin], sum / 4095);
}

// Paddings are zeroed once, since the transforms that read them are out of place.
KERNEL(pad_gates, IN(float4) x, OUT(float4) padded) {
    ITEM(i);
    padded[i / 3500 * 4096 + i % 3500] = x[i];
}

// Pulses become the first axis, so that one call transforms the columns of the whole batch.
KERNEL(taper_pulses, IN(float4) x, IN(float) taper, OUT(float4) columns, unsigned batch) {
    ITEM(i);
    unsigned row = i / 3500, gates = i % 3500, pulse = row % 128;
    float4 z = x[row * 4096 + gates];
    columns[(pulse * batch + row / 128) * 3500 + gates] = scaled(z, taper[pulse]);
}

KERNEL(doppler_power, IN(float4) columns, OUT(float2) y, unsigned batch) {
    ITEM(i);
    unsigned row = i / 3500;
    float4 z = columns[((row + 128) % 256 * batch + row / 256) * 3500 + i % 3500];
    y[i] = {abs2(first(z)), abs2(second(z))};
}

KERNEL(green, OUT(double2) x, double side) {
    ITEM(i);
    const double pi = 3.141592653589793, scale = -1 / (4 * pi * pi * (1 << 24));
    int kx = i % 129, ky = frequency(i / 129 % 256, 256), kz = frequency(i / 129 / 256, 256);
    double2 z = x[i];
    double factor = i == 0 ? 0 : side * side * scale / (kx * kx + ky * ky + kz * kz);
    x[i] = {z.x * factor, z.y * factor};
}

// Only magnitudes are wanted in the end, so the samples need not be shifted.
KERNEL(mask_samples, IN(float4) x, IN(float2) mask, OUT(float4) y) {
    ITEM(i);
    float2 m = mask[i % 184];
    y[i] = times(x[i], float4{m.x, m.x, m.y, m.y});
}

KERNEL(combine_coils, IN(float4) images, OUT(float2) y) {
    ITEM(i);
    unsigned row = (i / 160 % 320 + 480) % 640, columns = (i % 160 + 104) % 184;
    float2 sum = {0, 0};
#pragma unroll
    for (int coil = 0; coil < 15; coil++) {
        float4 z = images[((i / 160 / 320 * 15 + coil) * 640 + row) * 184 + columns];
        sum = {sum.x + abs2(first(z)), sum.y + abs2(second(z))};
    }
    y[i] = {sqrtf(sum.x / (640 * 368)), sqrtf(sum.y / (640 * 368))};
}

KERNEL(gate_input, IN(Half4) x, IN(Half4) gate, OUT(float4) padded) {
    ITEM(i);
    padded[i / 1024 * 2048 + i % 1024] = times(widened(x[i]), widened(gate[i]));
}

// An item is two bins in the whole batch, which reads the responses once.
KERNEL(filter_channels, OUT(float4) x, IN(float4) response, unsigned batch) {
    ITEM(i);
    float4 h = scaled(response[i], 1.0f / 8192);
    auto is_complex = [](unsigned at) { return float(at % 4097 % 4096 != 0); };
    float4 kept = {1, is_complex(2 * i), 1, is_complex(2 * i + 1)};
#pragma unroll 4
    for (unsigned at = i; at < batch * count; at += count) {
        float4 z = x[at];
        x[at] = times(both(times(first(z), first(h)), times(second(z), second(h))), kept);
    }
}

KERNEL(gate_output, IN(float4) padded, IN(Half4) gate, OUT(Half4) y) {
    ITEM(i);
    float4 z = times(padded[i / 1024 * 2048 + i % 1024], widened(gate[i]));
    y[i] = {__half(z.x), __half(z.y), __half(z.z), __half(z.w)};
}

// An item is two columns of 16 spectra. Their weights and samples stay in registers.
KERNEL(polyphase, IN(short2) x, IN(float2) weights, OUT(float2) y) {
    ITEM(i);
    const int taps = 16, spectra = 16, pairs = 4096;
    unsigned part = i / pairs, start = part * spectra * pairs + i % pairs;
    short2 samples[spectra + taps - 1];
    float2 w[taps];
#pragma unroll
    for (int at = 0; at < spectra + taps - 1; at++)
        samples[at] = x[start + (part / (256 / spectra) * (taps - 1) + at) * pairs];
#pragma unroll
    for (int tap = 0; tap < taps; tap++) w[tap] = weights[tap * pairs + i % pairs];
#pragma unroll
    for (int spectrum = 0; spectrum < spectra; spectrum++) {
        float2 sum = {0, 0};
#pragma unroll
        for (int tap = 0; tap < taps; tap++) {
            short2 sample = samples[spectrum + tap];
            sum = {sum.x + w[tap].x * sample.x, sum.y + w[tap].y * sample.y};
        }
        y[start + spectrum * pairs] = sum;
    }
}

KERNEL(widen_pixels, IN(uchar4) x, OUT(float4) y) {
    ITEM(i);
    y[i] = widened(x[i]);
}

KERNEL(gaussian, OUT(float4) x) {
    ITEM(i);
    auto gain = [](unsigned at) {
        float fx = at % 961 * (1.0f / 1920), fy = frequency(at / 961 % 1080, 1080) * (1.0f / 1080);
        return expf(-80 * (fx * fx + fy * fy)) * (1.0f / (1080 * 1920));
    };
    float a = gain(2 * i), b = gain(2 * i + 1);
    x[i] = times(x[i], float4{a, a, b, b});
}

KERNEL(round_pixels, IN(float4) x, OUT(uchar4) y) {
    ITEM(i);
    auto pixel = [](float value) { return (unsigned char)rintf(fminf(fmaxf(value, 0), 255)); };
    float4 z = x[i];
    y[i] = {pixel(z.x), pixel(z.y), pixel(z.z), pixel(z.w)};
}

KERNEL(nonlinear_phase, IN(double2) u, OUT(double2) y, double dt) {
    ITEM(i);
    double2 z = u[i];
    y[i] = times(z, phasor((z.x * z.x + z.y * z.y) * dt));
}

// An item is one bin in the whole batch, which computes its phase once.
KERNEL(disperse, OUT(double2) x, double dt, unsigned batch) {
    ITEM(i);
    double f = double(frequency(i, count)) / count;
    double2 turn = phasor(f * f * (dt * -20));
    turn = {turn.x / count, turn.y / count};
#pragma unroll 4
    for (unsigned at = i; at < batch * count; at += count) x[at] = times(x[at], turn);
}
