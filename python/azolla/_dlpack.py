"""Shares tensors with other libraries through DLPack."""

import math
from typing import Any, NamedTuple

from . import _core, _values
from ._errors import InvalidArgument

# DLPack's DLDeviceType.
_DEVICE_TYPES = {"cpu": 1, "cuda": 2, "opencl": 4, "rocm": 10}
_PINNED_HOST_TYPES = {3: "cpu", 11: "cpu"}
_DEVICE_KINDS = {number: kind for kind, number in _DEVICE_TYPES.items()} | _PINNED_HOST_TYPES

# What a consumer means by giving no stream. Only these kinds of device have streams in DLPack.
_DEFAULT_STREAMS = {"cuda": 1, "rocm": 0}
_NO_SYNCHRONISATION = -1

# The names of the types that have each DLDataTypeCode.
_NAMES_BY_TYPE_CODE = {
    0: ["int8", "int16", "int32", "int64"],
    1: ["uint8", "uint16", "uint32", "uint64"],
    2: ["float16", "float32", "float64"],
    4: ["bfloat16"],
    5: ["complex64", "complex128"],
    6: ["bool"],
    10: ["float8_e4m3fn"],
    11: ["float8_e4m3fnuz"],
    12: ["float8_e5m2"],
    13: ["float8_e5m2fnuz"],
    14: ["float8_e8m0fnu"],
}
_TYPE_CODES = {
    _values.CODE_BY_NAME[name]: type_code
    for type_code, names in _NAMES_BY_TYPE_CODE.items()
    for name in names
}
_DTYPES = {(code, _core.dtype_bits(dtype), 1): dtype for dtype, code in _TYPE_CODES.items()}


class _Imported(NamedTuple):
    address: int
    shape: list[int]
    strides: list[int]
    element: tuple[int, int, int]  # The type code, the bits and the lanes.
    device_type: int
    device_index: int
    is_read_only: bool
    owner: object

    def is_dense(self) -> bool:
        return 0 in self.shape or all(
            size == 1 or stride == math.prod(self.shape[axis + 1 :])
            for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True))
        )


def device_of(tensor: _core.Value) -> tuple[int, int]:
    return _DEVICE_TYPES[tensor.device.kind], tensor.device.index


def is_on_device(source: Any) -> bool:
    """Whether `source` offers memory that the host cannot address."""
    describe = getattr(source, "__dlpack_device__", None)
    return describe is not None and _DEVICE_KINDS.get(describe()[0]) != "cpu"


def find_device(device_type: int, index: int) -> _core.Device:
    if device_type not in _DEVICE_KINDS:
        raise InvalidArgument(f"Azolla cannot use DLPack's device type {int(device_type)}")
    return _core.Device(_DEVICE_KINDS[device_type], index)


def to_capsule(tensor: _core.Value, stream: int | None, max_version: tuple[int, int] | None) -> Any:
    """The tensor is ready for work that is queued on the consumer's `stream`."""
    if tensor.dtype not in _TYPE_CODES:
        raise BufferError(f"DLPack cannot hold {_values.type_text(tensor.dtype)}")
    device = tensor.device
    if device.kind not in _DEFAULT_STREAMS:
        device.synchronize()
    elif stream != _NO_SYNCHRONISATION:
        device.make_wait(_DEFAULT_STREAMS[device.kind] if stream is None else stream)
    exported = _core.export_tensor(tensor, _TYPE_CODES[tensor.dtype], _DEVICE_TYPES[device.kind])
    return exported.__dlpack__(max_version=max_version)


def _capsule_of(source: Any) -> Any:
    if not hasattr(source, "__dlpack__"):
        return source
    device = find_device(*source.__dlpack_device__())
    keywords = {"stream": device.stream} if device.kind in _DEFAULT_STREAMS else {}
    try:
        return source.__dlpack__(max_version=(1, 1), **keywords)
    except TypeError:
        # The protocol's way of finding that a producer is older than version 1.
        return source.__dlpack__(**keywords)


def from_dlpack(source: Any) -> _core.Value:
    """Shares the memory of an array or a capsule, or copies it if it is read-only."""
    fields = _core.import_tensor(_capsule_of(source))
    if fields is None:
        raise TypeError(f"expected an array or an unused DLPack capsule, got {source!r:.60}")
    array = _Imported(*fields)
    if array.element not in _DTYPES:
        raise InvalidArgument(f"ONNX has no type for DLPack's (code, bits, lanes) {array.element}")
    if not array.is_dense():
        raise InvalidArgument("a tensor must be contiguous to be shared")
    device = find_device(array.device_type, array.device_index)
    tensor = _core.Value.at(device, _DTYPES[array.element], array.shape, array.address, array.owner)
    if not array.is_read_only:
        return tensor
    copy = _values.copy_to(device, tensor)
    device.synchronize()
    return copy
