"""The architectures, with seeded random weights, which take as long to run as trained ones."""

from pathlib import Path

import timm
import torch
import transformers

TITLES = {"resnet50": "ResNet-50", "bert": "BERT-base, 128 tokens", "vit": "ViT-B/16"}


class _Bert(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens).last_hidden_state


def build(name: str) -> torch.nn.Module:
    """In float32, on the device."""
    torch.manual_seed(0)
    if name == "bert":
        return _Bert().eval().cuda()
    if name == "vit":
        return timm.create_model("vit_base_patch16_224").eval().cuda()
    model = timm.create_model("resnet50", zero_init_last=False).cuda()
    with torch.no_grad():
        for _ in range(30):  # Running statistics that keep the activations in float16's range.
            model(sample(name, 8).float())
    return model.eval()


def sample(name: str, batch: int) -> torch.Tensor:
    torch.manual_seed(batch)
    if name == "bert":
        return torch.randint(1000, 30000, (batch, 128), device="cuda")
    return torch.randn(batch, 3, 224, 224, device="cuda", dtype=torch.float16)


def export(model: torch.nn.Module, name: str, path: Path) -> None:
    torch.onnx.export(
        model,
        (sample(name, 2),),
        path,
        dynamo=False,
        opset_version=17,
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": {0: "batch"}},
    )
