"""Static int8 quantization of the dynamics network's hidden layer."""

import torch
from onnx import ModelProto, helper, numpy_helper
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata

QUANTIZED_LAYER = "dynamics.network.2"
"""The hidden layer of the MLP dynamics, which accounts for most of a rollout's arithmetic."""
MIN_HIDDEN_SIZE = 128
"""In a smaller layer, quantizing the input takes about as long as int8 arithmetic saves."""
MAX_ERROR_FRACTION = 0.5
"""Maximum quantization error, as a fraction of the model's prediction error."""
CONTRIB_DOMAIN = "com.microsoft"
"""The domain of ONNX Runtime's contrib operators."""
MIN_ACTIVATION = -0.2785
"""The minimum of SiLU."""
MAX_QUANTIZED_INPUT = 255
"""Inputs are uint8."""
MAX_QUANTIZED_WEIGHT = 64
"""Without VNNI, x86 adds two products of bytes in 16 bits, which larger weights would overflow."""


def is_quantizable(metadata: ModelMetadata) -> bool:
    """Return whether training measured the quantization error, and it is within tolerance."""
    metrics = metadata.metrics
    return (
        "quantization_error" in metrics
        and metrics["quantization_error"] < MAX_ERROR_FRACTION * metrics["prediction_error"]
    )


def simulate_quantized_layer(layer: nn.Linear, inputs: Tensor, max_activation: float) -> Tensor:
    """Return the output of the quantized ONNX layer for `inputs`, computed in floating point."""
    input_scale, zero_point = _compute_input_quantization(max_activation)
    weights, weight_scales = _quantize_weights(layer.weight)
    quantized_inputs = ((inputs / input_scale).round() + zero_point).clamp(0, MAX_QUANTIZED_INPUT)
    products = (quantized_inputs - zero_point) @ weights.float().T
    return products * (input_scale * weight_scales) + layer.bias


def quantize_rollout(rollout: ModelProto, network: nn.Module, max_activation: float) -> ModelProto:
    """Return a copy of `rollout` with the `QUANTIZED_LAYER` of `network` in int8.

    The input scale is static, and saturates at `max_activation`. With a scale per batch, one
    outlier would reduce the precision of every other sample.
    """
    model = ModelProto()
    model.CopyFrom(rollout)
    (scan,) = (node for node in model.graph.node if node.op_type == "Scan")
    (body,) = (attribute.g for attribute in scan.attribute if attribute.name == "body")
    weight_name = f"{QUANTIZED_LAYER}.weight"
    input_scale, zero_point = _compute_input_quantization(max_activation)
    weights, weight_scales = _quantize_weights(network.get_parameter(weight_name).detach())
    # In the order of MatMulIntegerToFloat's inputs.
    constants = {
        "quantized_weights": weights.T.contiguous(),
        "input_scale": torch.tensor(input_scale),
        "weight_scales": weight_scales,
        "zero_point": torch.tensor(zero_point, dtype=torch.uint8),
    }
    for name, tensor in constants.items():
        body.initializer.append(numpy_helper.from_array(tensor.numpy(), name))
    float_weights = next(entry for entry in body.initializer if entry.name.endswith(weight_name))
    layer_index = next(
        index for index, node in enumerate(body.node) if float_weights.name in node.input
    )
    body.initializer.remove(float_weights)
    layer = body.node[layer_index]
    source, _, bias = layer.input
    # The empty name omits the weights' zero point.
    inputs = ["quantized_inputs", *constants, "", bias]
    layer.CopyFrom(
        helper.make_node("MatMulIntegerToFloat", inputs, layer.output, domain=CONTRIB_DOMAIN)
    )
    quantizer = helper.make_node(
        "QuantizeLinear", [source, "input_scale", "zero_point"], ["quantized_inputs"]
    )
    body.node.insert(layer_index, quantizer)
    model.opset_import.append(helper.make_opsetid(CONTRIB_DOMAIN, 1))
    return model


def _compute_input_quantization(max_activation: float) -> tuple[float, int]:
    """Return the uint8 scale and zero point for SiLU outputs up to `max_activation`."""
    scale = (max_activation - MIN_ACTIVATION) / MAX_QUANTIZED_INPUT
    return scale, round(-MIN_ACTIVATION / scale)


def _quantize_weights(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return symmetric int8 weights, and the scale of each output channel."""
    scales = weights.abs().amax(dim=1).clamp(min=1e-12) / MAX_QUANTIZED_WEIGHT
    return (weights / scales[:, None]).round().to(torch.int8), scales
