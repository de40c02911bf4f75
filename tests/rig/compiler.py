"""Takes the LLVM IR that Numba hands to NVIDIA's compiler, and compiles it for the CPU instead."""

import ctypes
import ctypes.util
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pytest
from llvmlite import binding as llvm

from maxsep_kernels.cuda import build
from maxsep_kernels.cuda.build import toolchain
from maxsep_kernels.sources import fingerprint

from ..libraries import need
from . import CACHE

WARP_OPERATIONS = """
declare i32 @rig_shuffle(i32, i32, i32)
declare i32 @rig_ballot(i32)
define internal {i32, i1} @shuffle(i32 %mask, i32 %mode, i32 %value, i32 %operand, i32 %clamp) alwaysinline {
  %got = call i32 @rig_shuffle(i32 %mode, i32 %value, i32 %operand)
  %pair = insertvalue {i32, i1} undef, i32 %got, 0
  ret {i32, i1} %pair
}
define internal {i32, i1} @vote(i32 %mask, i32 %mode, i1 %vote) alwaysinline {
  %word = zext i1 %vote to i32
  %bits = call i32 @rig_ballot(i32 %word)
  %any = icmp ne i32 %bits, 0
  %half = insertvalue {i32, i1} undef, i32 %bits, 0
  %pair = insertvalue {i32, i1} %half, i1 %any, 1
  ret {i32, i1} %pair
}
"""
LIBDEVICE = {"isfinited": "finite"}  # the other names are the C library's
compile_afresh = build.lto_ir.__wrapped__
SHARED = 1 << 16  # bytes of the runtime's shared memory


@functools.cache
def runtime():
    if not shutil.which("gcc"):
        pytest.skip("needs gcc to run CUDA kernels on the CPU")
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/warps.so", Path(__file__).with_name("warps.c")
        flags = ["-O1", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fno-strict-aliasing", "-fcf-protection=none"]
        subprocess.run(["gcc", *flags, source, "-o", library, "-lm"], check=True)
        for path in (library, ctypes.util.find_library("m")):
            llvm.load_library_permanently(path)
        loaded = ctypes.CDLL(library)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    loaded.rig_reset()
    return loaded


@functools.cache
def compiled(kernel, dtype):
    """A kernel as the linker gets it, and the IR modules that it was made from."""
    need("numba_cuda")
    return joblib.Memory(CACHE, verbose=0).cache(compile_and_record)(kernel, dtype, fingerprint("cuda"), toolchain())


def compile_and_record(kernel, dtype, *cache_key):
    from numba.cuda.cudadrv import nvvm

    with mock.patch.object(nvvm, "compile_ir", wraps=nvvm.compile_ir) as spy:
        return compile_afresh(kernel, dtype), tuple(spy.call_args.args[0])


def for_the_host(text):
    text = re.sub(r'(?m)^(target |!nvvm|@"?llvm\.used|declare .*llvm\.nvvm\.(shfl|vote)).*', "", text)
    text = re.sub(r"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.([xyz])", r"rig_\1_\2", text)
    text = text.replace("llvm.nvvm.bar.warp.sync", "rig_syncwarp").replace("llvm.nvvm.barrier0", "rig_syncthreads")
    text = text.replace("llvm.nvvm.shfl.sync.i32", "shuffle").replace("llvm.nvvm.vote.sync", "vote")
    text = re.sub(r"__nv_(\w+)", lambda match: LIBDEVICE.get(match[1], match[1]), text)
    declarations = set()

    def instruction(match):
        name, parameters = "rig_" + match[2].replace(".", "_"), re.findall(r"(?:^|, )(\w+) ", match[3])
        declarations.add(f"declare {match[1]} @{name}({', '.join(parameters)})")
        return f"call {match[1]} @{name}({match[3]})"

    # Each inline instruction becomes a call. One that is preceded by a test takes the operands of the test too.
    assembly = r'"(?:{[^"]*, 0; (?:@p )?)?([\w.]+) [^"]*", "[^"]*"'
    text = re.sub(rf"call (\w+) asm\s+(?:sideeffect )?{assembly}\s*\((.*)\)", instruction, text)
    return "\n".join([text, *declarations, WARP_OPERATIONS])


class HostKernel:
    """`mutate` edits the IR, to plant faults."""

    def __init__(self, kernel, dtype, mutate=str):
        self.runtime, modules = runtime(), compiled(kernel, dtype)[1]
        module, *helpers = (llvm.parse_assembly(for_the_host(mutate(text))) for text in modules)
        entry = next(f for f in module.functions if not f.is_declaration and f.linkage == llvm.Linkage.external)
        kinds = [str(argument.type) for argument in entry.arguments]
        self.parameters = len(kinds)
        lines = [f'declare void @"{entry.name}"({", ".join(kinds)})', "define void @enter(ptr %all) {"]
        for i, kind in enumerate(kinds):
            lines += [f"%at{i} = getelementptr ptr, ptr %all, i64 {i}", f"%p{i} = load ptr, ptr %at{i}"]
            lines += [f"%v{i} = load {kind}, ptr %p{i}"]
        values = ", ".join(f"{kind} %v{i}" for i, kind in enumerate(kinds))
        lines += [f'call void @"{entry.name}"({values})', "ret void }"]
        for other in (*helpers, llvm.parse_assembly("\n".join(lines))):
            module.link_in(other)

        # Only inlining: then each warp-wide operation has an address of its own, and none is duplicated.
        machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=0))
        passes.getModulePassManager().run(module, passes)
        undefined = [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
        assert all(map(llvm.address_of_symbol, undefined)), undefined
        self.engine = llvm.create_mcjit_compiler(module, machine)
        self.engine.finalize_object()
        self.entry = ctypes.c_void_p(self.engine.get_function_address("enter"))

    def run(self, constant, blocks, threads, shared, arguments, backwards):
        """`constant` is what the linker would fold into the kernel; here the kernel reads it at run time."""
        ctypes.c_int.in_dll(self.runtime, "rig_variant").value = constant
        memory = np.ctypeslib.as_array((ctypes.c_uint8 * SHARED).in_dll(self.runtime, "maxsep_shared"))
        memory[:] = 0xFF  # NaN, or -1
        for block in reversed(blocks) if backwards else blocks:
            memory[:shared] = 0xFF
            if self.runtime.rig_block(self.entry, ctypes.c_void_p(arguments), block, threads, backwards):
                raise AssertionError("the threads of a warp diverged at a warp-wide operation")
        assert (memory[shared:] == 0xFF).all(), "wrote out of bounds in shared memory"
