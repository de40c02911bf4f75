"""cuBLAS and cuSOLVER for real types, computed by NumPy and SciPy on views of the devices' memory.

As in the real libraries, a call is queued on its handle's stream, and a failed factorisation only sets `info`.
"""

import ctypes
import functools
from types import SimpleNamespace

import numpy as np
from scipy import linalg

from .exports import Int, IntOut, Out, export
from .machine import CudaError, machine
from .runtime import submit, succeed

DATA_TYPES = {0: "float32", 1: "float64", 2: "float16", 14: "bfloat16"}  # cudaDataType
LOWER, LEFT, COMPUTE_64F, CUBLAS_INVALID_VALUE = 0, 0, 70, 7


def export_typed(*patterns):
    """Export a function for float32 and float64, with S or D in its name. Its first parameter is that type."""

    def register(function):
        for letter, dtype in [("S", "float32"), ("D", "float64")]:
            export(*(pattern.format(letter) for pattern in patterns))(functools.partial(function, dtype))
        return function

    return register


def view(address, shape, strides, dtype):
    machine.check_address(address, machine.device)
    size, extent = np.dtype(dtype).itemsize, 1 + sum(max(n - 1, 0) * s for n, s in zip(shape, strides, strict=True))
    buffer = (ctypes.c_char * (extent * size)).from_address(address)
    return np.ndarray(shape, dtype, buffer, strides=[stride * size for stride in strides])


def vector(address, n, dtype, step=1):
    return view(address, [n], [step], dtype)


def matrix(address, rows, columns, leading, dtype, transposed=False):
    """A column-major matrix; with `transposed`, the transpose of one, so that it still has this shape."""
    if leading < max(1, columns if transposed else rows):
        raise CudaError(CUBLAS_INVALID_VALUE, "a leading dimension is too small")
    return view(address, [rows, columns], [leading, 1] if transposed else [1, leading], dtype)


def scalar(address, dtype):
    """A factor such as alpha. One on the host is read now, and one on the device when the work runs."""
    value = view(address, [], [], dtype)
    return value if machine.owner(address) else value.copy()


def queued(handle):
    """Decorates the work of a call. A GPU raises no floating-point warnings."""
    return lambda work: submit(machine.handles[handle].stream, np.errstate(all="ignore")(work))


def triangle(n, fill):
    return np.tri(n, dtype=bool) if fill == LOWER else np.tri(n, dtype=bool).T


# Handles

export("cublasDestroy_v2", "cusolverDnDestroy", "cusolverDnDestroyParams")(succeed)
export("cublasSetMathMode", "cublasSetPointerMode_v2")(succeed)


@export("cublasCreate_v2", "cusolverDnCreate", "cusolverDnCreateParams")
def create_handle(handle: Out):
    handle[0] = machine.register(SimpleNamespace(stream=0))


@export("cublasSetStream_v2", "cusolverDnSetStream")
def set_stream(handle, stream):
    machine.handles[handle].stream = stream


@export("cublasGetMathMode", "cublasGetPointerMode_v2")
def get_default_mode(handle, mode: IntOut):
    mode[0] = 0


@export()
def cublasGetVersion_v2(handle, version: IntOut):
    version[0] = 130000


@export()
def cusolverGetProperty(part: Int, value: IntOut):
    value[0] = (12, 0, 0)[part]


# cuBLAS


def multiply(handle, alpha, A, B, beta, C, where=True):
    """C = alpha A B + beta C, in the type of alpha. With a beta of 0, C is not read."""

    @queued(handle)
    def work():
        product = alpha * (A.astype(alpha.dtype, copy=False) @ B.astype(alpha.dtype, copy=False))
        np.copyto(C, product + beta * C if beta else product, "unsafe", where)


# fmt: off
@export()
def cublasGemmEx(handle, ta: Int, tb: Int, m: Int, n: Int, k: Int, alpha, a, a_type: Int, lda: Int,
                 b, b_type: Int, ldb: Int, beta, c, c_type: Int, ldc: Int, compute: Int):
    real = "float64" if compute in (COMPUTE_64F, 1) else "float32"  # the older interface passes a cudaDataType
    A, B = matrix(a, m, k, lda, DATA_TYPES[a_type], ta), matrix(b, k, n, ldb, DATA_TYPES[b_type], tb)
    multiply(handle, scalar(alpha, real), A, B, scalar(beta, real), matrix(c, m, n, ldc, DATA_TYPES[c_type]))


@export()
def cublasGemmStridedBatchedEx(handle, ta: Int, tb: Int, m: Int, n: Int, k: Int, alpha,
                               a, a_type: Int, lda: Int, a_step, b, b_type: Int, ldb: Int, b_step, beta,
                               c, c_type: Int, ldc: Int, c_step, batches: Int, compute: Int):
    size = np.dtype(DATA_TYPES[a_type]).itemsize
    for i in range(0, batches * size, size):
        cublasGemmEx(handle, ta, tb, m, n, k, alpha, a + i * a_step, a_type, lda,
                     b + i * b_step, b_type, ldb, beta, c + i * c_step, c_type, ldc, compute)


@export_typed("cublas{}gemm_v2")
def gemm(dtype, handle, ta: Int, tb: Int, m: Int, n: Int, k: Int, alpha, a, lda: Int, b, ldb: Int, beta, c, ldc: Int):
    A, B, C = matrix(a, m, k, lda, dtype, ta), matrix(b, k, n, ldb, dtype, tb), matrix(c, m, n, ldc, dtype)
    multiply(handle, scalar(alpha, dtype), A, B, scalar(beta, dtype), C)


@export_typed("cublas{}gemmBatched")
def gemm_batched(dtype, handle, ta: Int, tb: Int, m: Int, n: Int, k: Int, alpha, a, lda: Int, b, ldb: Int, beta,
                 c, ldc: Int, batches: Int):
    machine.stream(machine.handles[handle].stream).synchronize()  # kernels write the three lists of pointers
    for at_a, at_b, at_c in zip(*(vector(at, batches, "uint64").tolist() for at in (a, b, c)), strict=True):
        gemm(dtype, handle, ta, tb, m, n, k, alpha, at_a, lda, at_b, ldb, beta, at_c, ldc)


@export_typed("cublas{}syrk_v2")
def syrk(dtype, handle, fill: Int, transposed: Int, n: Int, k: Int, alpha, a, lda: Int, beta, c, ldc: Int):
    A, C = matrix(a, n, k, lda, dtype, transposed), matrix(c, n, n, ldc, dtype)
    multiply(handle, scalar(alpha, dtype), A, A.T, scalar(beta, dtype), C, triangle(n, fill))


@export_typed("cublas{}trsm_v2")
def trsm(dtype, handle, side: Int, fill: Int, transposed: Int, unit: Int, m: Int, n: Int, alpha,
         a, lda: Int, b, ldb: Int):
    order = m if side == LEFT else n
    A, B, factor = matrix(a, order, order, lda, dtype), matrix(b, m, n, ldb, dtype), scalar(alpha, dtype)

    @queued(handle)
    def work():
        solve = linalg.get_blas_funcs("trsm", [A])
        B[...] = solve(factor, A, B, side=side, lower=fill == LOWER, trans_a=transposed, diag=unit)


# cuSOLVER


@export_typed("cusolverDn{}potrf_bufferSize", "cusolverDn{}getrf_bufferSize")
def factor_workspace(dtype, handle, fill_or_rows, n, a, lda, size: IntOut):
    size[0] = 1


@export_typed("cusolverDn{}potrf")
def potrf(dtype, handle, fill: Int, n: Int, a, lda: Int, workspace, size, info):
    A, status = matrix(a, n, n, lda, dtype), vector(info, 1, "int32")

    @queued(handle)
    def work():
        A[...], status[0] = linalg.get_lapack_funcs("potrf", [A])(A, lower=fill == LOWER, clean=False)


@export_typed("cusolverDn{}potrs")
def potrs(dtype, handle, fill: Int, n: Int, columns: Int, a, lda: Int, b, ldb: Int, info):
    A, B, status = matrix(a, n, n, lda, dtype), matrix(b, n, columns, ldb, dtype), vector(info, 1, "int32")

    @queued(handle)
    def work():
        B[...], status[0] = linalg.get_lapack_funcs("potrs", [A])(A, B, lower=fill == LOWER)


@export_typed("cusolverDn{}getrf")
def getrf(dtype, handle, m: Int, n: Int, a, lda: Int, workspace, pivots, info):
    A, rows, status = matrix(a, m, n, lda, dtype), vector(pivots, min(m, n), "int32"), vector(info, 1, "int32")

    @queued(handle)
    def work():
        A[...], rows[...], status[0] = linalg.get_lapack_funcs("getrf", [A])(A)
        rows[...] += 1  # SciPy counts from 0


@export_typed("cusolverDn{}getrs")
def getrs(dtype, handle, transposed: Int, n: Int, columns: Int, a, lda: Int, pivots, b, ldb: Int, info):
    A, B = matrix(a, n, n, lda, dtype), matrix(b, n, columns, ldb, dtype)
    rows, status = vector(pivots, n, "int32"), vector(info, 1, "int32")

    @queued(handle)
    def work():
        B[...], status[0] = linalg.get_lapack_funcs("getrs", [A])(A, rows - 1, B, trans=transposed)


@export()
def cusolverDnXsyevd_bufferSize(handle, options, job, fill, n, a_type, a, lda, w_type, w, compute,
                                on_device: Out, on_host: Out):
    on_device[0] = on_host[0] = 1


@export()
def cusolverDnXsyevd(handle, options, vectors: Int, fill: Int, n, a_type: Int, a, lda, w_type, w, compute,
                     on_device, device_size, on_host, host_size, info):
    A = matrix(a, n, n, lda, DATA_TYPES[a_type])
    values, status = vector(w, n, A.dtype), vector(info, 1, "int32")

    @queued(handle)
    def work():
        values[...], A[...], status[0] = linalg.get_lapack_funcs("syevd", [A])(A, vectors, lower=fill == LOWER)


@export_typed("cusolverDn{}gesvd_bufferSize")
def svd_workspace(dtype, handle, m, n, size: IntOut):
    size[0] = 1


@export_typed("cusolverDn{}gesvd")
def gesvd(dtype, handle, u_job: ctypes.c_char, vt_job, m: Int, n: Int, a, lda: Int, s, u, ldu: Int, vt, ldvt: Int,
          workspace, size, real_workspace, info):
    A, values, status = matrix(a, m, n, lda, dtype), vector(s, n, dtype), vector(info, 1, "int32")
    vectors, full = u_job != b"N", u_job == b"A"
    factors = [matrix(u, m, m if full else n, ldu, dtype), matrix(vt, n, n, ldvt, dtype)] if vectors else []

    @queued(handle)
    def work():
        left, values[...], right, status[0] = linalg.get_lapack_funcs("gesvd", [A])(A, vectors, full)
        for factor, computed in zip(factors, [left, right], strict=False):
            factor[...] = computed
# fmt: on
