"""What is particular to the oneDNN provider. The operators' own tests run on it as well."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, f32, load, normal, parse, single_node

import azolla

DNNL = ["DnnlExecutionProvider"]


def network(element="float", dtype=np.float32):
    """Odd channel counts make blocked layouts pad; `a` is both a summand and an output."""
    shapes = {"w1": (20, 3, 3, 3), "w2": (20, 20, 3, 3), "w3": (20, 1, 3, 3), "bias": (20,)}
    return parse(
        f"""({element}[N,3,H,W] x) => ({element}[N,20,h,w] y, {element}[N,20,H,W] a) {{
            c1 = Conv<pads=[1,1,1,1]>(x, w1, bias)
            a = Relu(c1)
            c2 = Conv<pads=[1,1,1,1]>(a, w2)
            s2 = Add(c2, a)
            b = Relu(s2)
            c3 = Conv<pads=[1,1,1,1], group=20>(b, w3)
            s3 = Add(c3, b)
            y = MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(s3)
        }}""",
        **{name: (normal(*shape) / 8).astype(dtype) for name, shape in shapes.items()},
    )


def compare(session, model, x, tolerance=None):
    expected = load(model, providers=[]).run(None, {"x": x})
    assert_same(session.run(None, {"x": x}), expected, tolerance)


def without_fallback(model):
    options = azolla.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return azolla.InferenceSession(model.SerializeToString(), options, DNNL)


def test_a_network_is_one_part_for_more_shapes_than_are_kept():
    model = network()
    session = load(model, providers=DNNL)
    assert session.get_plan().count("call(") == 1
    for size in [*range(2, 40), 2]:
        compare(session, model, normal(1 + size % 2, 3, size, 5))


def test_bfloat16():
    model = network("bfloat16", ml_dtypes.bfloat16)
    compare(load(model, providers=DNNL), model, normal(2, 3, 9, 8, dtype=ml_dtypes.bfloat16))


def test_an_empty_batch():
    model = network()
    compare(load(model, providers=DNNL), model, normal(0, 3, 6, 6))


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_post_ops_do_not_lose_non_finite_values(odd):
    model = network()
    x = normal(1, 3, 12, 12)
    x[0, 1, 2, 3] = odd
    session = load(model, providers=DNNL)
    assert not np.isfinite(session.run(None, {"x": x})[0]).all()
    compare(session, model, x)


def test_a_weight_that_is_not_a_number():
    weights = normal(8, 4)
    weights[3, 2] = np.nan
    model = parse("(float[2,8] x) => (float[2,4] y) { p = MatMul(x, w) y = Relu(p) }", w=weights)
    (y,) = load(model, providers=DNNL).run(None, {"x": normal(2, 8)})
    assert np.isnan(y).tolist() == [[False, False, True, False]] * 2


def test_a_dense_block_needs_no_cpu():
    model = parse(
        """(float[B,T,32] x) => (float[B,T,32] y) {
            p = MatMul(x, up)
            q = Add(p, bias)
            g = Gelu(q)
            d = MatMul(g, down)
            s = Add(d, x)
            y = LayerNormalization(s, gain)
        }""",
        up=normal(32, 48) / 4,
        bias=normal(48),
        down=normal(48, 32) / 4,
        gain=normal(32),
    )
    compare(without_fallback(model), model, normal(2, 7, 32))


def test_fallback_is_an_error_that_names_the_node():
    model, _ = single_node("Sin", [f32([1, 2])])
    with pytest.raises(azolla.AzollaError, match='Sin "node".*DnnlExecutionProvider does not take'):
        without_fallback(model)


def test_many_callers():
    model = network()
    session = load(model, providers=DNNL)
    images = [normal(1, 3, 6 + i % 3, 7, seed=i) for i in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: compare(session, model, x), images))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_runs_the_parents_session():
    model = network()
    session = load(model, providers=DNNL)
    arguments = (session, model, normal(2, 3, 64, 64))
    compare(*arguments)
    child = multiprocessing.get_context("fork").Process(target=compare, args=arguments, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def in_new_process(tmp_path, model, code, **environment):
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    script = f"import os, sys, azolla, numpy as np\npath = sys.argv[1]\n{code}"
    command = [sys.executable, "-c", script, path]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_thread_option_bounds_all_threads(tmp_path, threads):
    code = f"""
before = len(os.listdir("/proc/self/task"))
options = azolla.SessionOptions()
options.intra_op_num_threads = {threads}
session = azolla.InferenceSession(path, options, {DNNL})
session.run(None, {{"x": np.ones((4, 3, 96, 96), np.float32)}})
print(len(os.listdir("/proc/self/task")) - before)"""
    assert int(in_new_process(tmp_path, network(), code)) == threads - 1


def test_what_only_reference_code_serves_is_not_claimed(tmp_path):
    code = f"print(azolla.InferenceSession(path, providers={DNNL}).get_plan())"
    model = network("bfloat16", ml_dtypes.bfloat16)
    assert "call(" not in in_new_process(tmp_path, model, code, DNNL_MAX_CPU_ISA="AVX2")


CHANNELS = {"v": normal(8), "w": normal(8, 8, 3, 3) / 8, "m": normal(8, 8), "low": f32(-1)}


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Conv(x, w, v)",
        "y = ConvTranspose(x, w)",
        "y = MaxPool<kernel_shape=[2,2]>(x)",
        "y = GlobalAveragePool(x)",
        "y = GlobalMaxPool(x)",
        "a = Abs(v)  y = BatchNormalization(x, v, v, v, a)",
        "y = InstanceNormalization(x, v, v)",
        "t = Transpose<perm=[0,1,3,2]>(x)  p = MatMul(x, t)  y = Softmax(p)",
        "c = Clip(x, low)  s = Sub(c, x)  y = Sigmoid(s)",
        """c = Conv(x, w, v)  r = Relu(c)  p = AveragePool<kernel_shape=[2,2]>(r)  t = Tanh(p)
           g = GlobalAveragePool(t)  f = Flatten(g)  y = Gemm(f, m, v)""",
    ],
)
def test_the_work_around_the_layers_needs_no_cpu(nodes):
    model = parse(f"(float[N,8,9,7] x) => (y) {{ {nodes} }}", **CHANNELS)
    session = without_fallback(model)
    x = normal(2, 8, 9, 7)
    compare(session, model, x)
    x[1, 2, 3, 4] = np.nan
    compare(session, model, x)


@pytest.mark.parametrize("code", [np.uint8, np.int8])
@pytest.mark.parametrize("activation", ["Identity(p)", "Relu(p)", "Clip(p, low, high)", "Tanh(p)"])
@pytest.mark.parametrize("product", ["Conv<pads=[1,1,1,1]>(d, v, bias)", "MatMul(d, v)"])
def test_quantised_layers(product, activation, code):
    """The scales are powers of two, so only a tanh can round otherwise than on the CPU."""
    shape = (8, 8, 3, 3) if product.startswith("Conv") else (7, 20)
    model = parse(
        f"""(float[N,8,9,7] x) => (y) {{
            q = QuantizeLinear(x, scale, zero)  d = DequantizeLinear(q, scale, zero)
            v = DequantizeLinear(w, fine)  p = {product}  a = {activation}
            r = QuantizeLinear(a, scale, zero)  y = DequantizeLinear(r, scale, zero) }}""",
        w=(normal(*shape) * 30).astype(np.int8),
        bias=np.round(normal(8) * 4) / 4,
        scale=f32(2**-5),
        fine=f32(2**-8),
        zero=code(100),
        low=f32(-0.5),
        high=f32(0.75),
    )
    tolerance = 2**-5 if activation.startswith("Tanh") else 0
    compare(load(model, providers=DNNL), model, normal(2, 8, 9, 7), tolerance)


@pytest.mark.parametrize("outputs", [16, 21, 48])
def test_quantised_groups_of_any_size(outputs):
    model = parse(
        """(uint8[2,9,5,6] x) => (y) {
            y = QLinearConv<group=3>(x, scale, zero, w, scales, zeros, scale, zero) }""",
        w=(normal(3 * outputs, 3, 3, 3) * 30).astype(np.int8),
        scales=f32(2.0 ** -(7 + np.arange(3 * outputs) % 5)),
        zeros=np.zeros(3 * outputs, np.int8),
        scale=f32(2**-5),
        zero=np.uint8(100),
    )
    compare(load(model, providers=DNNL), model, (normal(2, 9, 5, 6) * 20 + 100).astype(np.uint8))


@pytest.mark.parametrize("nodes", ["y = Conv(x, w)", "y = MatMul(x, m)"])
def test_symbolic_channels_are_those_of_the_weights(nodes):
    model = parse(f"(float[N,C,H,W] x) => (y) {{ {nodes} }}", **CHANNELS)
    compare(without_fallback(model), model, normal(2, 8, 9, 8))
