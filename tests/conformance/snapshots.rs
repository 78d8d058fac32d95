//! What one stencil becomes on wgpu. It needs no adapter. `KA_UPDATE_SNAPSHOTS=1` rewrites the files.

use ka::backend::{Backend, Description, DeviceKind, Grid, KernelInfo, Limits, Memory, Program, RawFault};
use ka::prelude::*;
use ka::{Error, ErrorKind, Result};
use ka_runtime::ir;

#[kernel]
fn diffuse(item: Item<2>, next: &mut View<f32, 2>, now: &View<f32, 2>, rate: f32) {
    let at @ [j, i] = item.global();
    next[at] = now[at] + rate * (now[[j, i - 1]] + now[[j, i + 1]] + now[[j - 1, i]] + now[[j + 1, i]] - 4.0 * now[at]);
}

/// A device with fixed limits like a small adapter's, which writes WGSL and runs nothing.
struct Translator(Description);

impl Translator {
    fn new() -> Self {
        let limits = Limits {
            max_group_size: 256,
            max_group_shape: [256, 256, 64],
            max_groups: [65_535; 3],
            max_shared_bytes: 16 << 10,
            subgroup_size: None,
            compute_units: None,
            resident_items: None,
            filling_threads: Some(64),
            joins_accesses: false,
            f64: true,
            queued: true,
            compiles_group_shape: true,
            runs_rows: false,
        };
        Self(Description { name: "wgsl".to_owned(), summary: String::new().into(), kind: DeviceKind::Software, limits })
    }
}

fn runs_nothing<T>() -> Result<T> {
    Err(Error::new(ErrorKind::Unsupported, "this device only compiles"))
}

// SAFETY: it gives no address, and refuses every read, write and start.
unsafe impl Backend for Translator {
    fn description(&self) -> &Description {
        &self.0
    }

    fn allocate(&self, _: usize) -> Result<Box<Memory>> {
        Ok(Box::new(()))
    }

    unsafe fn write(&self, _: &Memory, _: usize, _: &[u8]) -> Result<()> {
        runs_nothing()
    }

    unsafe fn read(&self, _: &Memory, _: usize, _: &mut [u8]) -> Result<()> {
        runs_nothing()
    }

    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>> {
        Ok(Box::new(Wgsl(ka_backend_wgpu::wgsl(kernel)?)))
    }

    unsafe fn start(&self, _: &dyn Program, _: &Grid, _: &[u64], _: &[&Memory]) -> Result<Option<RawFault>> {
        runs_nothing()
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

struct Wgsl(String);

impl Program for Wgsl {
    fn info(&self) -> KernelInfo {
        KernelInfo { registers: None, shared_bytes: None, spilled_bytes: None, max_group_size: 256 }
    }

    fn code(&self) -> String {
        self.0.clone()
    }

    fn resident_groups(&self, _: usize, _: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    fn suggested_groups(&self) -> Result<(usize, usize)> {
        runs_nothing()
    }
}

fn compare(name: &str, text: &str, expected: &str) {
    if std::env::var_os("KA_UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(format!("tests/conformance/snapshots/{name}"), text).unwrap();
    } else {
        assert!(text == expected, "{name} is now:\n{text}");
    }
}

#[test]
fn a_stencil_with_a_halo_has_no_checks_and_no_wide_integers() -> Result<()> {
    let device = Device::from_backend(Translator::new())?;
    let with_halo = || device.uninit([6, 6]).map(|array| array.with_origin([-1, -1]));
    let (mut next, now) = (with_halo()?, with_halo()?);
    let kernel = device.compile([4, 4].group([4, 4]), diffuse(&mut next, &now, 0.1))?;
    compare("diffuse.ir", &kernel.ir(), include_str!("snapshots/diffuse.ir"));
    compare("diffuse.wgsl", &kernel.code(), include_str!("snapshots/diffuse.wgsl"));
    Ok(())
}
