//! Programs that must not compile, and what their authors are told.
//!
//! `TRYBUILD=overwrite cargo test -p ui-tests` writes the `.stderr` files anew. Each file holds many cases, since it
//! costs a run of rustc. No case makes rustc quote the standard library, whose source may not be installed.

#[test]
fn errors_read_as_recorded() {
    trybuild::TestCases::new().compile_fail("*/*.rs");
}
