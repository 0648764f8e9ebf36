"""Small models that stand for a kind, and have no pretrained original."""

from pathlib import Path

import numpy as np
import skl2onnx
import torch
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestRegressor

from bench import samples
from bench.export.pytorch import Input, export


def lstm(path: Path) -> str:
    torch.manual_seed(0)
    model = torch.nn.LSTM(128, 128, num_layers=2, batch_first=True)

    def encode(sequence: torch.Tensor) -> torch.Tensor:
        return model(sequence)[0]

    axes = {0: "batch", 1: "steps"}
    inputs = {"x": Input(torch.zeros(1, 32, 128), axes)}
    how = export(path, "TorchScript", model, inputs, {"y": axes}, encode)
    return f"seeded random weights; {how}"


def mlp(path: Path) -> str:
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(32, 64),
        torch.nn.ReLU(),
        torch.nn.Linear(64, 64),
        torch.nn.ReLU(),
        torch.nn.Linear(64, 4),
    )
    inputs = {"x": Input(torch.zeros(2, 32), {0: "batch"})}
    how = export(path, "TorchScript", model, inputs, {"y": {0: "batch"}})
    return f"seeded random weights; {how}"


def trees(path: Path) -> str:
    features = samples.noise(10_000, 32)
    target = np.sin(2 * features).sum(axis=1) + features[:, 0] * features[:, 1]
    forest = RandomForestRegressor(100, max_depth=10, max_features="sqrt", random_state=0)
    forest.fit(features, target)
    model = skl2onnx.convert_sklearn(
        forest,
        initial_types=[("x", FloatTensorType([None, features.shape[1]]))],
        target_opset={"": 17, "ai.onnx.ml": 3},
    )
    path.write_bytes(model.SerializeToString())
    return f"a random forest fitted to seeded synthetic data; skl2onnx {skl2onnx.__version__}"
