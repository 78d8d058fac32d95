"""measure.py PEER [WORKLOAD...]: one JSON line a workload, with its time and its checksum."""

import importlib
import json
import sys
from collections.abc import Callable
from functools import partial

import c_peers
import cuda_peer
from workloads import LARGE, WORKLOADS, checksum, seconds

PEERS: dict[str, Callable[[], c_peers.Peer]] = {
    "intel-opencl": lambda: c_peers.opencl("Intel"),
    "pocl": lambda: c_peers.opencl("Portable"),
    "openmp": c_peers.openmp,
    "numba": lambda: importlib.import_module("numba_peer").bind,
    "cuda": cuda_peer.build,
}

if __name__ == "__main__":
    peer, *names = sys.argv[1:]
    bind = PEERS[peer]()
    for name in names or WORKLOADS:
        workload = (WORKLOADS | LARGE)[name]()
        if bound := bind(name.removesuffix("-large"), workload):
            launch, read = bound
            launch()
            total = checksum(read())
            time = seconds(partial(launch, cuda_peer.BATCH)) / cuda_peer.BATCH if peer == "cuda" else seconds(launch)
            print(json.dumps({"peer": peer, "workload": name, "seconds": time, "checksum": total}), flush=True)
