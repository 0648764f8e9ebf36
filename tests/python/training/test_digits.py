"""A small convolutional network learns scikit-learn's digits."""

import numpy as np
import sklearn.datasets
import support
from training_support import exported, trainer_of

from azolla.training import AdamW, CosineSchedule

NETWORK = """(float[n, 1, 8, 8] x) => (float[n, 10] y) {
    c1 = Conv<pads = [1, 1, 1, 1]>(x, w1)
    n1 = BatchNormalization(c1, scale1, bias1, mean1, variance1)
    r1 = Relu(n1)
    c2 = Conv<pads = [1, 1, 1, 1]>(r1, w2, bias2)
    r2 = Relu(c2)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r2)
    flat = Flatten(pooled)
    kept = Dropout(flat, ratio)
    y = Gemm(kept, w3, bias3)
}"""


def test_it_reaches_97_percent_on_held_out_digits(tmp_path):
    digits = sklearn.datasets.load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    random = np.random.default_rng(0)
    held_out, seen = np.split(random.permutation(len(images)), [360])
    model = support.parse(
        NETWORK,
        w1=support.normal(16, 1, 3, 3) / 3,
        scale1=np.ones(16, "f"),
        bias1=np.zeros(16, "f"),
        mean1=np.zeros(16, "f"),
        variance1=np.ones(16, "f"),
        w2=support.normal(32, 16, 3, 3) / 12,
        bias2=np.zeros(32, "f"),
        ratio=support.f32(0.2),
        w3=support.normal(512, 10) / 23,
        bias3=np.zeros(10, "f"),
    )
    epochs, batches = 8, 45
    schedule = CosineSchedule(epochs * batches, warmup_steps=20)
    trainer = trainer_of(model, optimizer=AdamW(0.005), schedule=schedule)
    for _ in range(epochs):
        for batch in np.array_split(random.permutation(seen), batches):
            trainer.train_step(images[batch], digits.target[batch])

    [scores] = support.run_onnxruntime(exported(trainer, tmp_path), {"x": images[held_out]})
    accuracy = (scores.argmax(1) == digits.target[held_out]).mean()
    print(f"{accuracy:.1%} of the held-out digits are right")
    assert accuracy >= 0.97
