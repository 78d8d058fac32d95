//! The macros of `kernel-abstractions`. They know Rust's syntax and nothing of backends.
//!
//! Each function keeps its original and gains a *twin*, which holds the body as a tree beside a copy that never
//! runs. Type inference on the copy tells the runtime what each literal, operator and call in the tree means.

mod body;
mod derive;
mod device;
mod func;
mod kernel;
mod mirror;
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
/// - `float = "fused"` allows fused multiply-add. `"fast"` allows all that `"fused"` does. The default is `"strict"`.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(options.into(), parse_macro_input!(item)).into()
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
