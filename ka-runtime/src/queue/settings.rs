//! The environment variables that help with debugging. A device reads them when it is opened.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::backend::Program;
use crate::{Result, bail, ir};

#[derive(Clone)]
pub(crate) struct Settings {
    /// Whether each launch waits for its end, and returns its fault.
    pub is_synchronous: bool,
    dump: Option<Dump>,
}

/// Where compiled kernels are shown.
#[derive(Clone)]
enum Dump {
    StandardError,
    Folder(PathBuf),
}

/// A variable as on, off or not set, or else its text.
pub fn switch(variable: &str) -> Result<Option<bool>, PathBuf> {
    let text = std::env::var_os(variable).unwrap_or_default();
    match text.to_string_lossy().trim().to_lowercase().as_str() {
        "" => Ok(None),
        "0" | "false" | "no" | "off" => Ok(Some(false)),
        "1" | "true" | "yes" | "on" => Ok(Some(true)),
        _ => Err(text.into()),
    }
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let is_synchronous = match switch("KA_SYNC") {
            Ok(is_on) => is_on == Some(true),
            Err(text) => bail!(InvalidArgument, "KA_SYNC is {text:?}; set it to 1 or 0"),
        };
        let dump = switch("KA_DUMP").map_or_else(
            |folder| Some(Dump::Folder(folder)),
            |is_on| (is_on == Some(true)).then_some(Dump::StandardError),
        );
        Ok(Self { is_synchronous, dump })
    }

    /// Shows a newly compiled variant, if that is wanted.
    pub fn dump(&self, kernel: &ir::Kernel, program: &dyn Program) -> Result<()> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        match &self.dump {
            None => {}
            Some(Dump::StandardError) => eprintln!("{kernel}\n{}", program.code()),
            Some(Dump::Folder(folder)) => {
                let name = format!("{}-{}-{}", kernel.name, std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
                let written = std::fs::create_dir_all(folder)
                    .and_then(|()| std::fs::write(folder.join(format!("{name}.ir")), kernel.to_string()))
                    .and_then(|()| std::fs::write(folder.join(format!("{name}.code")), program.code()));
                if let Err(error) = written {
                    bail!(InvalidArgument, "KA_DUMP names the folder {folder:?}, which cannot be written: {error}");
                }
            }
        }
        Ok(())
    }
}
