//! Internal to fftsmith: AMD GPU code objects.
