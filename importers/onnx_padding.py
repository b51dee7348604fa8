"""ONNX Runtime refuses `auto_pad` with a dilation, and torch's older exporter writes "same" padding so."""

import onnx_ir as ir


def spell_out_same_padding(model: ir.Model) -> None:
    """In place, for dilated convolutions without a stride, whose padding does not depend on their input."""
    for node in model.graph:
        attributes = node.attributes
        if node.op_type != "Conv" or not (mode := attributes.get_string("auto_pad", "")).startswith("SAME"):
            continue
        kernel, dilations = attributes.get_ints("kernel_shape"), attributes.get_ints("dilations", [1])
        if not kernel or max(dilations) == 1 or max(attributes.get_ints("strides", [1])) > 1:
            continue
        totals = [(taps - 1) * dilation for taps, dilation in zip(kernel, dilations, strict=True)]
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        del attributes["auto_pad"]
        attributes.add(ir.AttrInt64s("pads", less + more if mode == "SAME_UPPER" else more + less))
