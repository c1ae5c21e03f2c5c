//! Names the library as it is installed, and keeps it loaded, since it starts threads.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libfftsmith.so,-z,nodelete");
}
