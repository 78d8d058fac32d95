"""Runs kernels.cl under OpenCL and OpenMP."""

import ctypes
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from workloads import Workload, seconds

SOURCE = (Path(__file__).parent / "kernels.cl").read_text()

# A launch that waits for its end, and a reader of the output; None where the peer cannot run the workload.
Bound = tuple[Callable[..., object], Callable[[], np.ndarray]] | None
Peer = Callable[[str, Workload], Bound]


def defines(macros: dict[str, str]) -> str:
    return "".join(f"#define {name} {body}\n" for name, body in macros.items())


def opencl(platform_name: str) -> Peer:
    """Where the workload fixes no group shape, the fastest of a few is used."""
    import pyopencl as cl

    platform = next(p for p in cl.get_platforms() if platform_name in p.name)
    context = cl.Context(platform.get_devices())
    queue = cl.CommandQueue(context)
    macros = {
        "KERNEL": "__kernel void",
        "FN": "static inline",
        "GLOBAL": "__global",
        "LOCAL": "__local",
        "ID(d)": "(int)get_global_id(d)",
        "LID(d)": "(int)get_local_id(d)",
        "GROUP(d)": "(int)get_group_id(d)",
        "BARRIER": "barrier(CLK_LOCAL_MEM_FENCE)",
        "ADD": "atomic_add",
    } | {f + "f": f for f in ("fabs", "exp", "log", "sqrt", "sin", "cos", "asin")}
    program = cl.Program(context, defines(macros) + SOURCE).build()

    def bind(name: str, w: Workload) -> Bound:
        buffers = [cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=a) for a in w.arrays]
        kernel = cl.Kernel(program, name)
        kernel.set_args(*buffers, *map(np.int32, w.ints))

        def read() -> np.ndarray:
            cl.enqueue_copy(queue, w.arrays[0], buffers[0])
            return w.arrays[0]

        def launcher(group: tuple[int, ...] | None) -> Callable[[], object]:
            return lambda: cl.enqueue_nd_range_kernel(queue, kernel, w.size, group).wait()

        if w.group:
            return launcher(w.group), read
        rows = [(n, 1, 1)[: len(w.size)] for n in {128, 256, min(w.size[0], 4096)} if w.size[0] % n == 0]
        fastest = min(map(launcher, [None, *rows]), key=lambda launch: seconds(launch, budget=0.05))
        cl.enqueue_fill_buffer(queue, buffers[0], np.uint8(0), 0, w.arrays[0].nbytes)
        return fastest, read

    return bind


def openmp() -> Peer:
    """Each barrier-free kernel inside `parallel for` and `simd` loops, with glibc's vector math."""
    macros = {"KERNEL": "FN void", "FN": "static inline __attribute__((always_inline))", "GLOBAL": "", "ID(d)": "i##d"}
    vector_math = "".join(
        f'float {f}f(float) __attribute__((const, simd("notinbranch")));\n'
        for f in ("exp", "log", "sin", "cos", "asin")
    )
    head = defines(macros) + vector_math + "float sqrtf(float), fabsf(float);\n"
    body = re.sub(r"KERNEL (\w+)\(", r"KERNEL \1(int i0, int i1, int i2, ", SOURCE)

    def bind(name: str, w: Workload) -> Bound:
        if w.group:
            return None
        params = re.findall(rf"KERNEL {name}\((.*?)\)", SOURCE, re.DOTALL)[0]
        call = f"{name}(i0, i1, i2, {', '.join(re.findall(r'([a-z]+)(?:,|$)', params))});"
        inner = "for (int i0 = 0; i0 < n0; i0++)"
        loops = (
            f"int i1 = 0, i2 = 0;\n#pragma omp parallel for simd\n{inner}"
            if len(w.size) == 1
            else "\n#pragma omp parallel for collapse(2) schedule(guided)\n"
            f"for (int i2 = 0; i2 < n2; i2++) for (int i1 = 0; i1 < n1; i1++)\n#pragma omp simd\n{inner}"
        )
        with tempfile.TemporaryDirectory() as folder:
            flags = (
                "-O3 -march=native -mprefer-vector-width=512 -fno-math-errno -fno-trapping-math -fopenmp -shared -fPIC"
            )
            text = f"{head}{body}\nvoid run(int n0, int n1, int n2, {params}) {{ {loops} {call} }}"
            command = ["gcc", *flags.split(), "-xc", "-", "-lmvec", "-lm", "-o", f"{folder}/{name}.so"]
            subprocess.run(command, input=text, text=True, check=True)
            run = ctypes.CDLL(f"{folder}/{name}.so").run
        args = [*(*w.size, 1, 1)[:3], *(ctypes.c_void_p(a.ctypes.data) for a in w.arrays), *w.ints]
        return lambda: run(*args), lambda: w.arrays[0]

    return bind
