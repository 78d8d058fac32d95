// The kernels as CUDA C, and the calls that cuda_peer.py makes.
#include <cstdio>
#include <cstdlib>

#include "cuda_prelude.h"
#include "kernels.cl"

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(1);
    }
}

extern "C" void *upload(const void *host, size_t bytes) {
    void *device;
    check(cudaMalloc(&device, bytes));
    check(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    return device;
}

extern "C" void download(const void *device, void *host, size_t bytes) {
    check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
}

// `shape` holds the grid and then the block.
extern "C" void launch(const void *kernel, const dim3 *shape, void **arguments, int count) {
    for (int n = 0; n < count; n++) check(cudaLaunchKernel(kernel, shape[0], shape[1], arguments));
    check(cudaDeviceSynchronize());
}
