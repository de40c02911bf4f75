// As much of CUDA C++ as g++ needs to compile the kernels that CuPy generates.
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include <initializer_list>
#include <utility>

#define __host__
#define __device__
#define __global__
#define __constant__
#define __shared__ static  // blocks run one after another
#define __forceinline__ inline
#define __launch_bounds__(...)

// Threads, from grid.c
struct dim3 { unsigned x, y, z; };
extern "C" {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
extern uint64_t grid_values[];
void grid_syncwarp(), grid_syncthreads();
}
#define __syncwarp(...) grid_syncwarp()
#define __syncthreads() grid_syncthreads()

template <class T> T __shfl_sync(unsigned, T value, int source, int = 32) {
    __builtin_memcpy(&grid_values[threadIdx.x], &value, sizeof value);
    grid_syncwarp();
    __builtin_memcpy(&value, &grid_values[(threadIdx.x & ~31) + (source & 31)], sizeof value);
    grid_syncwarp();
    return value;
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int flipped, int = 32) {
    return __shfl_sync(mask, value, threadIdx.x ^ flipped);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
    unsigned votes = 0;
    for (int source = 0; source < 32; source++) votes |= unsigned(__shfl_sync(mask, vote != 0, source)) << source;
    return votes & mask;
}
inline bool __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote); }

// No two threads run at once, so plain operations are atomic.
#define ATOMICS(T)                                                                          \
    inline T atomicAdd(T *at, T value) { return std::exchange(*at, *at + value); }          \
    inline T atomicCAS(T *at, T old, T value) { return std::exchange(*at, *at == old ? value : *at); }
ATOMICS(int) ATOMICS(unsigned) ATOMICS(unsigned long long) ATOMICS(float) ATOMICS(double)

// Arithmetic
#define EXTREMES(T)                                     \
    inline T min(T a, T b) { return b < a || a != a ? b : a; } \
    inline T max(T a, T b) { return b > a || a != a ? b : a; }
EXTREMES(int) EXTREMES(unsigned) EXTREMES(long) EXTREMES(unsigned long) EXTREMES(long long)
EXTREMES(unsigned long long) EXTREMES(float) EXTREMES(double)
template <class T> T rsqrt(T x) { return 1 / sqrt(x); }
#define __clz __builtin_clz
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __int_as_float(x) __builtin_bit_cast(float, unsigned(x))
#define __float_as_int(x) __builtin_bit_cast(int, float(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, float(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, uint64_t(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, double(x))
#define __hiloint2double(high, low) __longlong_as_double(uint64_t(high) << 32 | unsigned(low))

// Complex numbers are not supported, but some kernels for real ones name them.
template <class T> struct complex { T real() const, imag() const; };
namespace thrust { using ::complex; }

// Half precision. CuPy's header defines `half` from these conversions.
#define __float2half_rn(x) __builtin_bit_cast(unsigned short, _Float16(x))
#define __half2float(bits) float(__builtin_bit_cast(_Float16, bits))
#define __half_as_ushort(value) __half_raw(value).x
#define __ushort_as_half(bits) half(__half_raw{bits})

struct __nv_bfloat16 {
    unsigned short bits;
    __nv_bfloat16(float x = 0) {
        unsigned wide = __float_as_uint(x);
        bits = x != x ? 0x7FFF : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;  // to the nearest, ties to even
    }
    operator float() const { return __int_as_float(bits << 16); }
};
#define __bfloat16_as_ushort(x) (x).bits
#define __ushort_as_bfloat16(bits) __builtin_bit_cast(__nv_bfloat16, (unsigned short)(bits))
#define __hisnan(x) __builtin_isnan(float(x))
#define __hisinf(x) __builtin_isinf(float(x))

// What kernels.py calls: the sizes of a kernel's parameters, and the kernel, given a pointer to each argument.
template <class... P> int parameter_sizes(void (*)(P...), int *sizes) {
    ((*sizes++ = sizeof(P)), ...);
    return sizeof...(P);
}
template <class... P, size_t... I> void call_kernel(void (*kernel)(P...), void **at, std::index_sequence<I...>) {
    kernel(*static_cast<P *>(at[I])...);
}
template <class... P> void call_kernel(void (*kernel)(P...), void **at) {
    call_kernel(kernel, at, std::index_sequence_for<P...>());
}
