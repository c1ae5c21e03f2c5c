// The functions of rocFFT that the self-test calls: a direct sum on the host, between copies from
// and to the simulator's memory. It refuses calls that are out of order or lack a workspace.

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int hipMemcpyDtoHAsync(void *to, void *from, size_t bytes, void *stream);
int hipMemcpyHtoDAsync(void *to, void *from, size_t bytes, void *stream);
int hipStreamSynchronize(void *stream);

enum { WORKSPACE = 4096 };

// Single precision, and one or two axes.
typedef struct { int real; size_t columns, rows, batch; } Plan;
typedef struct { void *stream; size_t workspace; } Execution;

static int ready;

int rocfft_setup(void) { return ready++; }
int rocfft_cleanup(void) { return --ready; }
int rocfft_get_version_string(char *text, size_t size) { return snprintf(text, size, "0.0.7") < 0; }

int rocfft_plan_create(Plan **plan, int placement, int type, int precision, size_t rank,
                       const size_t *lengths, size_t batch, void *description) {
    if (!ready || placement != 1 || type & 1 || precision != 0 || rank > 2 || description) return 2;
    *plan = malloc(sizeof **plan);
    **plan = (Plan){type == 2, lengths[0], rank == 2 ? lengths[1] : 1, batch};
    return 0;
}

int rocfft_plan_get_work_buffer_size(Plan *plan, size_t *size) { return *size = WORKSPACE, !plan; }
int rocfft_plan_destroy(Plan *plan) { return free(plan), 0; }
int rocfft_execution_info_create(Execution **it) { return !(*it = calloc(1, sizeof **it)); }
int rocfft_execution_info_destroy(Execution *it) { return free(it), 0; }
int rocfft_execution_info_set_stream(Execution *it, void *stream) { return !(it->stream = stream); }

int rocfft_execution_info_set_work_buffer(Execution *it, void *buffer, size_t size) {
    it->workspace = size;
    return !buffer;
}

static double complex root(size_t power, size_t n) { return cexp(-2 * M_PI * I * (power % n) / n); }

int rocfft_execute(Plan *plan, void **input, void **output, Execution *it) {
    if (!it->stream || it->workspace < WORKSPACE) return 8;
    size_t n = plan->columns, m = plan->real ? n / 2 + 1 : n, h = plan->rows, all = h * plan->batch;
    float complex *x = calloc(all * n, 8), *between = calloc(all * m, 8), *y = calloc(all * m, 8);
    int status = hipMemcpyDtoHAsync(x, *input, all * n * (plan->real ? 4 : 8), it->stream);
    status |= hipStreamSynchronize(it->stream);
    for (size_t i = 0; i < all * m; i++)
        for (size_t j = 0, first = i / m * n; j < n; j++)
            between[i] += (plan->real ? ((float *)x)[first + j] : x[first + j]) * root(i % m * j, n);
    for (size_t i = 0; i < all * m; i++)
        for (size_t j = 0, row = i / m % h; j < h; j++)
            y[i] += between[i + (j - row) * m] * root(row * j, h);
    status |= hipMemcpyHtoDAsync(*output, y, all * m * 8, it->stream);
    status |= hipStreamSynchronize(it->stream);
    free(x), free(between), free(y);
    return status;
}
