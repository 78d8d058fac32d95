//! The part of LLVM's C interface that is used, as `llvm-c/*.h` declares it from version 15 on.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use libloading::Library;

use super::exit;

/// Any of LLVM's opaque references.
pub type Handle = *mut c_void;

pub const CODEGEN_LEVEL_DEFAULT: c_int = 2;
pub const RELOC_DEFAULT: c_int = 0;
pub const RELOC_PIC: c_int = 2;
pub const CODE_MODEL_JIT_DEFAULT: c_int = 1;
pub const CODE_MODEL_SMALL: c_int = 3;
pub const SEVERITY_ERROR: c_int = 0;
pub const SEVERITY_WARNING: c_int = 1;
pub const OBJECT_FILE: c_int = 1;
pub const RETURN_STATUS_ACTION: c_int = 2;

macro_rules! functions {
    ($($field:ident = $symbol:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// A loaded libLLVM with the host's target initialised.
        pub struct Api {
            library: &'static Library,
            $(pub $field: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            /// # Safety
            /// The library is LLVM.
            unsafe fn bind(library: &'static Library) -> Result<Self, String> {
                // SAFETY: each symbol has the type that LLVM's headers give it.
                unsafe { Ok(Self { library, $($field: symbol(library, stringify!($symbol))?,)* }) }
            }
        }
    };
}

functions! {
    dispose_message = LLVMDisposeMessage(*mut c_char);
    error_message = LLVMGetErrorMessage(Handle) -> *mut c_char;
    dispose_error_message = LLVMDisposeErrorMessage(*mut c_char);
    create_context = LLVMContextCreate() -> Handle;
    dispose_context = LLVMContextDispose(Handle);
    set_diagnostic_handler = LLVMContextSetDiagnosticHandler(Handle, unsafe extern "C" fn(Handle, Handle), Handle);
    severity = LLVMGetDiagInfoSeverity(Handle) -> c_int;
    describe = LLVMGetDiagInfoDescription(Handle) -> *mut c_char;
    copy_buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(*const c_char, usize, *const c_char) -> Handle;
    buffer_start = LLVMGetBufferStart(Handle) -> *const u8;
    buffer_size = LLVMGetBufferSize(Handle) -> usize;
    dispose_buffer = LLVMDisposeMemoryBuffer(Handle);
    parse = LLVMParseIRInContext(Handle, Handle, *mut Handle, *mut *mut c_char) -> c_int;
    verify = LLVMVerifyModule(Handle, c_int, *mut *mut c_char) -> c_int;
    dispose_module = LLVMDisposeModule(Handle);
    set_triple = LLVMSetTarget(Handle, *const c_char);
    set_data_layout = LLVMSetModuleDataLayout(Handle, Handle);
    create_data_layout = LLVMCreateTargetDataLayout(Handle) -> Handle;
    dispose_data_layout = LLVMDisposeTargetData(Handle);
    host_cpu = LLVMGetHostCPUName() -> *mut c_char;
    host_features = LLVMGetHostCPUFeatures() -> *mut c_char;
    find_target = LLVMGetTargetFromTriple(*const c_char, *mut Handle, *mut *mut c_char) -> c_int;
    create_machine =
        LLVMCreateTargetMachine(Handle, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Handle;
    dispose_machine = LLVMDisposeTargetMachine(Handle);
    create_pass_options = LLVMCreatePassBuilderOptions() -> Handle;
    dispose_pass_options = LLVMDisposePassBuilderOptions(Handle);
    run_passes = LLVMRunPasses(Handle, *const c_char, Handle, Handle) -> Handle;
    emit = LLVMTargetMachineEmitToMemoryBuffer(Handle, Handle, c_int, *mut *mut c_char, *mut Handle) -> c_int;
    create_jit = LLVMOrcCreateLLJIT(*mut Handle, Handle) -> Handle;
    jit_triple = LLVMOrcLLJITGetTripleString(Handle) -> *const c_char;
    jit_prefix = LLVMOrcLLJITGetGlobalPrefix(Handle) -> c_char;
    jit_library = LLVMOrcLLJITGetMainJITDylib(Handle) -> Handle;
    library_symbols =
        LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(*mut Handle, *const c_char, c_char, Handle, Handle) -> Handle;
    add_generator = LLVMOrcJITDylibAddGenerator(Handle, Handle);
    create_tracker = LLVMOrcJITDylibCreateResourceTracker(Handle) -> Handle;
    add_object = LLVMOrcLLJITAddObjectFileWithRT(Handle, Handle, Handle) -> Handle;
    look_up = LLVMOrcLLJITLookup(Handle, *mut u64, *const c_char) -> Handle;
    remove_tracked = LLVMOrcResourceTrackerRemove(Handle) -> Handle;
    release_tracker = LLVMOrcReleaseResourceTracker(Handle);
    jit_session = LLVMOrcLLJITGetExecutionSession(Handle) -> Handle;
    symbol_pool = LLVMOrcExecutionSessionGetSymbolStringPool(Handle) -> Handle;
    clear_dead_symbols = LLVMOrcSymbolStringPoolClearDeadEntries(Handle);
}

/// # Safety
/// `T` is the symbol's type, and is not used after the library is unloaded.
unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Result<T, String> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<T>(name) }.map(|symbol| *symbol).map_err(|_| format!("it has no function {name}"))
}

impl Api {
    /// Loads a library for the rest of the process's life, and tells its major version.
    ///
    /// Its symbols stay private to it, so it can live beside a graphics driver's own LLVM.
    ///
    /// # Safety
    /// The file is trusted to run, and to be LLVM if it has LLVM's functions.
    pub unsafe fn load(path: &Path) -> Result<(Self, u32), String> {
        let target = match std::env::consts::ARCH {
            "x86_64" => "X86",
            "aarch64" => "AArch64",
            other => return Err(format!("native code is not made for {other}")),
        };
        let explain = |error: libloading::Error| {
            std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
        };
        // SAFETY: the caller trusts the file, the types are those of LLVM's headers, and the library is leaked.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path).map_err(explain)?));
            let api = Self::bind(library)?;
            exit::guard_library(api.create_context as usize)?;
            let mut version = 15;
            // The first of these came with version 16, and the second with 15.
            if let Ok(get) = symbol::<unsafe extern "C" fn(&mut u32, &mut u32, &mut u32)>(library, "LLVMGetVersion") {
                get(&mut version, &mut 0, &mut 0);
            } else if symbol::<unsafe extern "C" fn()>(library, "LLVMGetAggregateElement").is_err() {
                return Err("it is older than LLVM 15".to_owned());
            }
            api.initialise(target)?;
            Ok((api, version))
        }
    }

    /// Lets the library make code for a target, such as `X86`.
    ///
    /// # Safety
    /// No other thread is initialising one, or looking one up.
    pub unsafe fn initialise(&self, target: &str) -> Result<(), String> {
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
            // SAFETY: LLVM's headers give them all this type.
            unsafe { symbol::<unsafe extern "C" fn()>(self.library, &format!("LLVMInitialize{target}{part}"))?() };
        }
        Ok(())
    }

    /// Consumes the result of a function that returns an `LLVMErrorRef`.
    ///
    /// # Safety
    /// `error` is null or such a reference.
    pub unsafe fn check(&self, error: Handle) -> Result<(), String> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: getting the message consumes the error, and the message is ours to dispose of.
        Err(unsafe { take((self.error_message)(error), self.dispose_error_message) })
    }

    /// Calls a function that returns whether it failed, and may leave a message.
    ///
    /// # Safety
    /// `call` leaves null or a message for `LLVMDisposeMessage`.
    pub unsafe fn attempt(&self, call: impl FnOnce(*mut *mut c_char) -> c_int) -> Result<(), String> {
        let mut message = std::ptr::null_mut();
        let failed = call(&raw mut message) != 0;
        // SAFETY: the caller vouches for the message.
        let message = unsafe { take(message, self.dispose_message) };
        if failed { Err(message) } else { Ok(()) }
    }
}

/// Copies a string of LLVM's and frees it.
///
/// # Safety
/// `text` is null, or a C string that `dispose` frees.
pub unsafe fn take(text: *mut c_char, dispose: unsafe extern "C" fn(*mut c_char)) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for the string, which is copied before it is freed.
    unsafe {
        let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
        dispose(text);
        copy
    }
}
