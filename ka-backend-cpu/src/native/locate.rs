//! Finds a libLLVM that is safe to load.

use std::cmp::Reverse;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const OLDEST_VERSION: u32 = 15;
/// The variable in which cargo and a cluster's modules list folders for the dynamic loader.
const LOADER_PATH: &str = if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

/// What `load` makes of `KA_LLVM` if that is set, else of the first library that it accepts.
pub fn first_usable<T>(load: impl Fn(&Path) -> Result<T, String>) -> Result<T, String> {
    if let Some(path) =
        env::var_os("KA_LLVM").filter(|path| !path.to_string_lossy().trim().is_empty()).map(PathBuf::from)
    {
        return vetted(&path, !is_privileged())
            .and_then(|path| load(&path))
            .map_err(|why| format!("KA_LLVM names {}, which is unusable: {why}", path.display()));
    }
    let mut first_refusal = None;
    let vouched =
        env::var_os(LOADER_PATH).filter(|_| !is_privileged()).map_or_else(Vec::new, |path| vouched_folders(&path));
    for path in folders(&vouched).iter().flat_map(|folder| libraries(folder)) {
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        match vetted(&path, folder.is_some_and(|folder| vouched.contains(&folder))).and_then(|path| load(&path)) {
            Ok(loaded) => return Ok(loaded),
            Err(why) => first_refusal.get_or_insert(format!("{} is unusable: {why}", path.display())),
        };
    }
    let why = first_refusal.unwrap_or_else(|| "no libLLVM was found in a Rust toolchain or on the system".to_owned());
    Err(format!("{why}; set KA_LLVM to the path of one, version {OLDEST_VERSION} or later"))
}

/// Whether the process has more rights than whoever set its environment, as a setuid program does.
fn is_privileged() -> bool {
    cfg_select! {
        unix => {
            use nix::unistd::{Gid, Uid};
            Uid::current() != Uid::effective() || Gid::current() != Gid::effective()
        }
        _ => false,
    }
}

/// The folders on a loader's path, without links. Whoever can write there can already run code in this process.
///
/// Cargo lists `lib/rustlib/TARGET/lib` of the toolchain that has built the program, which stands for its `lib`.
fn vouched_folders(loader_path: &OsStr) -> Vec<PathBuf> {
    let with_toolchain = |folder: PathBuf| {
        let rustlib = folder.ancestors().nth(2).filter(|above| above.ends_with("lib/rustlib"));
        rustlib.and_then(Path::parent).map(Path::to_owned).into_iter().chain([folder])
    };
    let listed = env::split_paths(loader_path).filter(|folder| folder.is_absolute());
    listed.flat_map(with_toolchain).filter_map(|folder| folder.canonicalize().ok()).collect()
}

/// Where to look: Rust toolchains, the active one first, then the loader's folders, then the system. Elsewhere than on
/// Unix, where this module cannot tell who may write a file, nowhere.
fn folders(vouched: &[PathBuf]) -> Vec<PathBuf> {
    if !cfg!(unix) {
        return Vec::new();
    }
    let mut sysroots = Vec::new();
    if let Some(rustup) = env::var_os("RUSTUP_HOME").map(PathBuf::from).or(env::home_dir().map(|it| it.join(".rustup")))
    {
        let toolchains = rustup.join("toolchains");
        sysroots.extend(env::var_os("RUSTUP_TOOLCHAIN").map(|active| toolchains.join(active)));
        // "stable" then comes before "nightly", "beta" and numbered releases.
        sysroots.extend(entries(&toolchains).into_iter().rev());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let compiler = env::split_paths(&path).find_map(|folder| folder.join("rustc").canonicalize().ok());
    sysroots.extend(compiler.and_then(|compiler| Some(compiler.parent()?.parent()?.to_owned())));

    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let homebrew = ["/opt/homebrew/opt/llvm/lib", "/usr/local/opt/llvm/lib"];
    let system = [multiarch.as_str(), "/usr/lib64", "/usr/lib", "/usr/local/lib"].into_iter().chain(homebrew);
    let folders = sysroots
        .into_iter()
        .map(|sysroot| sysroot.join("lib"))
        .chain(vouched.iter().cloned())
        .chain(system.map(PathBuf::from));
    // A relative path would make the choice depend on the working directory.
    folders.filter(|folder| folder.is_absolute()).collect()
}

/// A folder's entries by name; none if it cannot be read.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

/// The shared libraries of LLVM in a folder, newest first, without those whose names say that they are too old.
fn libraries(folder: &Path) -> Vec<PathBuf> {
    let versioned = |path: PathBuf| {
        let rest = path.file_name()?.to_str()?.strip_prefix("libLLVM")?;
        let is_shared = rest.starts_with(['-', '.']) && rest.contains(env::consts::DLL_SUFFIX);
        let number = rest.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
        // A toolchain has a linker script of a few bytes under such a name.
        let is_library = is_shared && path.metadata().ok()?.len() > 4096;
        Some((number.unwrap_or(OLDEST_VERSION), path)).filter(|&(version, _)| is_library && version >= OLDEST_VERSION)
    };
    let mut found: Vec<_> = entries(folder).into_iter().filter_map(versioned).collect();
    found.sort_by_key(|&(version, _)| Reverse(version));
    found.into_iter().map(|(_, path)| path).collect()
}

/// The path without links, if the user vouches for the file, or if only this user and root can write it and every
/// folder above it.
fn vetted(path: &Path, is_vouched_for: bool) -> Result<PathBuf, String> {
    let real = path.canonicalize().map_err(|error| error.to_string())?;
    if !real.is_file() {
        return Err("it is not a file".to_owned());
    }
    #[cfg(unix)]
    for part in real.ancestors().filter(|_| !is_vouched_for) {
        if others_can_write(&part.metadata().map_err(|error| error.to_string())?) {
            return Err(format!("another user can write to {}", part.display()));
        }
    }
    Ok(real)
}

#[cfg(unix)]
fn others_can_write(file: &std::fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    use nix::unistd::{Gid, Group, Uid, User};

    let owner = Uid::from_raw(file.uid());
    // Many systems give each user a group of their own, and let that write their files.
    let is_owners_group = || match (User::from_uid(owner), Group::from_gid(Gid::from_raw(file.gid()))) {
        (Ok(Some(user)), Ok(Some(group))) => group.name == user.name && group.mem.iter().all(|it| *it == user.name),
        _ => false,
    };
    // Homebrew's folders belong to the group `admin`, whose members can become root anyway.
    const MACOS_ADMIN: u32 = 80;
    let is_admins = cfg!(target_os = "macos") && file.gid() == MACOS_ADMIN;
    let is_foreign = !owner.is_root() && owner != Uid::effective();
    is_foreign || file.mode() & 0o002 != 0 || file.mode() & 0o020 != 0 && !is_admins && !is_owners_group()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn libraries_are_listed_newest_first() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["libLLVM.so.22.1-rust", "libLLVM-15.so.1", "libLLVM-14.so", "libLLVMSPIRVLib.so.17", "libLLVM.a"];
        names.iter().for_each(|name| fs::write(folder.path().join(name), [0; 8192]).unwrap());
        fs::write(folder.path().join("libLLVM-22-rust.so"), "INPUT(libLLVM.so.22.1-rust)").unwrap();
        assert_eq!(libraries(folder.path()), [names[0], names[1]].map(|name| folder.path().join(name)));
    }

    #[test]
    fn only_a_private_file_is_private() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (mode, is_open) in [(0o644, false), (0o646, true)] {
            fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
            assert_eq!(others_can_write(&file.path().metadata().unwrap()), is_open);
        }
    }

    #[test]
    fn a_link_into_a_folder_that_anyone_can_write_is_refused_unless_vouched_for() {
        let folder = tempfile::tempdir().unwrap();
        let (open, link) = (folder.path().canonicalize().unwrap().join("open"), folder.path().join("libLLVM.so"));
        fs::create_dir(&open).unwrap();
        fs::set_permissions(&open, Permissions::from_mode(0o777)).unwrap();
        fs::write(open.join("libLLVM.so"), "").unwrap();
        symlink(open.join("libLLVM.so"), &link).unwrap();
        assert_eq!(vetted(&link, false), Err(format!("another user can write to {}", open.display())));
        assert_eq!(vetted(&link, true), Ok(open.join("libLLVM.so")));
    }
}
