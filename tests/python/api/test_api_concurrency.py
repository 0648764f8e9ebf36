"""Threads, signals and fork. Each endless run would hang its test if it could not be stopped."""

import concurrent.futures
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
import support

import azolla

COUNTER = """(int64 trips) => (float total) {
    total = Loop(trips, , zero) <body = body(int64 i, bool go, float x) => (bool more, float y) {
        more = Identity(go)
        y = Add(x, one)
    }>
}"""
ENDLESS = {"trips": support.i64(2**62)}


@pytest.fixture(scope="module")
def counter():
    return support.parse(COUNTER, zero=support.f32(0), one=support.f32(1))


@pytest.fixture(scope="module")
def layer():
    text = "(float[n, 256] x) => (float[n, 256] y) { h = MatMul(x, w) y = Relu(h) }"
    return support.load(support.parse(text, w=support.normal(256, 256)))


def run_script(model, tmp_path, script):
    onnx.save(model, tmp_path / "model.onnx")
    prelude = "import azolla, sys\nsession = azolla.InferenceSession(sys.argv[1])\n"
    command = [sys.executable, "-c", prelude + script, tmp_path / "model.onnx"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_many_threads_share_a_session(layer):
    inputs = [support.normal(rows, 256) for rows in range(64)]
    expected = [layer.run(None, {"x": x})[0] for x in inputs]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda x: layer.run(None, {"x": x})[0], inputs * 4)
    support.assert_same(list(results), expected * 4, 0)


def test_terminate_from_another_thread(counter):
    session = support.load(counter)
    options = azolla.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    with pytest.raises(azolla.Cancelled):
        session.run(None, ENDLESS, options)
    options.terminate = False
    assert session.run(None, {"trips": 3}, run_options=options) == [3]


def test_a_state_serves_one_thread_at_a_time():
    text = COUNTER.replace("(int64 trips)", "(int64 trips, float zero)")
    state = support.load(support.parse(text, one=support.f32(1))).create_state({"total": "zero"})
    state.run(None, {"trips": 3})
    options = azolla.RunOptions()
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(state.run, None, ENDLESS, options) for _ in range(2)]
        concurrent.futures.wait(runs, 60, concurrent.futures.FIRST_COMPLETED)
        options.terminate = True
    assert {type(run.exception()) for run in runs} == {azolla.InvalidArgument, azolla.Cancelled}
    assert state.run(["total"], {"trips": 2}) == [5]


def test_ctrl_c(counter):
    session = support.load(counter)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            session.run(None, ENDLESS)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert session.run(None, {"trips": 3}) == [3]


@pytest.mark.parametrize("trips", [1, 2**62])
def test_exit_while_a_daemon_thread_runs(counter, tmp_path, trips):
    script = f"""
import threading, time
def work():
    while True:
        session.run(None, {{"trips": {trips}}})
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
threading.Thread(target=work, daemon=True).start()
sys.modules["slow"] = Slow()
time.sleep(0.05)
"""
    result = run_script(counter, tmp_path, script)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork(layer):
    feed = {"x": support.normal(512, 256)}
    (expected,) = layer.run(None, feed)
    child = os.fork()
    if child == 0:
        code = 1
        try:
            signal.alarm(60)
            code = 0 if np.array_equal(layer.run(None, feed)[0], expected) else 1
        finally:
            os._exit(code)
    assert os.waitpid(child, 0)[1] == 0
    support.assert_same(layer.run(None, feed), [expected], 0)
