"""What a model says about itself."""

import dataclasses

from . import _core, _values


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or an output.

    Attributes:
        name: Its name in the model.
        type: As ONNX spells it, such as "tensor(float)".
        shape: For each axis a size, a name or None. Empty also where the rank is not known.
    """

    name: str
    type: str
    shape: list[int | str | None]


@dataclasses.dataclass(frozen=True)
class ModelMetadata:
    """The descriptive fields of a model."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def node_arg(name: str, declared: _values.Type) -> NodeArg:
    is_optional = declared.kind == _values.Kind.OPTIONAL
    shaped = declared.element if is_optional and declared.element else declared
    return NodeArg(name, declared.text, list(shaped.shape or []))


def metadata_of(session: _core.Session) -> ModelMetadata:
    return ModelMetadata(
        producer_name=session._native_property("producer_name"),
        graph_name=session._native_property("graph_name"),
        domain=session._native_property("domain"),
        description=session._native_property("description"),
        graph_description=session._native_property("graph_description"),
        version=int(session._native_property("version")),
        custom_metadata_map=session._native_metadata(),
    )
