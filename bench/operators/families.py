"""The cases of each family, on shapes that real models have."""

import numpy as np

from bench.operators.case import Case, Input, f32, floats, i64, indices, typed, weights

MAP = floats(1, 64, 112, 112)
TOKENS = floats(8, 128, 768)
LOGITS = floats(8, 50257)


def _resize(title: str, x: Input, scale: float, attributes: str) -> Case:
    scales = f32([1, 1] + [scale] * (len(x.shape) - 2))
    return Case(title, f"y = Resize<{attributes}>(x, , scales)", x=x, scales=scales)


def _transpose(title: str, x: Input, *order: int) -> Case:
    return Case(title, f"y = Transpose<perm={list(order)}>(x)", x=x)


def _reduce(operator: str, title: str, x: Input, *axes: int) -> Case:
    return Case(f"{operator}, {title}", f"y = {operator}(x, axes)", x=x, axes=i64(axes))


def _top(title: str, x: Input, k: int) -> Case:
    return Case(title, "y, positions = TopK(x, k)", x=x, k=i64([k]))


def _einsum(equation: str, a: Input, b: Input) -> Case:
    return Case(equation, f'y = Einsum<equation="{equation}">(a, b)', a=a, b=b)


def _unary(operator: str, x: Input = TOKENS) -> Case:
    return Case(f"{operator}, {x.dtype}", f"y = {operator}(x)", x=x)


def _binary(operator: str, title: str, a: Input, b: Input) -> Case:
    return Case(f"{operator}, {title}", f"y = {operator}(a, b)", a=a, b=b)


def _cast(source: str, target: str, code: int) -> Case:
    return Case(f"{source} to {target}", f"y = Cast<to={code}>(x)", x=typed(source, 8, 128, 768))


RESIZE = [
    _resize("nearest, doubled", floats(1, 128, 40, 40), 2, 'mode="nearest"'),
    _resize("linear, doubled", floats(1, 64, 64, 64), 2, 'mode="linear"'),
    _resize("linear, a photo reduced", floats(1, 3, 1080, 1920), 0.25, 'mode="linear"'),
    _resize("linear, uint8 reduced", typed("uint8", 1, 3, 1080, 1920), 0.25, 'mode="linear"'),
    _resize("antialiased", floats(1, 3, 720, 1280), 0.25, 'mode="linear", antialias=1'),
    _resize("cubic", floats(1, 3, 256, 256), 2, 'mode="cubic"'),
    _resize("trilinear", floats(1, 16, 16, 32, 32), 2, 'mode="linear"'),
    Case(
        "GridSample", "y = GridSample(x, grid)", x=floats(1, 32, 64, 64), grid=floats(1, 64, 64, 2)
    ),
]

POOLS = [
    Case("max 3x3", "y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)", x=MAP),
    Case("max 2x2", "y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)", x=MAP),
    Case("max 5x5", "y = MaxPool<kernel_shape=[5,5], pads=[2,2,2,2]>(x)", x=floats(1, 256, 20, 20)),
    Case("max, 1-D", "y = MaxPool<kernel_shape=[3], strides=[2]>(x)", x=floats(1, 128, 4000)),
    Case("average 2x2", "y = AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)", x=MAP),
    Case("average 3x3", "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)", x=MAP),
    Case("global average", "y = GlobalAveragePool(x)", x=floats(8, 2048, 7, 7)),
    Case("global max", "y = GlobalMaxPool(x)", x=MAP),
    Case("LRN", "y = LRN<size=5>(x)", x=floats(1, 96, 55, 55)),
]

MOVEMENT = [
    _transpose("Transpose, a matrix", floats(1024, 1024), 1, 0),
    _transpose("Transpose, heads", floats(8, 128, 12, 64), 0, 2, 1, 3),
    _transpose("Transpose, keys", floats(8, 128, 12, 64), 0, 2, 3, 1),
    _transpose("Transpose, to channels last", MAP, 0, 2, 3, 1),
    _transpose("Transpose, a uint8 photo", typed("uint8", 1, 640, 640, 3), 0, 3, 1, 2),
    _transpose("Transpose, a float photo", floats(1, 640, 640, 3), 0, 3, 1, 2),
    Case("Concat", "y = Concat<axis=1>(a, b)", a=MAP, b=MAP),
    Case("Concat, short rows", "y = Concat<axis=-1>(a, b)", a=floats(25200, 2), b=floats(25200, 2)),
    Case(
        "Slice, every other",
        "y = Slice(x, starts, ends, axes, steps)",
        x=floats(1, 3, 640, 640),
        starts=i64([0, 1]),
        ends=i64([640, 640]),
        axes=i64([2, 3]),
        steps=i64([2, 2]),
    ),
    Case("Pad, zeros", "y = Pad(x, pads)", x=MAP, pads=i64([0, 0, 1, 1] * 2)),
    Case("Pad, reflected", 'y = Pad<mode="reflect">(x, pads)', x=MAP, pads=i64([0, 0, 3, 3] * 2)),
    Case("Tile", "y = Tile(x, repeats)", x=floats(1, 64, 256), repeats=i64([8, 2, 2])),
    Case("Expand", "y = Expand(x, shape)", x=floats(8, 1, 1, 128), shape=i64([8, 12, 128, 128])),
    Case("DepthToSpace", 'y = DepthToSpace<blocksize=2, mode="CRD">(x)', x=MAP),
    Case("SpaceToDepth", "y = SpaceToDepth<blocksize=2>(x)", x=MAP),
    Case("Trilu", "y = Trilu(x)", x=floats(12, 256, 256)),
    Case(
        "Col2Im",
        "y = Col2Im<pads=[1,1,1,1]>(x, image, block)",
        x=floats(1, 32 * 9, 56 * 56),
        image=i64([56, 56]),
        block=i64([3, 3]),
    ),
]

REDUCTIONS = [
    _reduce("ReduceSum", "rows", TOKENS, -1),
    _reduce("ReduceSum", "short rows", floats(100000, 4), -1),
    _reduce("ReduceSum", "int64", typed("int64", 1024, 512), -1),
    _reduce("ReduceMean", "the middle axis", TOKENS, 1),
    _reduce("ReduceMean", "by channel", floats(8, 64, 56, 56), 0, 2, 3),
    _reduce("ReduceMax", "classes", floats(1, 8400, 80), -1),
    _reduce("ReduceL2", "rows", TOKENS, -1),
    _reduce("ReduceLogSumExp", "rows", LOGITS, -1),
    Case("ArgMax, a vocabulary", "y = ArgMax<axis=-1>(x)", x=LOGITS),
    Case("ArgMax, channels", "y = ArgMax<axis=1>(x)", x=floats(1, 21, 256, 256)),
    Case("ArgMax, short rows", "y = ArgMax<axis=-1>(x)", x=floats(100000, 4)),
    Case("CumSum", "y = CumSum(x, axis)", x=floats(512, 1024), axis=i64(1)),
    Case("Softmax", "y = Softmax(x)", x=floats(8, 12, 128, 128)),
    Case("Softmax, channels", "y = Softmax<axis=1>(x)", x=floats(1, 21, 256, 256)),
    Case("Softmax, short rows", "y = Softmax(x)", x=floats(100000, 4)),
    Case("LayerNormalization", "y = LayerNormalization(x, gain)", x=TOKENS, gain=weights(768)),
    Case(
        "InstanceNormalization",
        "y = InstanceNormalization(x, gain, bias)",
        x=MAP,
        gain=weights(64),
        bias=weights(64),
    ),
]

INDEXING = [
    Case("Gather, embeddings", "y = Gather(x, i)", x=weights(30522, 768), i=indices(30522, 8, 128)),
    Case("Gather, columns", "y = Gather<axis=1>(x, i)", x=floats(512, 1024), i=indices(1024, 256)),
    Case(
        "GatherElements",
        "y = GatherElements<axis=2>(x, i)",
        x=floats(12, 128, 512),
        i=indices(512, 12, 128, 128),
    ),
    Case("GatherND", "y = GatherND(x, i)", x=floats(128, 128, 64), i=indices(128, 10000, 2)),
    Case(
        "ScatterElements, added",
        'y = ScatterElements<reduction="add">(x, i, updates)',
        x=floats(2000, 64),
        i=indices(2000, 10000, 64),
        updates=floats(10000, 64),
    ),
    Case(
        "ScatterND",
        "y = ScatterND(x, i, updates)",
        x=floats(4096, 256),
        i=np.arange(0, 4096, 8).reshape(-1, 1),
        updates=floats(512, 256),
    ),
    Case("NonZero", "y = NonZero(x)", x=typed("bool", 512, 512)),
    Case("Compress", "y = Compress<axis=0>(x, c)", x=floats(25200, 85), c=typed("bool", 25200)),
    Case(
        "OneHot", "y = OneHot(i, n, values)", i=indices(1000, 512), n=i64(1000), values=f32([0, 1])
    ),
    Case("Unique", "y = Unique(x)", x=indices(5000, 100000)),
]

SORTING = [
    _top("TopK, 50 of a vocabulary", LOGITS, 50),
    _top("TopK, 5 of 1,000", floats(64, 1000), 5),
    _top("TopK, 2 of 8", floats(4096, 8), 2),
    _top("TopK, 300 of 24,000", floats(1, 24000), 300),
    _top("TopK, a whole sort", floats(16, 4096), 4096),
    Case(
        "NonMaxSuppression",
        "y = NonMaxSuppression(boxes, scores, most, overlap, least)",
        boxes=floats(1, 8400, 4),
        scores=floats(1, 20, 8400),
        most=i64([100]),
        overlap=f32([0.5]),
        least=f32([1.5]),
    ),
]

PRODUCTS = [
    _einsum("bhqd,bhkd->bhqk", floats(2, 12, 128, 64), floats(2, 12, 128, 64)),
    _einsum("bqhd,bkhd->bhqk", floats(2, 128, 12, 64), floats(2, 128, 12, 64)),
    _einsum("bqc,bchw->bqhw", floats(1, 100, 256), floats(1, 256, 64, 64)),
    _einsum("i,j->ij", floats(2048), floats(64)),
    _einsum("bd,bd->b", floats(1024, 768), floats(1024, 768)),
    _binary("MatMul", "three columns", floats(10000, 64), weights(64, 3)),
    _binary("MatMul", "many 16x16", floats(2048, 16, 16), floats(2048, 16, 16)),
    _binary("MatMul", "float64", typed("float64", 256, 256), typed("float64", 256, 256)),
    Case("Det", "y = Det(x)", x=floats(10000, 3, 3)),
]

SIGNALS = [
    Case("DFT of 512", "y = DFT<onesided=1>(x)", x=floats(256, 512, 1)),
    Case("DFT of 400", "y = DFT<onesided=1>(x)", x=floats(64, 400, 1)),
    Case("inverse DFT of 1,024", "y = DFT<inverse=1>(x)", x=floats(64, 1024, 2)),
    Case(
        "STFT",
        "y = STFT(x, step, window)",
        x=floats(1, 48000, 1),
        step=i64(160),
        window=weights(512),
    ),
]

CONTROL_FLOW = [
    Case(
        "Loop, small steps",
        """y = Loop<body = step (int64 i, bool go, float[64] a) => (bool on, float[64] b) {
            on = Identity(go)
            product = Mul(a, x)
            b = Tanh(product)
        }>(trips, , x)""",
        x=floats(64),
        trips=i64(1000),
    ),
    Case(
        "Loop, stacked products",
        """last, y = Loop<body = step (int64 i, bool go, float[8,256] a) =>
                                       (bool on, float[8,256] b, float[8,256] c) {
            on = Identity(go)
            product = MatMul(x, w)
            b = Add(a, product)
            c = Neg(b)
        }>(trips, , x)""",
        x=floats(8, 256),
        w=weights(256, 256),
        trips=i64(100),
    ),
    Case(
        "Scan",
        """last, y = Scan<num_scan_inputs=1, body = step (float[256] a, float[256] row) =>
                                                          (float[256] b, float[256] c) {
            b = Add(a, row)
            c = Identity(b)
        }>(start, x)""",
        start=floats(256),
        x=floats(1000, 256),
    ),
]

ELEMENTWISE = [
    *(_unary(name) for name in ("Relu", "Sigmoid", "Tanh", "Erf", "Exp", "Sin", "Gelu")),
    _unary("Exp", typed("float64", 128, 768)),
    _binary("Add", "a bias", TOKENS, weights(768)),
    _binary("Add", "beyond the caches", floats(16, 1024, 1024), floats(16, 1024, 1024)),
    _binary("Add", "int64", typed("int64", 512, 512), typed("int64", 512, 512)),
    _binary("Mul", "int64", typed("int64", 512, 512), typed("int64", 512, 512)),
    _binary("Mul", "short rows", floats(100000, 4), floats(4)),
    _binary("Mul", "by channel", MAP, floats(1, 64, 1, 1)),
    _binary("Less", "int64", typed("int64", 512, 1), typed("int64", 512)),
    Case("Div, int64", "y = Div(x, by)", x=typed("int64", 512, 512), by=i64(7)),
    Case("Where", "y = Where(c, a, b)", c=typed("bool", 8, 128, 768), a=TOKENS, b=f32(0)),
    _cast("int64", "float32", 1),
    _cast("float32", "int64", 7),
    _cast("int64", "int32", 6),
    _cast("uint8", "float32", 1),
    _cast("float32", "float16", 10),
    Case("QuantizeLinear", "y = QuantizeLinear(x, scale)", x=TOKENS, scale=f32(0.02)),
]

FAMILIES = {
    "resize": RESIZE,
    "pools": POOLS,
    "movement": MOVEMENT,
    "reductions": REDUCTIONS,
    "indexing": INDEXING,
    "sorting": SORTING,
    "products": PRODUCTS,
    "signals": SIGNALS,
    "control-flow": CONTROL_FLOW,
    "elementwise": ELEMENTWISE,
}
