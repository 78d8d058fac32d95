//! Finds out whether a type derives `Clone`, which kernels take for a copy.
//!
//! No trait tells, and rustc hands a derive only the `#[derive]` lists after its own. So the others are read from the
//! source file. In doubt the answer is no, and a kernel that clones the type is refused.

use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Attribute, DeriveInput, Path, Token};

pub fn derives_clone(input: &DeriveInput) -> bool {
    let has_clone = |attribute: &Attribute| {
        let list = attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated);
        attribute.path().is_ident("derive")
            && list.is_ok_and(|list| list.iter().any(|path| crate::body::last_name(path) == "Clone"))
    };
    input.attrs.iter().chain(&attributes_up_to_own().unwrap_or_default()).any(has_clone)
}

/// The attribute that holds this derive, and those on the lines just above it.
fn attributes_up_to_own() -> Option<Vec<Attribute>> {
    let own = proc_macro::Span::call_site();
    let source = std::fs::read_to_string(own.local_file()?).ok()?;
    let line_start: usize = source.split_inclusive('\n').take(own.line() - 1).map(str::len).sum();
    let at = line_start + source[line_start..].char_indices().nth(own.column() - 1)?.0;
    let (start, end) = (source[..at].rfind("#[")?, at + source[at..].find(']')?);
    let mut attributes = Attribute::parse_outer.parse_str(&source[start..=end]).ok()?;
    let above = source[..start].lines().rev().map_while(|line| Attribute::parse_outer.parse_str(line).ok());
    attributes.extend(above.flatten());
    Some(attributes)
}
