//! The macros of `kernel-abstractions`. They know Rust's syntax and nothing of backends.
//!
//! Each function keeps its original and gains a *twin*, which holds the body as a tree beside a copy that never
//! runs. Type inference on the copy tells the runtime what each literal, operator and call in the tree means.

mod body;
mod derive;
mod derives;
mod device;
mod func;
mod hiding;
mod kernel;
mod mirror;
mod original;
mod twin;

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::parse_macro_input;

/// Makes a function a kernel.
///
/// The function's first parameter is its `Item`. It becomes a host function without that parameter, which returns a
/// `Call` for `launch` or `compile`. The same name, as a type, identifies the kernel in `Kernel<name, N>`.
///
/// Options:
/// - `group = 64` or `group = [8, 8]` fixes the group shape.
/// - `partial_groups` or `whole_groups` says what happens where a group reaches past the space: the items outside do
///   not exist, or they run as spare items. A kernel with shared memory needs one of them to be launched so.
/// - `float = "fused"` allows fused multiply-add. `"fast"` is the same. The default is `"strict"`.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    match syn::parse(item.clone()) {
        Ok(function) => kernel::expand(options.into(), function).into(),
        Err(_) => misplaced(item.into(), "`#[kernel]` goes on a free function with a body").into(),
    }
}

/// Makes a function, an `impl` or a trait usable in kernels. It stays an ordinary item on the host.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    device::expand(options.into(), parse_macro_input!(item)).into()
}

/// Makes a struct or an enum usable in kernels: as a local, an argument and, if it holds no arrays, an element.
#[proc_macro_derive(DeviceType)]
pub fn derive_device_type(item: TokenStream) -> TokenStream {
    derive::expand(&parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a closure or a `#[device]` function into an argument for a kernel that takes an `impl Fn`.
///
/// What a closure captures is passed with each launch, so new values compile nothing.
#[proc_macro]
pub fn func(function: TokenStream) -> TokenStream {
    func::expand(parse_macro_input!(function)).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn is_hidden(question: TokenStream) -> TokenStream {
    parse_macro_input!(question as hiding::Question).answer().into()
}

/// Gives back the path of a function, as a type. If it has no twin, rustc's error quotes this macro's name.
#[doc(hidden)]
#[proc_macro]
pub fn a_function_that_a_kernel_calls_must_be_marked_as_device(path: TokenStream) -> TokenStream {
    let mut tokens: Vec<_> = path.into_iter().collect();
    tokens.last_mut().into_iter().for_each(|name| name.set_span(proc_macro::Span::call_site()));
    tokens.into_iter().collect()
}

/// An error at an attribute, and the item as it was, so that its uses get no further ones.
fn misplaced(item: proc_macro2::TokenStream, message: &str) -> proc_macro2::TokenStream {
    item.into_iter().chain(syn::Error::new(proc_macro2::Span::call_site(), message).into_compile_error()).collect()
}

/// The errors of one expansion, so that the user sees them all at once.
#[derive(Default)]
struct Errors(Vec<syn::Error>);

impl Errors {
    fn add(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut proc_macro2::TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}
