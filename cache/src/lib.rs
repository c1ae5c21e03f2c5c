//! Internal to fftsmith: bytes by key, in memory and on disk.
