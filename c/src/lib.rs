//! The C interface. `bindings.py` writes the header and the Fortran module from the exported
//! functions and constants of these modules, so their comments speak to users of C.

mod arguments;
mod builders;
mod devices;
mod graphs;
mod handles;
mod layouts;
mod plans;
mod ranks;
mod status;
mod transforms;
