"""The code cache, code compiled ahead of time, and failures of LLVM."""

import ctypes
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import support
from jit_support import JIT, load_strictly, run_on_cpu

import azolla
from azolla.__main__ import PROGRAM

IS_X86 = platform.machine() == "x86_64"
needs_x86 = pytest.mark.skipif(not IS_X86, reason="it names x86's instruction sets")

FEEDS = {"xs": support.normal(7, 3, 20), "start": support.normal(3, 20)}


def cell(activation="Tanh"):
    return support.parse(
        f"""(float[length, batch, 20] xs, float[batch, 20] start) => (y) {{
        last = Scan(start, xs) <num_scan_inputs = 1, body = step (h, x) => (next) {{
            p = MatMul(h, w)  s = Add(p, x)  next = {activation}(s) }}>
        e = Exp(last)  y = Mul(e, start) }}""",
        w=support.normal(20, 20) / 4,
    )


def library_path(name):
    """The libraries lie together, wherever this build has put them."""
    azolla.get_available_providers()
    mapped = Path("/proc/self/maps").read_text().split()
    return Path(next(word for word in mapped if word.endswith("libazolla_jit.so"))).with_name(name)


def stamps(folder):
    return {path.name: path.stat().st_ino for path in folder.iterdir()}


def test_cached_code_is_reused(code_cache):
    load_strictly(cell())
    before = stamps(code_cache)
    support.assert_same(load_strictly(cell()).run(None, FEEDS), run_on_cpu(cell(), FEEDS))
    assert len(before) == 2 and stamps(code_cache) == before


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "swapped"])
def test_damaged_code_is_compiled_again(code_cache, damage):
    load_strictly(cell())
    files = {path: path.read_bytes() for path in code_cache.iterdir()}
    for (path, good), other in zip(files.items(), reversed(files.values()), strict=True):
        flipped = good[:-40] + bytes([good[-40] ^ 1]) + good[-39:]
        path.write_bytes({"empty": b"", "cut": good[:-9], "flipped": flipped}.get(damage, other))
    support.assert_same(load_strictly(cell()).run(None, FEEDS), run_on_cpu(cell(), FEEDS))
    assert {path: path.read_bytes() for path in code_cache.iterdir()} == files


def test_a_cache_that_cannot_be_written_does_no_harm(code_cache):
    code_cache.parent.parent.write_text("a file in the folder's way")
    support.assert_same(load_strictly(cell()).run(None, FEEDS), run_on_cpu(cell(), FEEDS))


class Machine:
    """The program and its libraries, copied without the one that links LLVM."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copy(PROGRAM, folder / "azolla")
        for path in library_path("libazolla.so").parent.glob("libazolla*.so*"):
            if path.name.startswith(("libazolla.", "libazolla_jit.")):
                shutil.copy(path, folder)
        for name, array in FEEDS.items():
            np.save(folder / f"{name}.npy", array)

    def command(self, *arguments, **environment):
        environment |= {"LD_LIBRARY_PATH": str(self.folder), "XDG_CACHE_HOME": str(self.folder)}
        return subprocess.run(
            [self.folder / "azolla", *arguments],
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=os.environ | environment,
        )

    def run(self, model, code_folder, fallback=False, **environment):
        """Gives the result, or the error's text."""
        onnx.save(model, self.folder / "model.onnx")
        result = self.command(
            *["run", "model.onnx", "-i", "xs=xs.npy", "-i", "start=start.npy", "-o", "out"],
            *["--provider", f"{JIT}:code_folder={code_folder}"],
            *["--config", f"session.disable_cpu_ep_fallback={int(not fallback)}"],
            **environment,
        )
        return np.load(self.folder / "out" / "y.npy") if result.returncode == 0 else result.stderr


@pytest.fixture
def bare(tmp_path):
    (tmp_path / "machine").mkdir()
    return Machine(tmp_path / "machine")


def compile_ahead(model, folder, *arguments, code=0):
    onnx.save(model, folder.with_suffix(".onnx"))
    command = [PROGRAM, "compile", folder.with_suffix(".onnx"), "-o", folder, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == code, result.stderr
    return result


def test_compiled_code_runs_without_llvm(bare, tmp_path):
    compile_ahead(cell(), tmp_path / "code")
    providers = json.loads(bare.command("devices", "--json").stdout)["providers"]
    assert "LLVM" in next(entry["reason"] for entry in providers if entry["name"] == JIT)
    support.assert_same(bare.run(cell(), tmp_path / "code"), run_on_cpu(cell(), FEEDS)[0])


def test_another_model_does_not_get_the_code(bare, tmp_path):
    compile_ahead(cell(), tmp_path / "code")
    other = cell("Sigmoid")
    assert "LLVM cannot be loaded" in bare.run(other, tmp_path / "code")
    got = bare.run(other, tmp_path / "code", fallback=True)
    support.assert_same(got, run_on_cpu(other, FEEDS)[0])


@needs_x86
def test_a_processor_takes_only_code_that_it_can_run(bare, tmp_path):
    result = compile_ahead(cell(), tmp_path / "code", "--isa", "avx512,neon", "--json")
    assert json.loads(result.stdout)["files"] == 4
    assert "LLVM cannot be loaded" in bare.run(cell(), tmp_path / "code", AZOLLA_ISA="avx2")
    compile_ahead(cell(), tmp_path / "lesser", "--isa", "baseline", "--isa", "neon")
    got = bare.run(cell(), tmp_path / "lesser")
    support.assert_same(got, run_on_cpu(cell(), FEEDS)[0])


def test_compile_reports_bad_requests(tmp_path):
    assert "sse9" in compile_ahead(cell(), tmp_path / "code", "--isa", "sse9", code=1).stderr
    (tmp_path / "taken").write_text("not a folder")
    assert "taken" in compile_ahead(cell(), tmp_path / "taken", code=1).stderr
    with pytest.raises(azolla.AzollaError, match="missing.*not a folder"):
        load_strictly(cell(), provider=(JIT, {"code_folder": str(tmp_path / "missing")}))
    with pytest.raises(azolla.AzollaError, match='no option "code_dir"'):
        load_strictly(cell(), provider=(JIT, {"code_dir": "."}))


def compile_source(body, declarations=""):
    replies = []
    receiver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(
        lambda _, address, size: replies.append(ctypes.string_at(address, size))
    )
    function = ctypes.CDLL(str(library_path("libazolla_jit_compiler.so"))).azl_jit_compile
    function.restype = ctypes.c_bool
    source = f"{declarations}\ndefine void @kernel(ptr %p) nounwind {{\n{body}\nret void\n}}"
    is_done = function(source.encode(), b"x86_64-unknown-linux-gnu", b"+sse2", receiver, None)
    return is_done, replies[0]


@pytest.mark.parametrize(
    ("body", "declarations", "reason"),
    [
        ("nonsense", "", b"expected instruction"),
        ("%a = add i32 %a, 1", "", b"reference their own value"),
        ("call void @puts(ptr %p)", "declare void @puts(ptr)", b"Symbols not found"),
        ("call void @llvm.x86.avx.vzeroall()", "", b"Cannot select"),
    ],
)
def test_llvm_fails_without_ending_the_process(body, declarations, reason):
    is_done, reply = compile_source(body, declarations)
    assert not is_done and reason in reply
    assert compile_source("store i32 1, ptr %p")[0]


def test_the_plan_shows_a_compiled_loop_as_one_step(tmp_path):
    onnx.save(cell(), tmp_path / "model.onnx")
    command = [PROGRAM, "info", tmp_path / "model.onnx", "--plan", "--provider", JIT, "--json"]
    output = subprocess.check_output(command, text=True)
    assert '"loop"' in output and '"depth": 1' not in output and "does not take" not in output
