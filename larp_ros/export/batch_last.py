"""Rewrites an ONNX graph so that its narrow tensors have the batch as their last axis.

A state has few elements. With the batch first, ONNX Runtime splits, concatenates and scales it one
short row at a time, which takes as long as the networks do.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

MIN_WIDE_SIZE = 32
"""Elements per sample from which a tensor keeps the batch first. A smaller tensor is narrow."""
MAX_UNFOLDED_BIAS_SIZE = 64
"""Outputs of a linear layer above which its bias is folded into the weight matrix."""
BATCH_LAST_SUFFIX = "^T"
"""Ends the name of a tensor with the batch last."""
ELEMENTWISE_OPERATORS = {
    *("Abs", "Add", "Cast", "Clip", "Div", "Exp", "Identity", "Log", "Mul", "Neg", "Pow"),
    *("Reciprocal", "Relu", "Sigmoid", "Sqrt", "Sub", "Tanh", "Where"),
}
AXIS_ATTRIBUTE_OPERATORS = {"Concat", "Gather", "Split"}
AXES_INPUT_INDICES = {"ReduceMean": 1, "ReduceSum": 1, "Slice": 3, "Squeeze": 1, "Unsqueeze": 1}
"""The index of the `axes` input, by operator."""


def transpose_batch_axis(graph: GraphProto, output_count: int) -> GraphProto:
    """Return a graph of the first `output_count` outputs, with batch-last inputs and outputs.

    `graph.value_info` must hold the shapes of the intermediate tensors.
    """
    outputs = graph.output[:output_count]
    rewriter = _BatchLastPass(graph)
    for output in outputs:
        rewriter.emit_batch_last(output.name)
    used_names = {name for node in rewriter.nodes for name in node.input}
    initializers = [
        numpy_helper.from_array(values, name)
        for name, values in rewriter.constants.items()
        if name in used_names
    ]
    return helper.make_graph(
        rewriter.nodes,
        graph.name,
        _declare_batch_last(graph.input),
        _declare_batch_last(outputs),
        initializers,
    )


def _declare_batch_last(values: Sequence[ValueInfoProto]) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(value.name + BATCH_LAST_SUFFIX, TensorProto.FLOAT, None)
        for value in values
    ]


class _BatchLastPass:
    """Emits each layout of a tensor on demand. Unsupported operators keep the batch first."""

    def __init__(self, graph: GraphProto) -> None:
        self.nodes: list[NodeProto] = []
        self.constants = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer
        }
        self._producers = {name: node for node in graph.node for name in node.output}
        input_names = [value.name + BATCH_LAST_SUFFIX for value in graph.input]
        # The empty name denotes an omitted optional input.
        self._emitted_names = {"", *self.constants, *input_names}
        self._sample_shapes: dict[str, list[int]] = {}
        """The shape without the batch axis, for each tensor that has one."""
        for value in (*graph.input, *graph.value_info, *graph.output):
            shape = value.type.tensor_type.shape.dim
            if shape and shape[0].dim_param:
                self._sample_shapes[value.name] = [dimension.dim_value for dimension in shape[1:]]

    def emit_batch_first(self, name: str) -> str:
        """Emit any nodes that tensor `name` needs in its original layout, and return `name`."""
        self._emit_producer(name)
        if name not in self._emitted_names:
            rank = len(self._sample_shapes[name])
            permutation = [rank, *range(rank)]
            self._add_node("Transpose", [name + BATCH_LAST_SUFFIX], [name], perm=permutation)
        return name

    def emit_batch_last(self, name: str) -> str:
        """Emit any nodes that tensor `name` needs with the batch last, and return its new name."""
        self._emit_producer(name)
        transposed_name = name + BATCH_LAST_SUFFIX
        if transposed_name not in self._emitted_names:
            rank = len(self._sample_shapes[name])
            self._add_node("Transpose", [name], [transposed_name], perm=[*range(1, rank + 1), 0])
        return transposed_name

    def _emit_producer(self, name: str) -> None:
        """Emit the node that produces tensor `name`, unless either layout exists."""
        if name in self._emitted_names or name + BATCH_LAST_SUFFIX in self._emitted_names:
            return
        node = self._producers[name]
        attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        if self._is_linear_layer(node):
            self._emit_linear_layer(node, attributes.get("transB", 0))
        elif not self._try_emit_transposed(node, attributes):
            inputs = [self.emit_batch_first(input_name) for input_name in node.input]
            self._add_node(node.op_type, inputs, list(node.output), **attributes)

    def _try_emit_transposed(self, node: NodeProto, attributes: dict[str, Any]) -> bool:
        """Emit `node` with the batch last if it is narrow and supported. Return whether it was."""
        batched_inputs = [name for name in node.input if name in self._sample_shapes]
        if not batched_inputs or not all(map(self._is_narrow, [*batched_inputs, *node.output])):
            return False
        operator = node.op_type
        source = node.input[0]
        output = node.output[0]
        # The axes of Unsqueeze refer to its output.
        rank = len(self._sample_shapes.get(output if operator == "Unsqueeze" else source, [])) + 1
        has_computed_unbatched_input = any(
            name and name not in self._sample_shapes and name not in self.constants
            for name in node.input
        )
        axes_name = dict(enumerate(node.input)).get(AXES_INPUT_INDICES.get(operator, -1))
        if operator == "Reshape":
            shape = self._add_constant([*self._sample_shapes[output], -1])
            inputs = [self.emit_batch_last(source), shape]
        elif has_computed_unbatched_input:
            return False
        elif operator in ELEMENTWISE_OPERATORS:
            inputs = [self._emit_operand(name, output) for name in node.input]
        elif operator in AXIS_ATTRIBUTE_OPERATORS and attributes.get("axis", 0) % rank:
            attributes = attributes | {"axis": attributes["axis"] % rank - 1}
            other_inputs = [
                self.emit_batch_last(name) if name in batched_inputs else name
                for name in node.input[1:]
            ]
            inputs = [self.emit_batch_last(source), *other_inputs]
        elif axes_name in self.constants:
            inputs = list(node.input)
            axes = self.constants[axes_name] % rank - 1
            inputs[AXES_INPUT_INDICES[operator]] = self._add_constant(axes)
            inputs[0] = self.emit_batch_last(source)
        else:
            return False
        outputs = [name + BATCH_LAST_SUFFIX for name in node.output]
        self._add_node(operator, inputs, outputs, **attributes)
        return True

    def _is_linear_layer(self, node: NodeProto) -> bool:
        if node.op_type not in ("Gemm", "MatMul"):
            return False
        source, *weights = node.input
        is_matrix = len(self._sample_shapes.get(source, [])) == 1
        return is_matrix and all(name in self.constants for name in weights)

    def _emit_linear_layer(self, node: NodeProto, transpose_weights: int) -> None:
        """Gemm reads and writes either layout at no cost, through `transA` and `transB`."""
        source, weights, *biases = node.input
        (output,) = node.output
        is_source_narrow = self._is_narrow(source)
        source = self.emit_batch_last(source) if is_source_narrow else self.emit_batch_first(source)
        if self._is_narrow(output):
            self._add_node(
                "Gemm",
                [weights, source, *(self._emit_operand(name, output) for name in biases)],
                [output + BATCH_LAST_SUFFIX],
                transA=1 - transpose_weights,
                transB=int(not is_source_narrow),
            )
        elif (
            is_source_narrow and biases and self._sample_shapes[output][0] > MAX_UNFOLDED_BIAS_SIZE
        ):
            # Broadcasting the bias into a wide output is slower than an extra input row of ones.
            padded = f"{output}/padded"
            pads = self._add_constant([0, 0, 1, 0])
            self._add_node("Pad", [source, pads, self._add_constant(np.float32(1))], [padded])
            matrix = self.constants[weights].T if transpose_weights else self.constants[weights]
            augmented_matrix = self._add_constant(np.vstack([matrix, self.constants[biases[0]]]))
            self._add_node("Gemm", [padded, augmented_matrix], [output], transA=1)
        else:
            self._add_node(
                "Gemm",
                [source, weights, *biases],
                [output],
                transA=int(is_source_narrow),
                transB=transpose_weights,
            )

    def _emit_operand(self, name: str, output: str) -> str:
        """Return a tensor that broadcasts to the batch-last `output` as `name` did to `output`."""
        if name in self._sample_shapes:
            return self.emit_batch_last(name)
        if not name or not self.constants[name].ndim:
            return name
        values = self.constants[name]
        shape = values.shape[max(values.ndim - len(self._sample_shapes[output]), 0) :]
        return self._add_constant(values.reshape(*shape, 1))

    def _is_narrow(self, name: str) -> bool:
        shape = self._sample_shapes.get(name)
        return shape is not None and 0 < math.prod(shape) < MIN_WIDE_SIZE

    def _add_constant(self, values: ArrayLike) -> str:
        name = f"batch_last_{len(self.constants)}"
        self.constants[name] = np.asarray(values)
        return name

    def _add_node(
        self, operator: str, inputs: list[str], outputs: list[str], **attributes: Any
    ) -> None:
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        self._emitted_names.update(outputs)
