"""Checks that training steps run wholly on the device, and match the CPU.

python -m gpu.training
"""

import numpy as np
from gpu import devices
from support import assert_same, i64, normal, parse

import azolla
from azolla.training import SGD, Trainer

CONVOLUTIONAL = parse(
    """(float[n, 3, 12, 12] x) => (y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, first)
        b = BatchNormalization(a, gain, bias, mean, variance)
        c = Relu(b)
        d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
        e = Conv<group = 8, strides = [2, 2]>(d, depthwise)
        f = GlobalAveragePool(e)
        g = Flatten(f)
        y = Gemm<transB = 1>(g, head) }""",
    first=normal(8, 3, 3, 3) / 4,
    gain=1 + normal(8) / 4,
    bias=normal(8, seed=1),
    mean=np.zeros(8, np.float32),
    variance=np.ones(8, np.float32),
    depthwise=normal(8, 1, 3, 3) / 3,
    head=normal(5, 8),
)

TRANSFORMER = parse(
    """(int64[n, t] x) => (y) {
        a = Gather(table, x)
        b = LayerNormalization(a, gain)
        q = MatMul(b, query)
        c = Attention<q_num_heads = 2, kv_num_heads = 2, is_causal = 1>(q, b, b)
        d = Gelu(c)
        e = Dropout(d)
        f = Add(a, e)
        y = MatMul(f, head) }""",
    table=normal(11, 16),
    gain=1 + normal(16) / 4,
    query=normal(16, 16) / 4,
    head=normal(16, 11) / 4,
)


def check(title, model, x, labels):
    options = azolla.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    source = model.SerializeToString()
    ours = Trainer(source, optimizer=SGD(0.1), sess_options=options, providers=[devices.PROVIDER])
    reference = Trainer(source, optimizer=SGD(0.1))
    assert ours.get_providers()[0] == devices.PROVIDER
    for _ in range(2):
        losses = [trainer.train_step({"x": x}, labels) for trainer in (ours, reference)]
        np.testing.assert_allclose(*losses, rtol=1e-5)
    for name in ours.trainable_names:
        assert_same(ours.get_parameter(name), reference.get_parameter(name), 1e-5)
    print(f"{title}: two steps on the device match the CPU", flush=True)


if __name__ == "__main__":
    check("A convolutional network", CONVOLUTIONAL, normal(6, 3, 12, 12), i64([0, 1, 2, 3, 4, 0]))
    tokens = np.random.default_rng(0).integers(0, 11, (3, 8))
    check("A transformer", TRANSFORMER, tokens[:, :-1].copy(), tokens[:, 1:].copy())
