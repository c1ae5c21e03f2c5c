//! No page of the manual escapes the doctests.

use std::fs;
use std::path::Path;

#[test]
fn every_page_with_rust_code_is_a_doctest() {
    let Ok(pages) = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")) else {
        return eprintln!("skipped: the source tree is not on this machine");
    };
    let root = include_str!("../../src/lib.rs");
    for page in pages.map(Result::unwrap) {
        let name = page.file_name().into_string().unwrap();
        if name.ends_with(".md") && fs::read_to_string(page.path()).unwrap().contains("```rust") {
            assert!(root.contains(&format!("../docs/{name}")), "add {name} to `mod manual`");
        }
    }
}
