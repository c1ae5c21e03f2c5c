// A radix-4 Stockham FFT of 1024 points by 256 work-items, in the precision REAL.

#include "gpu.h"

enum { N = 1024, ITEMS = N / 4 };
typedef REAL complex __attribute__((ext_vector_type(2)));

INLINE complex times(complex a, complex b) {
    return __builtin_elementwise_fma(a.xx, b, a.yy * (complex){-b.y, b.x});
}

// roots[k] is exp(-2 pi i k / N).
KERNEL fft(const complex *in, complex *out, const complex *roots) {
    SHARED complex tile[N];
    unsigned t = ITEM;
    complex x[4];
    for (int r = 0; r < 4; r++) x[r] = in[GROUP * N + t + r * ITEMS];
    for (unsigned span = 1; span < N; span *= 4) {
        unsigned k = t % span;
        for (int r = 1; r < 4; r++) x[r] = times(x[r], roots[r * k * (ITEMS / span)]);
        complex a = x[0] + x[2], b = x[0] - x[2], c = x[1] + x[3], d = x[1] - x[3];
        complex turned = {d.y, -d.x};
        complex y[4] = {a + c, b + turned, a - c, b - turned};
        for (int r = 0; r < 4; r++) tile[(t - k) * 4 + k + r * span] = y[r];
        barrier();
        for (int r = 0; r < 4; r++) x[r] = tile[t + r * ITEMS];
        barrier();
    }
    for (int r = 0; r < 4; r++) out[GROUP * N + t + r * ITEMS] = x[r];
}
