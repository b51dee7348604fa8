"""Each TFLite operator's translation against LiteRT."""

import numpy as np
import pytest
from tflite_files import Writer, litert_outputs

from radaredge.graph.foreign import plain_session
from radaredge.importers.tflite.flatbuffer import read_file
from radaredge.importers.tflite.translation import RULES, translated

SHAPE = (1, 6, 8, 4)
SAME, VALID, RELU, RELU6 = 0, 1, 1, 3
F, BOOL, INT = np.float32, (np.bool_,), (np.int32,)


def noise(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


def one(builtin, *operands, **settings):
    return lambda w: w.add(builtin, *operands, **settings)


def positive(w):
    return w.add("ABS", 0)


def mask(w, limit=0):
    return w.add("GREATER", 0, F(limit), gives=BOOL)


def labels(w):
    return w.add("ARG_MAX", 0, [3], options="ArgMax", outputType=2, gives=INT)


def volume(w):
    return w.add("RESHAPE", 0, [1, 3, 4, 4, 4])


def spectrum(w):
    return w.add("RFFT2D", 0, [4, 8], gives=(np.complex64,))


def recurrent(w, builtin, weights, state_count, *rest, **settings):
    x, states = w.add("RESHAPE", 0, [2, 24, 4]), []
    for _ in range(state_count):
        states.append(w.tensor(F, (24 if settings.get("timeMajor") else 2, 3)))
        w.graph.tensors[-1].isVariable = True
    return w.add(builtin, x, *weights, *states, *rest, **settings)


def lstm(**settings):
    gates = [list(noise(4, *shape)) for shape in ((3, 4), (3, 3), (3,))]
    gates[2][1] = np.full(3, 6, F)  # so that it forgets little
    weights = [*gates[0], *gates[1], None, None, None, *gates[2], None, None]
    options = {"options": "UnidirectionalSequenceLSTM", "fusedActivationFunction": 4, **settings}
    return lambda w: recurrent(w, "UNIDIRECTIONAL_SEQUENCE_LSTM", weights, 2, *[None] * 4, **options)


UNARY = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1
    RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE"""
BINARY = "ADD DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL PRELU SQUARED_DIFFERENCE SUB"
COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
STRIDES = {"strideH": 2, "strideW": 3}
CASES = [
    *(one(name, 0) for name in UNARY.split()),
    *(lambda w, name=name: w.add(name, positive(w)) for name in ("LOG", "RSQRT", "SQRT")),
    *(one(name, 0, noise(8, 1)) for name in BINARY.split()),
    lambda w: w.add("ATAN2", w.add("RELU", 0), w.add("FLOOR", w.add("SIN", w.add("EXP", 0)))),
    lambda w: w.add("ATAN2", 0, w.add("COS", w.add("EXP", 0))),
    *(lambda w, name=name: w.add(name, w.add("ROUND", 0), F(1), gives=BOOL) for name in COMPARISONS.split()),
    *(
        one(name, 0, [-1, 1], options="Reducer", keepDims=keep)
        for name in ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")
        for keep in (False, True)
    ),
    *(
        lambda w, name=name: w.add(name, mask(w), [3], options="Reducer", gives=BOOL)
        for name in ("REDUCE_ALL", "REDUCE_ANY")
    ),
    lambda w: w.add("LOGICAL_AND", mask(w), w.add("LOGICAL_NOT", mask(w, 1), gives=BOOL), gives=BOOL),
    lambda w: w.add("LOGICAL_OR", mask(w, 1), noise(4) > 0, gives=BOOL),
    lambda w: w.add("POW", positive(w), F(0.3)),
    lambda w: w.add("ADD_N", 0, positive(w), 0),
    lambda w: w.add("CAST", w.add("CAST", 0, gives=INT)),
    lambda w: w.add("SELECT", mask(w), 0, noise(*SHAPE)),
    lambda w: w.add("SELECT_V2", mask(w), F(2), noise(4)),
    lambda w: w.add("FLOOR_DIV", w.add("SUB", labels(w), [3], gives=INT), [2], gives=INT),
    lambda w: w.add("ONE_HOT", labels(w), np.int32(4), F(2), F(-1), options="OneHot", axis=1),
    lambda w: w.add("ONE_HOT", labels(w), np.int32(4), F(1), F(0), options="OneHot", axis=-1),
    lambda w: w.add("GATHER", noise(4, 5), labels(w), options="Gather"),
    lambda w: w.add("EMBEDDING_LOOKUP", w.add("RESHAPE", labels(w), [48], gives=INT), noise(4, 5)),
    *(lambda w, name=name: w.add(name, spectrum(w)) for name in ("COMPLEX_ABS", "IMAG", "REAL")),
    one("ADD", 0, noise(4), options="Add", fusedActivationFunction=RELU6),
    one("ARG_MIN", 0, [1], options="ArgMin", outputType=2, gives=INT),
    one("CUMSUM", 0, np.int32(2), options="Cumsum", exclusive=True, reverse=True),
    one("GELU", 0, options="Gelu", approximate=True),
    one("L2_NORMALIZATION", 0, options="L2Norm"),
    one("LEAKY_RELU", 0, options="LeakyRelu", alpha=0.3),
    one(
        "LOCAL_RESPONSE_NORMALIZATION",
        0,
        options="LocalResponseNormalization",
        radius=1,
        bias=2,
        alpha=0.5,
        beta=0.75,
    ),
    one("SOFTMAX", 0, options="Softmax", beta=0.5),
    one("TOPK_V2", 0, np.int32(2), gives=(F, np.int32)),
    # Moves
    lambda w: w.add("BATCH_TO_SPACE_ND", w.add("RESHAPE", 0, [6, 2, 4, 4]), [2, 3], [[1, 0], [0, 2]]),
    lambda w: w.add("BROADCAST_TO", 0, w.add("BROADCAST_ARGS", [3, 1, 1, 1], list(SHAPE), gives=INT)),
    lambda w: w.add("CONCATENATION", 0, noise(1, 6, 2, 4), positive(w), options="Concatenation", axis=-2),
    lambda w: w.add("FILL", w.add("SHAPE", 0, options="Shape", outType=2, gives=INT), F(2)),
    lambda w: w.add("PACK", 0, positive(w), options="Pack", valuesCount=2, axis=2),
    lambda w: w.add("RANGE", np.int32(1), w.add("RANK", 0, gives=INT), np.int32(2), gives=INT),
    lambda w: w.add("TRANSPOSE", w.add("REVERSE_V2", 0, [1]), [2, 0, 3, 1]),
    lambda w: w.add("SLICE", w.add("REVERSE_V2", 0, [2]), [0, 1, 2, 0], [1, 2, -1, 3]),
    one("DEPTH_TO_SPACE", 0, options="DepthToSpace", blockSize=2),
    one("DYNAMIC_UPDATE_SLICE", 0, noise(1, 2, 3, 4), [0, 1, 7, 0]),
    one("EXPAND_DIMS", 0, [-2]),
    one("GATHER", 0, [[3, 0], [1, 1]], options="Gather", axis=2),
    one("GATHER_ND", 0, [[0, 3], [0, 1]]),
    *(
        one("MIRROR_PAD", 0, [[0, 0], [2, 1], [0, 3], [0, 0]], options="MirrorPad", mode=mode)
        for mode in (0, 1)
    ),
    one("PAD", 0, [[0, 0], [2, 1], [0, 3], [1, 0]]),
    one("PADV2", 0, [[0, 0], [2, 1], [0, 3], [1, 0]], F(-2)),
    one("RESHAPE", 0, options="Reshape", newShape=[3, -1]),
    one("SPACE_TO_BATCH_ND", 0, [2, 3], [[1, 1], [0, 1]]),
    one("SPACE_TO_DEPTH", 0, options="SpaceToDepth", blockSize=2),
    one("SPLIT", np.int32(-2), 0, options="Split", numSplits=2, gives=(F, F)),
    one("SPLIT_V", 0, [1, -1, 2], np.int32(1), options="SplitV", numSplits=3, gives=(F, F, F)),
    one("SQUEEZE", 0, options="Squeeze"),
    one(
        "STRIDED_SLICE",
        0,
        [0, -1, 6, 0],
        [0, 0, 0, 3],
        [1, 1, -2, 2],
        options="StridedSlice",
        endMask=1,
        shrinkAxisMask=2,
    ),
    one(
        "STRIDED_SLICE",
        0,
        [0, 0, 1],
        [0, 0, 3],
        [1, 1, 1],
        options="StridedSlice",
        ellipsisMask=1,
        newAxisMask=2,
    ),
    one("TILE", 0, [1, 2, 1, 3]),
    one("TRANSPOSE", 0, [3, 0, 2, 1]),
    one("UNPACK", 0, options="Unpack", num=4, axis=-1, gives=(F,) * 4),
    # Layers
    *(
        one(name, 0, options="Pool2D", padding=padding, filterHeight=3, filterWidth=4, **STRIDES)
        for name in ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")
        for padding in (SAME, VALID)
    ),
    one("CONV_2D", 0, noise(5, 2, 3, 4), noise(5), options="Conv2D", fusedActivationFunction=RELU, **STRIDES),
    one("CONV_2D", 0, noise(6, 2, 3, 2), noise(6), options="Conv2D", strideH=1, strideW=1, dilationHFactor=3),
    one(
        "DEPTHWISE_CONV_2D",
        0,
        noise(1, 3, 2, 8),
        noise(8),
        options="DepthwiseConv2D",
        depthMultiplier=2,
        **STRIDES,
    ),
    *(
        one(
            "TRANSPOSE_CONV",
            size,
            noise(5, taps, taps, 4),
            0,
            noise(5),
            options="TransposeConv",
            padding=padding,
            **STRIDES,
        )
        for size, taps, padding in (
            ([1, 12, 24, 5], 3, SAME),
            ([1, 11, 22, 5], 4, SAME),
            ([1, 12, 24, 5], 2, VALID),
            ([1, 12, 24, 5], 1, SAME),
        )
    ),
    lambda w: w.add(
        "CONV_3D", volume(w), noise(2, 3, 2, 4, 5), noise(5), options="Conv3D", strideD=2, **STRIDES
    ),
    lambda w: w.add(
        "CONV_3D_TRANSPOSE",
        [1, 6, 8, 12, 5],
        noise(2, 3, 3, 5, 4),
        volume(w),
        options="Conv3D",
        strideD=2,
        **STRIDES,
    ),
    *(
        one(name, 0, size, options=options, **placing)
        for name, options in (
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        )
        for placing in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
        for size in ([12, 13], [3, 5])
    ),
    one("FULLY_CONNECTED", 0, noise(5, 32), None, options="FullyConnected"),
    one("FULLY_CONNECTED", 0, noise(5, 4), noise(5), options="FullyConnected", keepNumDims=True),
    one("BATCH_MATMUL", 0, 0, options="BatchMatMul", adjY=True),
    one("BATCH_MATMUL", 0, noise(8, 3), options="BatchMatMul", adjX=True),
    lstm(),
    lstm(timeMajor=True, cellClip=10.0),
    lstm(cellClip=10.0),
    lstm(cellClip=1.5),
    lstm(fusedActivationFunction=2),
    lambda w: recurrent(
        w,
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        [noise(3, 4), noise(3, 3) / 2, noise(3)],
        1,
        options="SequenceRNN",
        fusedActivationFunction=RELU,
    ),
]


def written(case):
    case(writer := Writer(SHAPE))
    return writer.content()


def names_in(case):
    return [operator.name for operator in read_file(written(case)).main.operators]


@pytest.mark.parametrize("case", CASES, ids=lambda case: names_in(case)[-1])
def test_an_operator_gives_what_it_gives_in_litert(case):
    content, x = written(case), 2 * noise(*SHAPE)
    found = plain_session(translated(read_file(content), {0: SHAPE})).run(None, {"t0": x})
    for ours, (theirs,) in zip(found, litert_outputs(content, x[None]), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def test_every_builtin_has_a_case():
    in_converted_files = {"DEQUANTIZE", "QUANTIZE", "WHILE"}
    builtins = {name for name in RULES if not name.startswith(("DILATED", "Flex"))}
    assert builtins - {name for case in CASES for name in names_in(case)} == in_converted_files
