//! Redirects a function that a loaded ELF library imports.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::libc::{self, Elf64_Phdr, Elf64_Rela, Elf64_Sym, dl_phdr_info};

/// The tags of the dynamic section that are read, as the ELF specification numbers them.
const DT_NULL: usize = 0;
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;

/// A loaded library.
struct Image {
    base: usize,
    segments: Vec<Elf64_Phdr>,
}

impl Image {
    fn containing(address: usize) -> Option<Self> {
        unsafe extern "C" fn list(info: *mut dl_phdr_info, _: usize, images: *mut c_void) -> c_int {
            // SAFETY: the loader describes one library, and passes on the pointer that it was given.
            unsafe {
                let segments = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into()).to_vec();
                (*images.cast::<Vec<Image>>()).push(Image { base: (*info).dlpi_addr as usize, segments });
            }
            0
        }
        let mut images = Vec::<Self>::new();
        // SAFETY: `list` gets the type that it expects.
        unsafe { libc::dl_iterate_phdr(Some(list), (&raw mut images).cast()) };
        images.into_iter().find(|image| image.ranges(libc::PT_LOAD).any(|range| range.contains(&address)))
    }

    /// The addresses of its segments of one type.
    fn ranges(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.base + segment.p_vaddr as usize;
            start..start + segment.p_memsz as usize
        })
    }

    /// The addresses at which the loader has put that of an imported symbol.
    ///
    /// # Safety
    /// The library is still loaded.
    unsafe fn slots(&self, name: &CStr) -> Option<Vec<usize>> {
        // SAFETY: these are the tables that the loader has used, with the sizes that the dynamic section gives.
        unsafe {
            let dynamic = table::<[usize; 2]>(self.ranges(libc::PT_DYNAMIC).next()?);
            let value = |tag| Some(dynamic.iter().take_while(|it| it[0] != DT_NULL).find(|it| it[0] == tag)?[1]);
            // The loader adds the base to these, unless the section is read-only.
            let address = |tag| value(tag).map(|at| if at < self.base { self.base + at } else { at });
            let symbols = with_exposed_provenance::<Elf64_Sym>(address(DT_SYMTAB)?);
            let names = with_exposed_provenance::<c_char>(address(DT_STRTAB)?);
            let relocations = [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)]
                .into_iter()
                .filter_map(|(start, size)| Some(table::<Elf64_Rela>(address(start)?..address(start)? + value(size)?)));
            let is_of_name = |relocation: &&Elf64_Rela| {
                let symbol = (relocation.r_info >> 32) as usize;
                symbol != 0 && CStr::from_ptr(names.add((*symbols.add(symbol)).st_name as usize)) == name
            };
            Some(relocations.flatten().filter(is_of_name).map(|it| self.base + it.r_offset as usize).collect())
        }
    }
}

/// # Safety
/// The addresses hold such entries, which do not change.
unsafe fn table<'a, T>(addresses: Range<usize>) -> &'a [T] {
    // SAFETY: the caller vouches for the entries.
    unsafe { std::slice::from_raw_parts(with_exposed_provenance(addresses.start), addresses.len() / size_of::<T>()) }
}

/// Makes the library that has an address call `replacement` in place of the function that it imports under a name.
/// Where the system forbids that, nothing changes.
///
/// # Safety
/// The library stays loaded, and the replacement can stand in for the function.
pub unsafe fn redirect(within: usize, name: &CStr, replacement: usize) {
    let Some(image) = Image::containing(within) else { return };
    // SAFETY: a slot is an aligned word of the library's data, whose page is made writable first if it is not.
    unsafe {
        let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page_of = |address: usize| address - address % page_bytes;
        for slot in image.slots(name).into_iter().flatten() {
            // The loader protects only whole pages of this segment.
            let is_protected = image.ranges(libc::PT_GNU_RELRO).any(|it| (it.start..page_of(it.end)).contains(&slot));
            let protect = |access| libc::mprotect(with_exposed_provenance_mut(page_of(slot)), page_bytes, access) == 0;
            if protect(libc::PROT_READ | libc::PROT_WRITE) {
                AtomicUsize::from_ptr(with_exposed_provenance_mut(slot)).store(replacement, Ordering::Relaxed);
                if is_protected {
                    protect(libc::PROT_READ);
                }
            }
        }
    }
}
