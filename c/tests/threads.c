// Sixteen threads make, run and destroy plans of hipFFT, and some plans are alive at exit.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

int hipMalloc(void **, size_t), hipFree(void *), hipStreamCreate(void **);
int hipMemcpy(void *, const void *, size_t, int), hipStreamSynchronize(void *);
int hipfftPlan1d(void **, int, int, int), hipfftSetStream(void *, void *), hipfftDestroy(void *);
int hipfftExecC2C(void *, void *, void *, int);

#define REQUIRE(condition) if (!(condition)) { fputs(#condition, stderr); _Exit(1); }

static void *work(void *argument) {
    int number = (int)(size_t)argument, lengths[] = {8, 12};
    void *data, *stream, *plan;
    REQUIRE(!hipMalloc(&data, 24 * sizeof(float)) && !hipStreamCreate(&stream));
    for (int round = 0; round < 4; round++) {
        int n = lengths[(number + round) % 2];
        float values[24] = {(float)number};
        REQUIRE(!hipMemcpy(data, values, sizeof values, 1));
        REQUIRE(!hipfftPlan1d(&plan, n, 0x29, 1) && !hipfftSetStream(plan, stream));
        REQUIRE(!hipfftExecC2C(plan, data, data, -1) && !hipStreamSynchronize(stream));
        REQUIRE(!hipMemcpy(values, data, sizeof values, 2) && values[2 * n - 2] == number);
        if (round < 3) {
            REQUIRE(!hipfftDestroy(plan) && hipfftDestroy(plan) == 1);
        }
    }
    REQUIRE(!hipFree(data));
    return NULL;
}

int main(void) {
    pthread_t threads[16];
    for (size_t at = 0; at < 16; at++) {
        REQUIRE(!pthread_create(&threads[at], NULL, work, (void *)at));
    }
    for (size_t at = 0; at < 16; at++) {
        pthread_join(threads[at], NULL);
    }
    puts("done");
}
