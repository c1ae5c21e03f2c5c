//! Internal to fftsmith: from a graph to a schedule of kernels.
