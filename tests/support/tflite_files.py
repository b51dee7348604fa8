"""Small .tflite files, written with LiteRT's schema, and LiteRT's answers on any such file."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

CONVERTED = Path(__file__).parent.parent / "fixtures/tflite"
PLAIN_KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


class Writer:
    """Tensor 0 is the input. LiteRT works out the shapes of the others by itself."""

    def __init__(self, shape):
        self.graph = schema.SubGraphT(tensors=[], inputs=[0], operators=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])
        self.tensor(np.float32, shape)

    def tensor(self, dtype, shape=()):
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        self.graph.tensors.append(schema.TensorT(list(shape), kind, name=f"t{len(self.graph.tensors)}"))
        return len(self.graph.tensors) - 1

    def operand(self, given):
        """A number is a tensor's place, a list is an int32 constant, and None is left out."""
        if given is None or isinstance(given, int):
            return -1 if given is None else given
        array = np.array(given, np.int32) if isinstance(given, list) else np.asarray(given)
        place = self.tensor(array.dtype, array.shape)
        self.graph.tensors[place].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return place

    def add(self, builtin, *operands, options=None, gives=(np.float32,), **fields):
        """Returns the place of its first result."""
        code = getattr(schema.BuiltinOperator, builtin)
        version = 2 if builtin == "BROADCAST_TO" else 1  # its first was withdrawn
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), None, version, code))
        inputs, outputs = list(map(self.operand, operands)), list(map(self.tensor, gives))
        operator = schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.graph.operators.append(operator)
        self.graph.outputs = outputs
        return outputs[0]

    def content(self):
        return packed(self.model)


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def litert_outputs(content, samples, kernels=PLAIN_KERNELS):
    """For each output, a row for each sample. Both are real numbers, whatever the file takes and gives."""
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    (source,), rows = interpreter.get_input_details(), []
    interpreter.resize_tensor_input(source["index"], samples.shape[1:])
    interpreter.allocate_tensors()
    step, zero = source["quantization"]
    if step:
        limits = np.iinfo(source["dtype"])
        samples = np.clip(np.rint(samples / step) + zero, limits.min, limits.max).astype(source["dtype"])
    for sample in samples:
        interpreter.reset_all_variables()
        interpreter.set_tensor(source["index"], sample)
        interpreter.invoke()
        rows.append([_real(interpreter, output) for output in interpreter.get_output_details()])
    return [np.stack(column) for column in zip(*rows, strict=True)]


def _real(interpreter, output):
    values, (step, zero) = interpreter.get_tensor(output["index"]), output["quantization"]
    return (values.astype(np.float32) - zero) * step if step else values


def litert_scores(file, samples, kernels=PLAIN_KERNELS):
    """`file` is a path or bytes."""
    return litert_outputs(file if isinstance(file, bytes) else file.read_bytes(), samples[:, None], kernels)[
        0
    ][:, 0]
