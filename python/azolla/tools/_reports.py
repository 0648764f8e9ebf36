"""What the tools return: the same dictionaries that their commands print with `--json`."""

from typing import Any, Literal, TypedDict


class WrittenFile(TypedDict):
    path: str
    bytes: int


class Value(TypedDict, total=False):
    """A size is a number, a name or an expression, or None where nothing is known of it."""

    name: str
    type: str
    op_type: str
    dtype: str
    shape: list[int | str | None]
    description: str


class SourceNode(TypedDict):
    """A node of the ONNX model. One without a name goes by that of its first output."""

    name: str
    op_type: str


class Step(TypedDict):
    operator: str
    text: str
    provider: str | None
    depth: int
    nodes: list[SourceNode]


class Remark(TypedDict):
    nodes: list[SourceNode]
    text: str


class InfoReport(TypedDict, total=False):
    graph_name: str
    producer_name: str
    producer_version: str
    ir_version: int
    opsets: dict[str, int]
    metadata: dict[str, str]
    inputs: list[Value]
    overridable_inputs: list[Value]
    outputs: list[Value]
    operators: list[dict[str, Any]]
    weights: list[dict[str, Any]]
    unsupported: list[str]
    shapes: list[Value]
    plan: str
    steps: list[Step]
    remarks: list[Remark]
    plan_error: str


class FixShapesReport(TypedDict):
    inputs: list[Value]
    outputs: list[Value]
    files: list[WrittenFile]


class ProfiledNode(TypedDict):
    """The time is that of all its calls in one run; operations and bytes are those of one call."""

    name: str
    op_type: str
    kernel: str
    provider: str
    nodes: list[SourceNode]
    calls: int
    time_ms: float
    time_share: float
    gflops: float
    gbps: float
    limit_share: float | None
    bound: Literal["compute", "memory"] | None
    operations: float
    is_integer: bool
    input_bytes: int
    output_bytes: int
    weight_bytes: int
    inputs: list[str]
    outputs: list[str]


class ProfileReport(TypedDict):
    model: str
    inputs: list[Value]
    providers: list[str]
    cpu: str
    instruction_set: str
    threads: int
    runs: int
    run_ms: float
    weight_bytes: int
    peak_memory_bytes: int
    limits: dict[str, float]
    kernels: list[dict[str, Any]]
    nodes: list[ProfiledNode]
    files: list[str]


class Deviation(TypedDict, total=False):
    """`unequal` counts the elements that must be equal and are not: all but finite floats."""

    name: str
    node: str
    op_type: str
    agrees: bool
    max_error: float
    largest: float
    relative_error: float | None
    cosine: float | None
    unequal: int
    elements: int
    mismatch: str


class CompareReport(TypedDict):
    reference: dict[str, Any]
    candidate: dict[str, Any]
    inputs: list[Value]
    rtol: float
    atol: float
    tensor_count: int
    outputs: list[Deviation]
    tensors: list[Deviation]
    first_divergence: Deviation | None
    failed: int


class QuantizeReport(TypedDict, total=False):
    mode: str
    changed: dict[str, int]
    opset: int
    bytes_before: int
    bytes_after: int
    outputs: list[Deviation]
    measured_on: dict[str, Any]
    unmeasured: str
    files: list[WrittenFile]
