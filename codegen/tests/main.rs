//! The optimizer and the code generator together, on the kernel IR's interpreter.

mod bounds;
mod choices;
mod corners;
mod fusion;
mod generator;
mod gradients;
mod graphs;
mod harness;
mod identities;
mod large_graphs;
mod layouts;
mod manual;
mod relays;
mod size;
mod sweep;
mod targets;
mod transactions;
mod transforms;
mod workspace;
