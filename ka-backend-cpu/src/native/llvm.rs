//! Compiles LLVM IR and links it into the process.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_int};
use std::path::Path;
use std::ptr::null_mut;

use parking_lot::Mutex;

use super::api::{self, Api, Handle};
use super::exit::{Delay, precede_destructors};
use crate::simd::{Level, Simd};

/// In LLVM's warning about a function that needs more stack than its `warn-stack-size`.
pub const LARGE_FRAME: &str = "stack frame size";

const MATH_LIBRARY: Option<&CStr> = cfg_select! {
    all(target_os = "linux", target_env = "gnu") => Some(c"libm.so.6"),
    target_os = "macos" => Some(c"/usr/lib/libSystem.B.dylib"),
    _ => None,
};

/// A loaded LLVM. Each compilation has its own context, so several can run at once.
pub struct Jit {
    pub api: Api,
    pub version: u32,
    jit: Handle,
    /// Held while code is added to the JIT or removed.
    linking: Mutex<()>,
}

// SAFETY: the JIT may be used from any thread, and is changed only under the lock.
unsafe impl Send for Jit {}
// SAFETY: as for `Send`.
unsafe impl Sync for Jit {}

/// What code is made for, in LLVM's terms.
pub struct Processor {
    pub triple: String,
    pub name: String,
    pub features: String,
}

/// Code in the process, which is freed on drop.
pub struct Linked {
    pub address: usize,
    llvm: &'static Jit,
    tracker: Handle,
}

// SAFETY: the tracker is used only on drop, under the lock.
unsafe impl Send for Linked {}
// SAFETY: as for `Send`.
unsafe impl Sync for Linked {}

/// One of LLVM's objects, with the function that frees it.
struct Owned(Handle, unsafe extern "C" fn(Handle));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it is made only from a live handle and the function that frees it.
        unsafe { self.1(self.0) };
    }
}

impl Jit {
    /// # Safety
    /// As for [`Api::load`].
    pub unsafe fn load(path: &Path) -> Result<Self, String> {
        let _delay = Delay::new()?;
        precede_destructors();
        // SAFETY: the caller trusts the file. A null builder asks for the defaults, and a null filter for all symbols.
        unsafe {
            let (api, version) = Api::load(path)?;
            let (mut jit, mut generator) = (null_mut(), null_mut());
            api.check((api.create_jit)(&raw mut jit, null_mut()))?;
            // Without the instructions for them, `fma` and rounding become calls to the C library. A Rust program
            // need not have loaded that part of it.
            if let Some(library) = MATH_LIBRARY.map(CStr::as_ptr) {
                let prefix = (api.jit_prefix)(jit);
                api.check((api.library_symbols)(&raw mut generator, library, prefix, null_mut(), null_mut()))?;
                (api.add_generator)((api.jit_library)(jit), generator);
            }
            Ok(Self { api, version, jit, linking: Mutex::new(()) })
        }
    }

    /// Compiles a module that defines `symbol`, which no other module may. An error is LLVM's log.
    pub fn compile(&'static self, module: &str, symbol: &str, simd: Simd) -> Result<Linked, String> {
        let (api, symbol, _delay) = (&self.api, c_string(symbol)?, Delay::new()?);
        let mut object = self.object(module, &self.host(simd))?;
        if simd.level() == Level::Avx512 && super::ternary_bug::may_be_in(&object) {
            object = self.object(module, &self.host(simd.without_avx512()))?;
        }
        let linking = self.linking.lock();
        // SAFETY: the JIT takes the buffer over, and the tracker is released when `linked` is dropped.
        unsafe {
            let tracker = (api.create_tracker)((api.jit_library)(self.jit));
            let (mut address, object) = (0, (api.copy_buffer)(object.as_ptr().cast(), object.len(), symbol.as_ptr()));
            let added = api.check((api.add_object)(self.jit, tracker, object));
            let found = added.and_then(|()| api.check((api.look_up)(self.jit, &raw mut address, symbol.as_ptr())));
            drop(linking);
            let linked = Linked { address: address as usize, llvm: self, tracker };
            found.map(|()| linked)
        }
    }

    /// The module as an object file.
    pub fn object(&self, text: &str, processor: &Processor) -> Result<Vec<u8>, String> {
        let api = &self.api;
        let (machine, triple) = (self.machine(processor)?, c_string(&processor.triple)?);
        let passes = c_string(&self.passes())?;
        let diagnostics = Diagnostics { api, failure: Cell::new(None) };
        // SAFETY: parsing takes the buffer over. All else is freed in the reverse order of its making.
        unsafe {
            let context = Owned((api.create_context)(), api.dispose_context);
            (api.set_diagnostic_handler)(context.0, Diagnostics::note, (&raw const diagnostics).cast_mut().cast());
            let buffer = (api.copy_buffer)(text.as_ptr().cast(), text.len(), c"kernel".as_ptr());
            let (mut module, mut object) = (null_mut(), null_mut());
            api.attempt(|log| (api.parse)(context.0, buffer, &raw mut module, log))?;
            let module = Owned(module, api.dispose_module);
            let layout = Owned((api.create_data_layout)(machine.0), api.dispose_data_layout);
            (api.set_triple)(module.0, triple.as_ptr());
            (api.set_data_layout)(module.0, layout.0);
            // The passes would crash on what this rejects.
            api.attempt(|log| (api.verify)(module.0, api::RETURN_STATUS_ACTION, log))?;
            let options = Owned((api.create_pass_options)(), api.dispose_pass_options);
            api.check((api.run_passes)(module.0, passes.as_ptr(), machine.0, options.0))?;
            api.attempt(|log| (api.emit)(machine.0, module.0, api::OBJECT_FILE, log, &raw mut object))?;
            let object = Owned(object, api.dispose_buffer);
            diagnostics.failure.take().map_or(Ok(()), Err)?;
            Ok(std::slice::from_raw_parts((api.buffer_start)(object.0), (api.buffer_size)(object.0)).to_vec())
        }
    }

    /// The plan is already vectorised and mostly hoisted, so a few passes do what `O2` would.
    fn passes(&self) -> String {
        // From version 18 on, the plain name also asks for a self-check that can end the process.
        let combine = if self.version >= 18 { "instcombine<no-verify-fixpoint>" } else { "instcombine" };
        // The second `sroa` takes a tiny group's arrays, whose addresses have by then become constants.
        format!(
            "function(sroa,early-cse,simplifycfg,{combine},sroa,\
             loop-mssa(loop-rotate,licm),slp-vectorizer,{combine},simplifycfg)"
        )
    }

    fn host(&self, simd: Simd) -> Processor {
        let api = &self.api;
        // SAFETY: the host's names are messages to dispose of, and the JIT keeps its triple.
        unsafe {
            let (name, features) = match simd.level() {
                Level::Baseline if simd.is_capped() => ("x86-64".to_owned(), String::new()),
                Level::Avx2 if simd.is_capped() => ("x86-64".to_owned(), "+avx2,+fma".to_owned()),
                _ => [api.host_cpu, api.host_features].map(|get| api::take(get(), api.dispose_message)).into(),
            };
            Processor { triple: CStr::from_ptr((api.jit_triple)(self.jit)).to_string_lossy().into(), name, features }
        }
    }

    /// The relocation model and the code model.
    ///
    /// Before version 17, and on Windows, the JIT links by RuntimeDyld. That maps an object's code and its constants
    /// separately, so they can lie further apart than the small model reaches. LLVM's default for a JIT is the large
    /// model wherever the target has one.
    fn code_model(&self) -> (c_int, c_int) {
        if cfg!(windows) || (self.version < 17 && !cfg!(target_os = "macos")) {
            (api::RELOC_DEFAULT, api::CODE_MODEL_JIT_DEFAULT)
        } else {
            (api::RELOC_PIC, api::CODE_MODEL_SMALL)
        }
    }

    fn machine(&self, Processor { triple, name, features }: &Processor) -> Result<Owned, String> {
        let (api, triple, cpu, features) = (&self.api, c_string(triple)?, c_string(name)?, c_string(features)?);
        // SAFETY: the strings outlive the calls that read them.
        unsafe {
            let triple = triple.as_ptr();
            let mut target = null_mut();
            api.attempt(|log| (api.find_target)(triple, &raw mut target, log))?;
            let (level, (reloc, model)) = (api::CODEGEN_LEVEL_DEFAULT, self.code_model());
            let machine = (api.create_machine)(target, triple, cpu.as_ptr(), features.as_ptr(), level, reloc, model);
            if machine.is_null() {
                return Err(format!("it makes no code for the processor {cpu:?}"));
            }
            Ok(Owned(machine, api.dispose_machine))
        }
    }
}

/// What LLVM has reported about one module.
struct Diagnostics<'a> {
    api: &'a Api,
    failure: Cell<Option<String>>,
}

impl Diagnostics<'_> {
    /// # Safety
    /// LLVM calls it with a live diagnostic, and the address of a `Diagnostics` that outlives the context.
    unsafe extern "C" fn note(diagnostic: Handle, this: Handle) {
        // SAFETY: the caller vouches for both, and the description is a message to dispose of.
        unsafe {
            let Self { api, failure } = &*this.cast::<Self>();
            let text = || api::take((api.describe)(diagnostic), api.dispose_message);
            match (api.severity)(diagnostic) {
                api::SEVERITY_ERROR => failure.set(Some(text())),
                api::SEVERITY_WARNING if text().contains(LARGE_FRAME) => failure.set(Some(text())),
                _ => {}
            }
        }
    }
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

impl Drop for Linked {
    fn drop(&mut self) {
        let Ok(_delay) = Delay::new() else { return };
        let (api, _linking) = (&self.llvm.api, self.llvm.linking.lock());
        // SAFETY: the tracker is live, and whoever ran the code borrowed this.
        unsafe {
            // Nothing can be done about code that will not be unmapped.
            let _ = api.check((api.remove_tracked)(self.tracker));
            (api.release_tracker)(self.tracker);
            (api.clear_dead_symbols)((api.symbol_pool)((api.jit_session)(self.llvm.jit)));
        }
    }
}
