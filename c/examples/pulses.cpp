// Finds a radar's echoes: two transforms, a product and a search, as one plan on the device's memory.

#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <fftsmith.h>

using Complex = std::complex<float>;

static void check(fftsmith_status status) {
    if (status != FFTSMITH_OK) {
        std::fprintf(stderr, "pulses: %s\n", fftsmith_error_message());
        std::exit(1);
    }
}

static fftsmith_graph *matched_filter() {
    fftsmith_builder *builder;
    check(fftsmith_builder_create("matched_filter", &builder));
    auto apply = [&](const char *operation, std::vector<fftsmith_value> arguments,
                     const char *options = nullptr) {
        fftsmith_value result;
        check(fftsmith_builder_apply(builder, operation, static_cast<int>(arguments.size()),
                                     arguments.data(), options, &result));
        return result;
    };
    fftsmith_value echoes, chirp;
    check(fftsmith_builder_input(builder, "echoes", "complex64", "pulses, n", &echoes));
    check(fftsmith_builder_input(builder, "chirp", "complex64", "n", &chirp));
    auto product = apply("mul", {apply("fft", {echoes}), apply("conj", {apply("fft", {chirp})})});
    auto power = apply("abs2", {apply("ifft", {product})});
    check(fftsmith_builder_output(builder, "delays", apply("argmax", {power}, R"({"axis": -1})")));

    fftsmith_graph *graph;
    check(fftsmith_builder_build(builder, &graph));
    check(fftsmith_builder_destroy(builder));
    return graph;
}

int main() {
    const int pulses = 4, n = 512, width = 64;
    std::vector<Complex> chirp(n), echoes(pulses * n);
    for (int t = 0; t < width; t++) {
        chirp[t] = std::polar(1.0f, 3.1415927f * t * t / width);
        for (int pulse = 0; pulse < pulses; pulse++) {
            echoes[pulse * n + 100 + 7 * pulse + t] = 0.1f * chirp[t];
        }
    }

    fftsmith_device *device;
    fftsmith_graph *graph = matched_filter();
    fftsmith_layouts *layouts;
    fftsmith_plan *plan;
    check(fftsmith_device_open(nullptr, &device));
    check(fftsmith_layouts_create(&layouts));
    check(fftsmith_layouts_extent(layouts, "pulses", pulses));
    check(fftsmith_layouts_extent(layouts, "n", n));
    check(fftsmith_plan_create(device, graph, layouts, &plan));

    // A program that has hipMalloc or cudaMalloc uses those, and passes its own stream.
    auto on_device = [&](const void *data, size_t bytes) {
        void *memory;
        check(fftsmith_allocate(device, bytes, &memory));
        check(fftsmith_upload(device, memory, data, bytes));
        return memory;
    };
    std::vector<int64_t> delays(pulses);
    const void *inputs[] = {on_device(echoes.data(), echoes.size() * sizeof(Complex)),
                            on_device(chirp.data(), chirp.size() * sizeof(Complex))};
    void *outputs[] = {on_device(delays.data(), pulses * sizeof(int64_t))};
    check(fftsmith_plan_enqueue(plan, inputs, outputs, nullptr, nullptr, 0));
    check(fftsmith_download(device, delays.data(), outputs[0], pulses * sizeof(int64_t)));

    std::printf("delays:");
    for (int64_t delay : delays) {
        std::printf(" %d", static_cast<int>(delay));
    }
    std::printf("\n");

    check(fftsmith_plan_destroy(plan));
    check(fftsmith_layouts_destroy(layouts));
    check(fftsmith_graph_destroy(graph));
    check(fftsmith_device_close(device));
}
