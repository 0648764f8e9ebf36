"""Image classifiers."""

from pathlib import Path

import timm
import torch
import transformers

from bench import samples
from bench.export.pytorch import Exporter, Input, export

_ANY_IMAGE = {0: "batch", 2: "height", 3: "width"}
_LOGITS = {"logits": {0: "batch"}}


def convolutional(path: Path, name: str, exporter: Exporter) -> str:
    try:
        model = timm.create_model(name, pretrained=True)
        weights = f"timm/{name}"
    except OSError as error:
        print(f"timm/{name} cannot be downloaded, so its weights will be random: {error}")
        model = _randomly_initialised(name)
        weights = f"the architecture of timm/{name} with seeded random weights"
    inputs = {"image": Input(_example(), _ANY_IMAGE)}
    return f"{weights}; {export(path, exporter, model, inputs, _LOGITS)}"


def vit(path: Path, exporter: Exporter, any_size: bool) -> str:
    """With `any_size`, the graph resizes the position embeddings to fit each image."""
    name = "google/vit-base-patch16-224"
    model = transformers.ViTForImageClassification.from_pretrained(name)

    def classify(image: torch.Tensor) -> torch.Tensor:
        return model(image, interpolate_pos_encoding=any_size).logits

    image = Input(_example(256, 192), _ANY_IMAGE) if any_size else Input(_example(), {0: "batch"})
    return f"{name}; {export(path, exporter, model, {'image': image}, _LOGITS, classify)}"


def _example(height: int = 224, width: int = 224) -> torch.Tensor:
    return torch.from_numpy(samples.photos(2, height, width))


def _randomly_initialised(name: str) -> torch.nn.Module:
    """Fits the batch norms to sample images, so that activations neither vanish nor explode."""
    torch.manual_seed(0)
    model = timm.create_model(name, pretrained=False)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.5, 1.0)
            torch.nn.init.normal_(module.bias, 0.5, 0.3)
        elif isinstance(module, torch.nn.Conv2d | torch.nn.Linear) and module.bias is not None:
            torch.nn.init.normal_(module.bias, 0.0, 0.1)
    with torch.no_grad():
        model.train()(torch.from_numpy(samples.photos(16, 224, 224)))
    return model
