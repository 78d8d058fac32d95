//! Counts what a launch takes from the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ka_backend_cpu::{CpuBackend, Executor};
use ka_runtime::backend::{Backend, Grid};

use crate::kernels;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn a_small_warm_launch_allocates_nothing() {
    for backend in [Executor::Closures, Executor::Native].into_iter().flat_map(CpuBackend::new) {
        let (program, memory) = (backend.compile(&kernels::hash(1)).unwrap(), backend.allocate(4096).unwrap());
        let grid = Grid { items: [1024, 1, 1], group: [1; 3] };
        let [_, warm] = [(); 2].map(|()| {
            let before = ALLOCATIONS.get();
            // SAFETY: the memory has a word for each item, and no other thread knows it.
            unsafe { backend.start(&*program, &grid, &[], &[&*memory]).unwrap() };
            ALLOCATIONS.get() - before
        });
        assert_eq!(warm, 0, "{}", backend.description().name);
    }
}
