"""Quantised forms of the float models, made with ONNX Runtime's tools."""

import shutil
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from bench import cache, samples

_TOOL = f"quantised by ONNX Runtime {onnxruntime.__version__}"


def four_bit(path: Path, original: Path) -> str:
    quantiser = MatMulNBitsQuantizer(
        onnx.load(original), block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantiser.process()
    quantiser.model.save_model_to_file(str(path), use_external_data_format=True)
    _copy_tokens(original, path)
    return f"{original.parent.name} {_TOOL}: MatMulNBits, blocks of 32, accuracy_level 4"


def dynamic_int8(path: Path, original: Path, reduce_range: bool) -> str:
    quantization.quantize_dynamic(
        onnx.load(original),
        path,
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
        reduce_range=reduce_range,
    )
    _copy_tokens(original, path)
    return f"{original.parent.name} {_TOOL}: dynamic int8, per channel, {_range(reduce_range)}"


def static_int8(path: Path, original: Path, reduce_range: bool) -> str:
    quantization.quantize_static(
        onnx.load(original),
        path,
        _Photos(),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
        reduce_range=reduce_range,
    )
    return f"{original.parent.name} {_TOOL}: QDQ uint8 by int8, per channel, {_range(reduce_range)}"


class _Photos:
    """Calibration data, in the form of ONNX Runtime's CalibrationDataReader."""

    def __init__(self) -> None:
        self._feeds = ({"image": samples.photos(1, 224, 224, seed)} for seed in range(1, 17))

    def get_next(self) -> dict[str, samples.Array] | None:
        return next(self._feeds, None)


def _range(reduce_range: bool) -> str:
    return "reduce_range" if reduce_range else "full range"


def _copy_tokens(original: Path, path: Path) -> None:
    shutil.copy(original.with_name(cache.TOKENS_FILE), path.parent)
