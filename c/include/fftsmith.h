// The interface of fftsmith, which docs/c.md describes. c/bindings.py writes this file.

#ifndef FFTSMITH_H
#define FFTSMITH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// FFTSMITH_OK, or the kind of failure.
typedef int fftsmith_status;

// An input, a number or a result in one builder.
typedef int64_t fftsmith_value;

// An application's own transport. For each i below `count`, it sends the sizes[i] bytes of the host
// at addresses[i] to the rank peers[i] if sends[i] is 1, and otherwise receives them. It starts all
// before it waits for any, keeps their order for each peer, and returns 0 when all have ended.
typedef int (*fftsmith_exchange)(void *context, int count, const int *peers, const int *sends,
    void *const *addresses, const size_t *sizes);

// A GPU or the CPU, with the settings for the plans that are made on it.
typedef struct fftsmith_device fftsmith_device;

// A pipeline of transforms and other operations.
typedef struct fftsmith_graph fftsmith_graph;

// A graph that is being written.
typedef struct fftsmith_builder fftsmith_builder;

// The values of a graph's named extents, and where the elements of its arrays lie.
typedef struct fftsmith_layouts fftsmith_layouts;

// A graph that is compiled and loaded for one device, and one set of extents and strides.
typedef struct fftsmith_plan fftsmith_plan;

// One rank's part of a graph that all ranks compute together.
typedef struct fftsmith_mpi_plan fftsmith_mpi_plan;

// -------------------------------------------------------------------------------------------------
// Errors. Every function that does not give text returns a status, and leaves a message if it
// fails.

// The call did what was asked.
#define FFTSMITH_OK 0

// A handle is null, has been destroyed, or is of another kind.
#define FFTSMITH_BAD_HANDLE 1

// An argument, a graph, a layout or a file is not valid.
#define FFTSMITH_BAD_INPUT 2

// The device or its library is missing, or cannot be used.
#define FFTSMITH_UNAVAILABLE 3

// The device or the host is out of memory. Everything stays usable.
#define FFTSMITH_OUT_OF_MEMORY 4

// The device, the compiler or the system failed.
#define FFTSMITH_FAILED 5

// An array or a workspace does not start at a multiple of what it must.
#define FFTSMITH_MISALIGNED 6

// fftsmith has a bug.
#define FFTSMITH_INTERNAL_ERROR 7

// Why this thread's latest failed call failed. The text lasts until its next failure.
const char *fftsmith_error_message(void);

// Fails as the functions here do, unless an array is long enough. It is for languages whose arrays
// know their lengths, such as Fortran.
fftsmith_status fftsmith_check_length(const char *name, int length, int needed);

// The library's version, such as "0.1.0".
const char *fftsmith_version(void);

// -------------------------------------------------------------------------------------------------
// Devices and their memory. A stream is a hipStream_t or a cudaStream_t, and null is the default
// one. The CPU ignores it.

// Opens "cpu", "hip:N" or "cuda:N". For N, "current" is the GPU that this thread has selected with
// hipSetDevice or cudaSetDevice. With a null or empty name it opens the device that FFTSMITH_DEVICE
// names, or else the best one.
fftsmith_status fftsmith_device_open(const char *name, fftsmith_device **device);

// Frees the handle, and what is left of the memory that was allocated with it. Its plans go on
// working.
fftsmith_status fftsmith_device_close(fftsmith_device *device);

// Gives "cpu", "hip:N" or "cuda:N". The text lasts as long as the handle.
fftsmith_status fftsmith_device_name(fftsmith_device *device, const char **name);

// Gives what its kernels are compiled for, such as "gfx942:sramecc+:xnack-", "sm_90" or "cpu".
fftsmith_status fftsmith_device_target(fftsmith_device *device, const char **target);

// Gives 1 if this thread's own calls of HIP or CUDA would go to the device, and otherwise 0.
fftsmith_status fftsmith_device_is_current(fftsmith_device *device, int *answer);

// Has later plans keep their compiled kernels in a directory, or with a null or empty path only in
// memory. The default is FFTSMITH_CACHE_DIR, or else a private directory under the temporary one.
fftsmith_status fftsmith_device_set_cache_dir(fftsmith_device *device, const char *path);

// Sets the most threads that later plans on the CPU run on. With 0 that is RAYON_NUM_THREADS, or
// else one for each core.
fftsmith_status fftsmith_device_set_threads(fftsmith_device *device, int threads);

// Has later plans search a pack of compiled kernels, as `fftsmith pack` writes it. Packs that are
// added replace FFTSMITH_PACKS. A pack holds code, so trust it as you would a shared library.
fftsmith_status fftsmith_device_add_pack_file(fftsmith_device *device, const char *path);

// The same for a pack in memory, which is copied.
fftsmith_status fftsmith_device_add_pack(fftsmith_device *device, const void *pack,
    size_t size);

// Allocates memory on the device, for programs that do not call HIP or CUDA themselves.
fftsmith_status fftsmith_allocate(fftsmith_device *device, size_t size, void **memory);

// Frees what fftsmith_allocate gave for this handle, once the device's work has ended.
fftsmith_status fftsmith_free(fftsmith_device *device, void *memory);

// Copies from the host to the device, after the work on the default stream, and waits.
fftsmith_status fftsmith_upload(fftsmith_device *device, void *to, const void *from,
    size_t size);

// Copies from the device to the host, after the work on the default stream, and waits.
fftsmith_status fftsmith_download(fftsmith_device *device, void *to, const void *from,
    size_t size);

// Waits for all work on a stream.
fftsmith_status fftsmith_synchronize(fftsmith_device *device, void *stream);

// -------------------------------------------------------------------------------------------------
// Plain transforms, without a graph. As in FFTW, none is scaled unless it is given a factor.

// A kind: complex to complex, with the negative exponent.
#define FFTSMITH_FORWARD 0

// A kind: complex to complex, with the positive exponent.
#define FFTSMITH_BACKWARD 1

// A kind: real to complex. The last axis of n points has n / 2 + 1 results.
#define FFTSMITH_REAL_FORWARD 2

// A kind: from such a half spectrum to real values.
#define FFTSMITH_REAL_BACKWARD 3

// A kind: the cosine transform of type 1, FFTW's REDFT00. Add 1, 2 or 3 for the types 2 to 4.
#define FFTSMITH_DCT 4

// A kind: the sine transform of type 1, FFTW's RODFT00. Add 1, 2 or 3 for the types 2 to 4.
#define FFTSMITH_DST 8

// A precision: float.
#define FFTSMITH_SINGLE 0

// A precision: double.
#define FFTSMITH_DOUBLE 1

// A precision: IEEE half, computed in single.
#define FFTSMITH_HALF 2

// A precision: bfloat16, computed in single.
#define FFTSMITH_BFLOAT16 3

// A flag: the output has the input's address. Without strides, real rows are then padded to 2 * (n
// / 2 + 1) values.
#define FFTSMITH_IN_PLACE 1

// A flag: the complex input is two arrays, of its real and of its imaginary parts.
#define FFTSMITH_PLANAR_INPUT 2

// A flag: so is the complex output.
#define FFTSMITH_PLANAR_OUTPUT 4

// A flag for programs that plan thousands of lengths. A 1D transform of at most 2^20 points in all,
// whose length is over 64 and has a prime factor over 5, then runs on kernels that many lengths
// share. It plans in about a millisecond, and does several times the arithmetic.
#define FFTSMITH_SHARE_KERNELS 8

// Plans `batch` transforms of `rank` axes, 1 to 6, whose results are multiplied by `scale`.
//
// The lengths go from the slowest axis to the fastest. Each array of strides has rank + 1 entries,
// in elements, the first of which leads from one transform to the next. Null means dense. With a
// batch of 0, a call does nothing.
fftsmith_status fftsmith_plan_transform(fftsmith_device *device, int kind, int precision,
    int rank, const int64_t *lengths, int64_t batch, const int64_t *input_strides,
    const int64_t *output_strides, double scale, int flags, fftsmith_plan **plan);

// -------------------------------------------------------------------------------------------------
// Graphs, which say what to compute. They belong to no device.

// Reads a graph from the text of a plan file.
fftsmith_status fftsmith_graph_from_json(const char *json, fftsmith_graph **graph);

// Reads a graph from a plan file.
fftsmith_status fftsmith_graph_from_file(const char *path, fftsmith_graph **graph);

// Gives the text of its plan file, for `fftsmith explain` or `fftsmith pack`. The text lasts as
// long as the handle.
fftsmith_status fftsmith_graph_to_json(fftsmith_graph *graph, const char **json);

// Gives its canonical hash. The text lasts as long as the handle.
fftsmith_status fftsmith_graph_hash(fftsmith_graph *graph, const char **hash);

// Frees a graph. Its plans go on working.
fftsmith_status fftsmith_graph_destroy(fftsmith_graph *graph);

// -------------------------------------------------------------------------------------------------
// Building a graph by calls. Types, operations and options have their names in plan files. All of
// those, and shapes, are checked by fftsmith_builder_build, whose messages call a value by its
// operation and its place in the order of the calls, as in `mul #3`.

// Starts a graph. Its name shows in profilers and messages.
fftsmith_status fftsmith_builder_create(const char *name, fftsmith_builder **builder);

// Adds an input of a type such as "float32" or "complex128". Its shape lists numbers, names and
// formulas, slowest axis first, as in "batch, n/2+1, 64". A null or empty one is a scalar's.
fftsmith_status fftsmith_builder_input(fftsmith_builder *builder, const char *name,
    const char *dtype, const char *shape, fftsmith_value *value);

// Adds a finite number, which takes the type of the values beside it. It is real if `im` is 0.
fftsmith_status fftsmith_builder_number(fftsmith_builder *builder, double re, double im,
    fftsmith_value *value);

// Applies an operation, such as "rfft" or "mul", to `count` values. The options are a JSON object,
// such as {"axes": [0, 1], "norm": "ortho"}, and may be null or empty.
fftsmith_status fftsmith_builder_apply(fftsmith_builder *builder, const char *operation,
    int count, const fftsmith_value *arguments, const char *options, fftsmith_value *value);

// Makes a value the next output.
fftsmith_status fftsmith_builder_output(fftsmith_builder *builder, const char *name,
    fftsmith_value value);

// Has an output stored in the place of an input, which thereby is state that each call updates.
fftsmith_status fftsmith_builder_update(fftsmith_builder *builder, const char *input,
    const char *output);

// Checks what has been written, and gives its graph. The builder can go on.
fftsmith_status fftsmith_builder_build(fftsmith_builder *builder, fftsmith_graph **graph);

// Frees a builder. Its graphs stay.
fftsmith_status fftsmith_builder_destroy(fftsmith_builder *builder);

// -------------------------------------------------------------------------------------------------
// The extents and strides for a plan of a graph. Arrays without strides are row-major and dense.

// Starts with no extents, and with separate, dense arrays.
fftsmith_status fftsmith_layouts_create(fftsmith_layouts **layouts);

// Gives a named extent its value. One that the shape of an input gives can be left out.
fftsmith_status fftsmith_layouts_extent(fftsmith_layouts *layouts, const char *name,
    int64_t value);

// Gives an input's shape and strides, slowest axis first. Strides count elements, and may be
// negative or 0.
fftsmith_status fftsmith_layouts_input(fftsmith_layouts *layouts, const char *name, int rank,
    const int64_t *shape, const int64_t *strides);

// The same for an output, no two of whose elements may have one address.
fftsmith_status fftsmith_layouts_output(fftsmith_layouts *layouts, const char *name, int rank,
    const int64_t *shape, const int64_t *strides);

// Puts the only output at the address of the first input. Without strides, rows are then padded to
// hold both: for a real transform of n points, to 2 * (n / 2 + 1) reals.
fftsmith_status fftsmith_layouts_in_place(fftsmith_layouts *layouts);

// For a plan over ranks, gives this rank's box of an input: for each of its `rank` axes the first
// position, from 0, and the one after the last. Every rank must then give its own.
fftsmith_status fftsmith_layouts_input_box(fftsmith_layouts *layouts, const char *name,
    int rank, const int64_t *start, const int64_t *stop);

// The same for an output.
fftsmith_status fftsmith_layouts_output_box(fftsmith_layouts *layouts, const char *name,
    int rank, const int64_t *start, const int64_t *stop);

// Frees the layouts. Their plans go on working.
fftsmith_status fftsmith_layouts_destroy(fftsmith_layouts *layouts);

// -------------------------------------------------------------------------------------------------
// Plans. A call takes one pointer for each input and each output, in the graph's order, to the
// element whose indices are all 0. A scalar is in the host's memory, and is read during the call.
// An input that is updated, or replaced in place, has the same pointer as its output. Outputs
// overlap nothing else. Any number of threads may use a plan at once.

// Compiles and loads a graph. The layouts may be null if it has no named extents.
fftsmith_status fftsmith_plan_create(fftsmith_device *device, fftsmith_graph *graph,
    fftsmith_layouts *layouts, fftsmith_plan **plan);

// Gives the numbers of its inputs and of its outputs.
fftsmith_status fftsmith_plan_counts(fftsmith_plan *plan, int *inputs, int *outputs);

// Gives the bytes of workspace that a call needs, which are often 0.
fftsmith_status fftsmith_plan_workspace_size(fftsmith_plan *plan, size_t *size);

// Queues a call on a stream, on arrays that the device can reach. On the CPU it runs at once.
//
// The workspace starts at a multiple of 16 bytes. If it is null, the plan allocates one at the
// first call, and the calls that share it run one after the other. The first call with arrays that
// do not start at multiples of 16 bytes compiles kernels for them. Otherwise a call never compiles,
// allocates or waits, and it can be captured in a graph, which the plan must outlive.
fftsmith_status fftsmith_plan_enqueue(fftsmith_plan *plan, const void *const *inputs,
    void *const *outputs, void *stream, void *workspace, size_t workspace_size);

// Makes a call after the work on the default stream, and waits for it. Each array may be the
// device's or the host's, which is copied. An index that is out of range is an error.
fftsmith_status fftsmith_plan_run(fftsmith_plan *plan, const void *const *inputs,
    void *const *outputs);

// Saves the plan's kernels as a pack, for fftsmith_device_add_pack. It gives the size, and unless
// `pack` is null writes that many bytes, for which `capacity` must be enough.
fftsmith_status fftsmith_plan_to_pack(fftsmith_plan *plan, void *pack, size_t capacity,
    size_t *size);

// Frees a plan, once its queued work has ended.
fftsmith_status fftsmith_plan_destroy(fftsmith_plan *plan);

// -------------------------------------------------------------------------------------------------
// Plans over the ranks of an MPI program. All ranks make, run and destroy them in the same order.
// If planning fails on one, it fails on all. Each array is this rank's box, row-major and dense.

// Splits a graph over a communicator, and compiles and allocates this rank's part. The communicator
// is the result of MPI_Comm_c2f, or Fortran's own integer. The layouts may be null, or give extents
// of the whole arrays and this rank's boxes.
fftsmith_status fftsmith_mpi_plan_create(fftsmith_device *device, fftsmith_graph *graph,
    fftsmith_layouts *layouts, int communicator, fftsmith_mpi_plan **plan);

// The same over the application's own exchange, which is called with `context`.
fftsmith_status fftsmith_mpi_plan_create_with(fftsmith_device *device, fftsmith_graph *graph,
    fftsmith_layouts *layouts, int rank, int ranks, fftsmith_exchange exchange, void *context,
    fftsmith_mpi_plan **plan);

// Gives this rank's box of the input at an index, from 0: for each axis its first position, and the
// one after its last.
fftsmith_status fftsmith_mpi_plan_input_box(fftsmith_mpi_plan *plan, int index, int64_t *start,
    int64_t *stop);

// The same for an output.
fftsmith_status fftsmith_mpi_plan_output_box(fftsmith_mpi_plan *plan, int index, int64_t *start,
    int64_t *stop);

// Gives the numbers of its inputs and of its outputs.
fftsmith_status fftsmith_mpi_plan_counts(fftsmith_mpi_plan *plan, int *inputs, int *outputs);

// Gives the rounds of communication in a call.
fftsmith_status fftsmith_mpi_plan_exchanges(fftsmith_mpi_plan *plan, int *count);

// Gives the bytes that this rank sends in a call.
fftsmith_status fftsmith_mpi_plan_bytes_sent(fftsmith_mpi_plan *plan, size_t *size);

// Makes a call after the work on the default stream, and waits for it. Each array may be the
// device's or the host's. An input that an output overlaps is copied first.
fftsmith_status fftsmith_mpi_plan_run(fftsmith_mpi_plan *plan, const void *const *inputs,
    void *const *outputs);

// Frees a plan, before MPI_Finalize or after it.
fftsmith_status fftsmith_mpi_plan_destroy(fftsmith_mpi_plan *plan);

#ifdef __cplusplus
}
#endif

#endif
