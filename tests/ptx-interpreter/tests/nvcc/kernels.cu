// Kernels that exercise the instruction set, as NVIDIA's compiler writes it. After a change, run in this folder:
//
//     nvcc -ptx -arch=sm_90 -fmad=false kernels.cu -o kernels.ptx
//
// Each thread reads one row of three words and writes one row of results; main.rs has the same functions in Rust.

typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

// Declares a kernel whose body sees the words `x`, `y` and `z`, and appends its results to `out`.
#define ROWS(name)                                                                                            \
    static __device__ __forceinline__ void name##_row(u64 x, u64 y, u64 z, u64 *out);                         \
    extern "C" __global__ void name(const u64 *__restrict__ in, u64 *__restrict__ out, u32 rows, u32 width) { \
        u32 row = blockIdx.x * blockDim.x + threadIdx.x;                                                      \
        if (row < rows) name##_row(in[3 * row], in[3 * row + 1], in[3 * row + 2], out + (u64)row * width);    \
    }                                                                                                         \
    static __device__ __forceinline__ void name##_row(u64 x, u64 y, u64 z, u64 *out)

#define PUT(value) *out++ = (value)

// Every NaN counts as one value.
static __device__ u64 bits(float a) { return a != a ? ~0ull : __float_as_uint(a); }
static __device__ u64 bits(double a) { return a != a ? ~0ull : __double_as_longlong(a); }

#define INTEGERS(U, S, BITS)                                                                      \
    U a = x, b = y, c = z;                                                                        \
    S p = a, q = b;                                                                               \
    bool divides = q != 0 && !(a == (U)1 << (BITS - 1) && q == -1);                               \
    PUT(a + b); PUT(a - b); PUT(a * b); PUT(a * c + b); PUT(-a);                                  \
    PUT(b ? a / b : 0); PUT(c ? a % c : 0); PUT((U)(divides ? p / q : 0));                        \
    PUT((U)((S)c > 0 ? p % (S)c : 0)); PUT(a / 7); PUT((U)(p / 10));                              \
    PUT(min(a, b)); PUT(max(a, b)); PUT((U)min(p, q)); PUT((U)max(p, q)); PUT((U)abs(p | 1));     \
    PUT(a & b); PUT(a | b); PUT(a ^ b); PUT(~a);                                                  \
    PUT(a << (b % BITS)); PUT(a >> (b % BITS)); PUT((U)(p >> (b % BITS))); PUT(a >> 5 & 0x3FF);   \
    PUT(a < b); PUT(a >= c); PUT(p < q); PUT(p >= (S)c); PUT(a == b); PUT((p > 0) != (q > 0))

ROWS(integers32) {
    INTEGERS(u32, i32, 32);
    PUT(__umulhi(a, b)); PUT((u32)__mulhi(p, q)); PUT((u64)a * b); PUT((i64)p * q);
    PUT(__popc(a)); PUT(__clz(a)); PUT(__brev(a));
    PUT(__funnelshift_l(a, a, b)); PUT(__funnelshift_rc(a, c, b));
}

ROWS(integers64) {
    INTEGERS(u64, i64, 64);
    PUT(__umul64hi(a, b)); PUT(__mul64hi(p, q)); PUT(__popcll(a)); PUT(__clzll(a)); PUT(__brevll(a));
}

#define FLOATS(F)                                                                                         \
    PUT(bits(a + b)); PUT(bits(a - b)); PUT(bits(a * b)); PUT(bits(a / b)); PUT(bits(a * b + c));         \
    PUT(bits(fma(a, b, c))); PUT(bits(sqrt(a))); PUT(bits((F)1 / a)); PUT(bits(-a)); PUT(bits(fabs(a)));  \
    PUT(bits(fmin(a, b) + (F)0)); PUT(bits(fmax(a, b) + (F)0)); PUT(bits(copysign(a, b)));                \
    PUT(bits(floor(a))); PUT(bits(ceil(a))); PUT(bits(trunc(a))); PUT(bits(rint(a)));                     \
    PUT(a < b); PUT(a <= b); PUT(a > b); PUT(a >= b); PUT(a == b); PUT(a != b);                           \
    PUT(!(a < c)); PUT(!(a <= c)); PUT(!(a > c)); PUT(!(a >= c)); PUT(bits(a < (F)0.5 ? b : c))

ROWS(floats32) {
    float a = __uint_as_float(x), b = __uint_as_float(y), c = __uint_as_float(z);
    FLOATS(float);
}

ROWS(floats64) {
    double a = __longlong_as_double(x), b = __longlong_as_double(y), c = __longlong_as_double(z);
    FLOATS(double);
}

ROWS(casts) {
    float f = __uint_as_float(x);
    double d = __longlong_as_double(y);
    if (f != f) f = 0;
    if (d != d) d = 0;
    PUT((u32)__float2int_rz(f)); PUT(__float2uint_rz(f)); PUT(__float2ll_rz(f)); PUT(__float2ull_rz(f));
    PUT((u32)__double2int_rz(d)); PUT(__double2uint_rz(d)); PUT(__double2ll_rz(d)); PUT(__double2ull_rz(d));
    PUT((u32)__float2int_rn(f)); PUT((u32)__float2int_rd(f)); PUT(__double2ll_ru(d));
    PUT(bits((float)(i32)z)); PUT(bits((float)(u32)z)); PUT(bits((float)(i64)z)); PUT(bits((float)z));
    PUT(bits((double)(i32)z)); PUT(bits((double)(u32)z)); PUT(bits((double)(i64)z)); PUT(bits((double)z));
    PUT(bits((double)f)); PUT(bits((float)d));
    PUT((i64)(i32)z); PUT((i64)(short)z); PUT((i64)(signed char)z); PUT((unsigned char)z);
    PUT((u32)__double2hiint(d)); PUT(bits(__hiloint2double(x, z)));
}

ROWS(loops) {
    u32 steps = 0;
    for (u64 n = x % 1000 + 1; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
    PUT(steps);
    u32 sum = 0;
    for (u32 i = 0; i < y % 13; i++) {
        if (i == z % 5) continue;
        for (u32 j = 0; j < i; j++) {
            sum = sum * 31 + j;
            if (sum % 23 == 7) goto done;
        }
    }
done:
    PUT(sum);
}

__constant__ short primes[8] = {2, -3, 5, -7, 11, -13};
__device__ double halves[4] = {0.5, -1.5, 2.5, 1e300};

ROWS(arrays) {
    signed char digits[16];
    u32 counts[8] = {};
    for (int i = 0; i < 16; i++) {
        signed char digit = (i < 8 ? x : y) >> i % 8 * 8;
        int j = i;
        for (; j > 0 && digits[j - 1] > digit; j--) digits[j] = digits[j - 1];
        digits[j] = digit;
        counts[digit & 7]++;
    }
    PUT((i64)digits[z % 16]); PUT(counts[z % 8]); PUT((i64)primes[x % 8]); PUT(bits(halves[y % 4]));
}

// Every thread of a 3-D launch swaps the halves of its own vector, and adds its place to it.
extern "C" __global__ void vectors(uint4 *cells) {
    u32 x = blockIdx.x * blockDim.x + threadIdx.x, width = gridDim.x * blockDim.x;
    u32 y = blockIdx.y * blockDim.y + threadIdx.y, height = gridDim.y * blockDim.y;
    u32 z = blockIdx.z * blockDim.z + threadIdx.z;
    uint4 *cell = &cells[(z * height + y) * width + x], old = *cell;
    *cell = make_uint4(old.z + x, old.w + y, old.x + z, old.y + gridDim.z);
}

struct Totals {
    u64 sum, swapped_out;
    u32 last, winners, owner;
    i32 least;
    double count;
};

extern "C" __global__ void atomics(Totals *totals) {
    u32 id = blockIdx.x * blockDim.x + threadIdx.x + 1;
    atomicAdd(&totals->sum, (u64)id << 20);
    atomicAdd(&totals->swapped_out, (u64)atomicExch(&totals->last, id));
    if (atomicCAS(&totals->owner, 0, id) == 0) atomicAdd(&totals->winners, 1);
    atomicMin(&totals->least, 100 - (i32)id);
    atomicAdd(&totals->count, 0.5);
}

// The operations that `atomics` leaves out, in shared memory and then in global memory.
extern "C" __global__ void more_atomics(u64 *totals) {
    __shared__ u64 wide[5];
    __shared__ float tiny;
    u64 id = blockIdx.x * blockDim.x + threadIdx.x + 1, hash = id * 0x9E3779B97F4A7C15;
    if (threadIdx.x < 5) wide[threadIdx.x] = totals[6 + threadIdx.x];
    if (threadIdx.x == 40) tiny = 0;
    __syncthreads();
    atomicAnd(&wide[0], hash | 0xFF00); atomicOr(&wide[1], id << 30); atomicXor(&wide[2], hash);
    atomicMin(&wide[3], hash); atomicMax((i64 *)&wide[4], (i64)hash);
    atomicAdd(&tiny, __uint_as_float(1));
    atomicAdd((float *)&totals[5] + 1, __uint_as_float(1));
    __syncthreads();
    if (threadIdx.x != 0) return;
    atomicAnd(&totals[0], wide[0]); atomicOr(&totals[1], wide[1]); atomicXor(&totals[2], wide[2]);
    atomicMin(&totals[3], wide[3]); atomicMax((i64 *)&totals[4], (i64)wide[4]);
    atomicAdd((u32 *)&totals[5], __float_as_uint(tiny));
}

// Each block replaces its words by their running sums, in reverse order.
extern "C" __global__ void scan(u64 *words) {
    extern __shared__ u64 sums[];
    u32 own = threadIdx.x;
    words += blockIdx.x * blockDim.x;
    sums[own] = words[own];
    for (u32 step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        u64 earlier = own >= step ? sums[own - step] : 0;
        __syncthreads();
        sums[own] += earlier;
    }
    __syncthreads();
    words[own] = sums[blockDim.x - 1 - own];
}

// Every thread writes twelve results of votes and shuffles.
extern "C" __global__ void collectives(const u64 *in, u64 *out) {
    u32 id = blockIdx.x * blockDim.x + threadIdx.x, a = in[id], all = ~0u;
    out += 12 * id;
    PUT(__syncthreads_or(a % 128 == 0) != 0); PUT(__syncthreads_and(a % 128 != 0) != 0); PUT(__syncthreads_count(a & 1));
    PUT(__any_sync(all, a % 32 == 0) != 0); PUT(__all_sync(all, a % 32 != 0) != 0);
    u32 odd = __ballot_sync(all, a & 1);
    PUT(odd);
    PUT(__shfl_sync(all, a, a >> 8)); PUT(__shfl_sync(all, a, 3, 8));
    PUT(__shfl_up_sync(all, a, 3, 16)); PUT(__shfl_down_sync(all, a, 5)); PUT(__shfl_xor_sync(all, a, 6));
    if (a & 1) PUT(__ballot_sync(odd, a & 2)); else PUT(7);
    __syncwarp();
}
