//! Internal to fftsmith: the dataflow graph.
