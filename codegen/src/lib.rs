//! Internal to fftsmith: from a schedule to kernel IR.
