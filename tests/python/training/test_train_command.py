"""`azolla train`."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import support
from training_support import assert_equal, initializers, perceptron, regularised, trainer_of

from azolla.__main__ import PROGRAM
from azolla.training import SGD, Checkpoint

SAMPLES = support.normal(200, 5)
CLASSES = SAMPLES[:, :3].argmax(1)
DATA = ["model.onnx", "-i", "x.npy", "--target", "y.npy"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """The files have the types that NumPy gives unless it is told otherwise."""
    monkeypatch.chdir(tmp_path)
    onnx.save(regularised(), "model.onnx")
    np.save("x.npy", SAMPLES.astype(np.float64))
    np.save("y.npy", CLASSES.astype(np.float64))


def train(options, code=0, data=DATA):
    command = [PROGRAM, "train", *data, *options.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == code, result.stderr
    return result


def test_it_learns_and_reports():
    updates = "--lr 0.03 --schedule cosine --warmup-steps 5 --max-gradient-norm 1"
    result = train(f"--epochs 12 {updates} -o trained.onnx")
    lines = result.stdout.splitlines()
    assert lines[0] == "Training 70 parameters in 4 tensors on 180 samples, validating on 20"
    assert lines[12].startswith("Epoch 12/12  loss ")
    assert "validation loss" in lines[12] and "accuracy" in lines[12]
    assert "Epoch 12/12: 100%" in result.stderr
    [scores] = support.run_onnxruntime(onnx.load("trained.onnx"), {"x": SAMPLES})
    assert (scores.argmax(1) == CLASSES).mean() > 0.9


def test_the_figures_are_those_of_a_trainer():
    onnx.save(perceptron(), "model.onnx")
    options = "--optimizer sgd --lr 0.1 --batch-size 64 --no-shuffle --trainable w? --frozen w1"
    validation = "--val-input x=x.npy --val-target y.npy"
    [epoch] = json.loads(train(f"{options} {validation} -o trained.onnx --json").stdout)["epochs"]
    trainer = trainer_of(perceptron(), "w2", optimizer=SGD(0.1))
    for start in range(0, 200, 64):
        trainer.train_step(SAMPLES[start : start + 64], CLASSES[start : start + 64])
    support.assert_same(initializers("trained.onnx")["w2"], trainer.get_parameter("w2"))
    assert epoch["validation_loss"] == pytest.approx(trainer.eval_step(SAMPLES, CLASSES), 1e-5)
    assert epoch["validation_accuracy"] == (trainer.predict(SAMPLES)[0].argmax(1) == CLASSES).mean()


@pytest.mark.parametrize("size", [20, 32])
def test_a_fixed_batch_size_is_reached_by_accumulating(size):
    model = perceptron()
    onnx.save(model, "model.onnx")
    train(f"--batch-size {size} --optimizer sgd --lr 0.1 -o free.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 4
    onnx.save(model, "model.onnx")
    train(f"--batch-size {size} --optimizer sgd --lr 0.1 -o fixed.onnx")
    assert_equal(initializers("fixed.onnx"), initializers("free.onnx"), 1e-5)
    assert "multiple of 4, which the model fixes" in train("--batch-size 6 -o o.onnx", 1).stderr


def test_the_forms_that_files_have():
    text = "(float[n, 1, 5] x) => (float[n, 3] y) { flat = Flatten(x) y = MatMul(flat, w) }"
    onnx.save(support.parse(text, w=support.normal(5, 3)), "model.onnx")
    figures = []
    for target in (CLASSES[:, None], np.eye(3)[CLASSES], np.eye(3, dtype=int)[CLASSES]):
        np.save("y.npy", target)
        [epoch] = json.loads(train("-o trained.onnx --json").stdout)["epochs"]
        figures.append([epoch["loss"], epoch["validation_accuracy"]])
    np.testing.assert_allclose(figures[1:], [figures[0]] * 2, 1e-5)


def test_labels_of_tokens_may_be_floats():
    text = "(float[n, t, 5] x) => (float[n, t, 3] y) { y = MatMul(x, w) }"
    onnx.save(support.parse(text, w=support.normal(5, 3)), "model.onnx")
    np.save("x.npy", SAMPLES.reshape(50, 4, 5))
    np.save("y.npy", CLASSES.reshape(50, 4).astype(float))
    assert "accuracy" in train("-o trained.onnx").stdout


def test_resuming_keeps_the_settings_and_the_bits():
    options = (
        "--lr 0.01 --seed 3 --accumulation-steps 4 --lora w2 --trainable scale --batch-size 16"
    )
    train(f"{options} --epochs 4 -o straight.onnx")
    train(f"{options} --epochs 2 --checkpoint state")
    assert "--resume" in train("--checkpoint state", 1).stderr
    assert "seed 3" in train("--checkpoint state --resume --seed 4", 1).stderr
    assert (
        "Resuming after step 6"
        in train("--checkpoint state --resume --epochs 4 -o resumed.onnx").stdout
    )
    assert Path("resumed.onnx").read_bytes() == Path("straight.onnx").read_bytes()
    train("--checkpoint state --restart")


def test_resuming_without_the_validation_files_keeps_the_samples():
    train("--val-input x.npy --val-target y.npy --checkpoint state")
    assert "on 200 samples" in train("--checkpoint state --resume --epochs 2").stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_resuming_after_a_signal(stop):
    options = "--epochs 100000 --batch-size 7 --checkpoint state --save-every 3"
    command = [PROGRAM, "train", *DATA, *options.split()]
    # A shell's background jobs, and all that they start, ignore SIGINT.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        next(line for line in process.stdout if line.startswith(b"Epoch 2/"))
        process.send_signal(stop)
        process.communicate()
    assert process.returncode == -stop
    epochs = json.loads(Checkpoint.load("state").metadata["property.azolla.train"])["epoch"] + 2
    train(f"--epochs {epochs} --checkpoint state --resume -o resumed.onnx")
    train(f"--epochs {epochs} --batch-size 7 -o straight.onnx")
    assert Path("resumed.onnx").read_bytes() == Path("straight.onnx").read_bytes()


@pytest.mark.parametrize("batch_size", [8, 200])
def test_nan_keeps_the_last_good_checkpoint(batch_size):
    np.save("y.npy", SAMPLES[:, :3])
    train(f"--loss mse --optimizer sgd --batch-size {batch_size} --val-split 0 --checkpoint state")
    good = Path("state").read_bytes()
    result = train("--checkpoint state --resume --epochs 9 --lr 1e38 -o trained.onnx", 1)
    assert "NaN" in result.stderr or "infinite" in result.stderr
    assert "the last good checkpoint" in result.stderr
    assert Path("state").read_bytes() == good
    assert not Path("trained.onnx").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-i x.npy --target y.npy", "nothing would be kept"),
        ("-i x.npy --target y.npy -o absent/o.onnx", "absent"),
        ("-i x.npy --target y.npy --checkpoint model.onnx --restart", "both a model"),
        ("-i x.npy --target y.npy --checkpoint absent --resume", "absent"),
        ("-i x.npy --target y.npy -o ./y.npy", "holds samples"),
        ("-i x.npy --target y.npy --checkpoint x.npy --restart", "holds samples"),
        ("-i x.npy -o o.onnx", "file for the target"),
        ("--target y.npy -o o.onnx", 'no file for the input "x"'),
        ("-i z=x.npy --target y.npy -o o.onnx", '"z"'),
        ("-i x.npy --target short.npy -o o.onnx", "has 7 samples"),
        ("-i x.npy --target halves.npy -o o.onnx", "int64 cannot hold"),
        ("-i y.npy --target y.npy -o o.onnx", r"expected float32[n,5]"),
        ("-i x.npy --target y.npy -o o.onnx --batch-size 0", "batch size"),
        ("-i x.npy --target y.npy -o o.onnx --val-split 1", "split"),
        ("-i x.npy --target y.npy -o o.onnx --trainable head.*", "no weight matches"),
    ],
)
def test_mistakes(options, message):
    np.save("short.npy", CLASSES[:7])
    np.save("halves.npy", CLASSES / 2)
    assert message in train(options, 1, data=["model.onnx"]).stderr
    assert not Path("o.onnx").exists()
