//! Choosing a device.

use std::cell::LazyCell;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use ka_runtime::backend::{Backend, DeviceKind, Offer};
use ka_runtime::{Error, ErrorKind, Queue, Result, bail};

/// The environment variable that names the device for [`Device::auto`].
const VARIABLE: &str = "KA_DEVICE";
const NAMES: &str = "cpu, cpu:closures, cpu:native, check, check:nan, cuda, cuda:N, wgpu and wgpu:N";

/// The backends whose devices have numbers, best first, each with what those offer.
const NUMBERED: &[(&str, Offers)] = &[
    #[cfg(feature = "cuda-any-version")]
    ("cuda", ka_backend_cuda::CudaBackend::offers),
    #[cfg(feature = "wgpu")]
    ("wgpu", || ka_backend_wgpu::WgpuBackend::offers().into_iter().map(Ok).collect()),
];
type Offers = fn() -> Vec<Result<Offer>>;

/// The kinds of device, best first.
const KINDS: [DeviceKind; 4] =
    [DeviceKind::DiscreteGpu, DeviceKind::IntegratedGpu, DeviceKind::Cpu, DeviceKind::Software];

/// Something that runs kernels. It derefs to its [`Queue`], which makes arrays and launches kernels.
///
/// It is cheap to clone, and its clones share its queue and its arrays. Opening the same hardware again gives
/// another device.
#[derive(Clone)]
pub struct Device {
    queue: Queue,
    /// Why [`auto`](Self::auto) could not take a better device that the machine has.
    passed_over: Arc<[Error]>,
}

/// What a program needs of a device, for [`Device::auto_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    f64: bool,
}

impl Needs {
    /// Kernels compute in `f64`.
    pub const F64: Self = Self { f64: true };

    /// The names of those of a backend's devices that are of one kind and meet these needs.
    fn candidates(self, backend: &str, offers: &[Result<Offer>], kind: DeviceKind) -> Vec<String> {
        let suits = |offer: &Offer| offer.kind == kind && (offer.f64 || !self.f64);
        let ordinals = (0..offers.len()).filter(|ordinal| offers[*ordinal].as_ref().is_ok_and(suits));
        ordinals.map(|ordinal| format!("{backend}:{ordinal}")).collect()
    }
}

impl Device {
    /// The device that `KA_DEVICE` names, or else the best one here: a GPU if there is one, else the CPU.
    ///
    /// If a GPU or its driver is there and fails, printing the device says why, and so does a `tracing` warning.
    pub fn auto() -> Result<Self> {
        Self::auto_with(Needs::default())
    }

    /// As [`auto`](Self::auto), among the devices that meet some needs. A named one that does not is an error.
    pub fn auto_with(needs: Needs) -> Result<Self> {
        Self::choose(needs, None)
    }

    /// With a `turn`, successive turns get successive devices of the chosen backend and kind. No other is opened, even
    /// if that one fails: a GPU in exclusive mode would be lost to the process whose turn it is.
    pub(crate) fn choose(needs: Needs, turn: Option<usize>) -> Result<Self> {
        let name = std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().trim().to_lowercase();
        if name.is_empty() {
            return Self::best(needs, turn);
        }
        let own = turn.and_then(|turn| {
            let (backend, offers) = NUMBERED.iter().find(|(backend, _)| *backend == name)?;
            let offers = offers();
            let names = needs.candidates(backend, &offers, offers.iter().flatten().next()?.kind);
            names.into_iter().cycle().nth(turn)
        });
        let device = Self::named(&own.unwrap_or(name))
            .map_err(|error| Error::new(error.kind(), format!("{VARIABLE}: {error}")))?;
        if !device.supports(needs) {
            bail!(Unsupported, "{VARIABLE} names {device}, which has no f64");
        }
        Ok(device)
    }

    fn best(needs: Needs, turn: Option<usize>) -> Result<Self> {
        let mut failures = Vec::new();
        // A backend is not touched until those before it have had nothing of the best kind.
        let backends = Vec::from_iter(NUMBERED.iter().map(|(backend, offers)| (*backend, LazyCell::new(offers))));
        for kind in KINDS {
            if kind == DeviceKind::Cpu && cfg!(feature = "cpu") {
                return Ok(Self::cpu()?.in_place_of(failures));
            }
            for (backend, offers) in &backends {
                if kind == KINDS[0] {
                    failures.extend(offers.iter().filter_map(|offer| offer.clone().err()));
                }
                let names = needs.candidates(backend, offers, kind);
                if let Some(own) = turn.and_then(|turn| names.iter().cycle().nth(turn)) {
                    return Ok(Self::named(own)?.in_place_of(failures));
                }
                for name in names {
                    match Self::named(&name) {
                        Ok(device) => return Ok(device.in_place_of(failures)),
                        // A mistake in a setting is no reason to take another device.
                        Err(error) if error.kind() == ErrorKind::InvalidArgument => return Err(error),
                        Err(error) => failures.push(error),
                    }
                }
            }
        }
        let reasons = String::from_iter(failures.iter().map(|failure| format!("{failure}; ")));
        bail!(NoDevice, "no device is fit; {reasons}switch on the feature `cpu` of kernel-abstractions")
    }

    fn of(queue: Queue) -> Self {
        Self { queue, passed_over: Arc::default() }
    }

    /// Notes the failures of the devices that would have come first.
    fn in_place_of(self, failures: Vec<Error>) -> Self {
        for failure in &failures {
            tracing::warn!(target: "ka", device = self.description().name, "passed over a device: {failure}");
        }
        Self { passed_over: failures.into(), ..self }
    }

    /// The device with this name: `cpu`, `cpu:closures`, `cpu:native`, `check`, `check:nan`, `cuda`, `cuda:1`, `wgpu`, `wgpu:1`, ...
    ///
    /// Case and surrounding spaces do not matter. A device that is missing is an error.
    pub fn named(name: &str) -> Result<Self> {
        let name = name.trim().to_lowercase();
        let (backend, detail) =
            name.split_once(':').map_or((&*name, None), |(backend, detail)| (backend.trim(), Some(detail.trim())));
        match (backend, detail, detail.map_or(Ok(0), str::parse::<usize>)) {
            #[cfg(feature = "cpu")]
            ("cpu", None | Some("closures" | "native"), _) => {
                use ka_backend_cpu::{CpuBackend, Executor};
                let only = |name| if name == "native" { Executor::Native } else { Executor::Closures };
                Self::from_backend(CpuBackend::new(detail.map_or(Executor::Both, only))?)
            }
            #[cfg(feature = "cpu")]
            ("check", None | Some("nan"), _) => {
                let backend = ka_backend_cpu::CpuBackend::new(ka_backend_cpu::Executor::Both)?;
                Queue::checking(backend, ka_runtime::Checking { nan: detail.is_some() }).map(Self::of)
            }
            #[cfg(feature = "cuda-any-version")]
            ("cuda", _, Ok(ordinal)) => Self::from_backend(ka_backend_cuda::CudaBackend::new(ordinal)?),
            #[cfg(feature = "wgpu")]
            ("wgpu", _, Ok(ordinal)) => Self::from_backend(ka_backend_wgpu::WgpuBackend::new(ordinal)?),
            _ if let Some(feature) = missing_feature(backend) => {
                bail!(
                    NoDevice,
                    "this program was built without {backend}; switch on the feature `{feature}` of kernel-abstractions"
                )
            }
            _ => bail!(NoDevice, "no device is named {name:?}; the names are {NAMES}"),
        }
    }

    /// The host's processor.
    pub fn cpu() -> Result<Self> {
        Self::named("cpu")
    }

    /// The NVIDIA GPU with this number.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::named(&format!("cuda:{ordinal}"))
    }

    /// The best adapter of Vulkan, Metal or Direct3D 12.
    pub fn wgpu() -> Result<Self> {
        Self::named("wgpu")
    }

    /// The device that a backend drives.
    pub fn from_backend(backend: impl Backend) -> Result<Self> {
        let limits = &backend.description().limits;
        if limits.max_group_size == 0 || limits.max_group_shape.contains(&0) || limits.max_groups.contains(&0) {
            bail!(InvalidArgument, "the limits of {} leave no room for an item", backend.description().name);
        }
        Queue::new(backend).map(Self::of)
    }

    /// Whether it meets some needs.
    pub fn supports(&self, needs: Needs) -> bool {
        !needs.f64 || self.description().limits.f64
    }

    /// Every device that can be opened here.
    pub fn all() -> Vec<Self> {
        let names = NUMBERED
            .iter()
            .flat_map(|(backend, offers)| (0..offers().len()).map(move |ordinal| format!("{backend}:{ordinal}")));
        names.chain(["cpu".to_owned()]).flat_map(|name| Self::named(&name)).collect()
    }
}

/// The cargo feature that a backend needs, if it is off.
fn missing_feature(backend: &str) -> Option<&str> {
    let feature = if backend == "check" { "cpu" } else { backend };
    let features = [
        ("cpu", cfg!(feature = "cpu")),
        ("cuda", cfg!(feature = "cuda-any-version")),
        ("wgpu", cfg!(feature = "wgpu")),
    ];
    features.contains(&(feature, false)).then_some(feature)
}

impl Deref for Device {
    type Target = Queue;

    #[inline]
    fn deref(&self) -> &Queue {
        &self.queue
    }
}

/// Its name, what it is, and why it was chosen over a better one.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.description().name, self.description().summary)?;
        self.passed_over.iter().try_for_each(|failure| write!(f, "; {failure}"))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.queue.fmt(f)
    }
}
