"""Inputs, launch shapes and timing rules of the yardstick workloads."""

import mmap
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

F32, F64 = np.float32, np.float64


@dataclass
class Workload:
    """`arrays[0]` is the output. `size` and `group` list the contiguous dimension first."""

    arrays: list[np.ndarray]
    ints: tuple[int, ...]
    size: tuple[int, ...]
    group: tuple[int, ...] | None = None  # None: the runtime chooses

    def __post_init__(self) -> None:
        self.arrays = [on_huge_pages(a) for a in self.arrays]


def on_huge_pages(array: np.ndarray) -> np.ndarray:
    """A page-aligned copy, so that no peer loses to its allocator."""
    memory = mmap.mmap(-1, array.nbytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    copy = np.frombuffer(memory, array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def noise(shape: int | tuple[int, ...], seed: int, dtype: type = F32) -> np.ndarray:
    """Values in [0, 1) with 24 bits each, a function of the row-major position."""
    x = np.arange(np.prod(shape), dtype=np.uint32) * np.uint32(0x9E3779B1) + np.uint32(seed * 0x632BE5AB % 2**32)
    x ^= x >> 15
    x *= np.uint32(0x85EBCA77)
    x ^= x >> 13
    return ((x >> 8).astype(dtype) / dtype(2**24)).reshape(shape)


def stencil(interior: tuple[int, ...], halo: int, dtype: type) -> Workload:
    u = noise(tuple(n + 2 * halo for n in interior), 1, dtype)
    strides = tuple(s // u.itemsize for s in u.strides[-2::-1])
    return Workload([np.zeros_like(u), u], strides, interior[::-1])


def active() -> Workload:
    """The wet cells of a 64 x 256 x 256 basin with a wavy floor, in row-major order."""
    w = stencil((64, 256, 256), 1, F64)
    k, j, i = np.indices((64, 256, 256))
    floor = (abs(i % 96 - 48) + abs(j % 64 - 32)) * 3 // 4
    cells = (np.argwhere(k >= floor) + 1).astype(np.int32)
    cells = np.ascontiguousarray(cells[: len(cells) // 256 * 256])
    return Workload([*w.arrays, cells], w.ints, (len(cells),))


def zeros(shape: int | tuple[int, ...], dtype: type = F32) -> np.ndarray:
    return np.zeros(shape, dtype)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "saxpy": lambda: Workload([zeros(1024), noise(1024, 1)], (), (1024,)),
    "triad": lambda: Workload([zeros(2**25), noise(2**25, 1), noise(2**25, 2)], (), (2**25,)),
    "heat2d": lambda: stencil((1024, 1024), 1, F32),
    "heat3d": lambda: stencil((256, 256, 256), 1, F64),
    "active": active,
    "weno": lambda: stencil((64, 128, 128), 3, F64),
    "mandelbrot": lambda: Workload([zeros((1024, 1024), np.int32)], (1024,), (1024, 1024)),
    "blackscholes": lambda: Workload(
        [zeros(2**22), 5 + 25 * noise(2**22, 1), 1 + 99 * noise(2**22, 2), 0.25 + 9 * noise(2**22, 3)], (), (2**22,)
    ),
    "haversine": lambda: Workload(
        [zeros((2048, 2048)), 2 * noise(2048, 1) - 1, 2 * noise(2048, 2) - 1], (2048,), (2048, 2048)
    ),
    "nbody": lambda: Workload([zeros(8192), noise(8192, 1), noise(8192, 2), noise(8192, 3)], (8192,), (8192,)),
    "transpose": lambda: Workload([zeros((4096, 4096)), noise((4096, 4096), 1)], (4096,), (4096, 1024), (32, 8)),
    "matmul": lambda: Workload(
        [zeros((1024, 1024)), noise((1024, 1024), 1), noise((1024, 1024), 2)], (1024,), (1024, 1024), (16, 16)
    ),
    "reduce": lambda: Workload([zeros(2**16), noise(2**24, 1)], (), (2**24,), (256,)),
    "histogram": lambda: Workload(
        [zeros(256, np.int32), (256 * noise(2**24, 1)).astype(np.int32)], (), (2**20,), (256,)
    ),
}

# Stencils that overflow a GPU's cache. They run only when they are named.
LARGE: dict[str, Callable[[], Workload]] = {
    "heat2d-large": lambda: stencil((8192, 8192), 1, F32),
    "heat3d-large": lambda: stencil((512, 512, 512), 1, F64),
}


def checksum(output: np.ndarray) -> float:
    """A position-weighted sum, so that a misplaced value shows."""
    flat = output.ravel().astype(F64)
    return float((flat * (1 + np.arange(flat.size) % 7)).sum())


def seconds(launch_and_wait: Callable[[], object], budget: float = 0.3) -> float:
    """The lower quartile of warm launches: other load on the machine only ever adds time."""
    launch_and_wait()
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < 4 or time.perf_counter() < deadline:
        start = time.perf_counter()
        launch_and_wait()
        times.append(time.perf_counter() - start)
    return float(np.quantile(times, 0.25))
