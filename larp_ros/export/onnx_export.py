"""Exports the torch networks to ONNX, the form that control runs."""

import logging
import warnings
from collections.abc import Callable

import onnx
import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.dynamics.base import DiscreteDynamics
from larp_ros.export import quantization, storage
from larp_ros.export.rollout_graph import build_rollout_graph
from larp_ros.export.weights import serialize_weights
from larp_ros.export.world_model import WorldModel

OPSET = 20
EXAMPLE_BATCH_SIZE = 2
"""The exporter would treat a batch of 1 as a constant size."""


class _MethodWrapper(nn.Module):
    """Presents a function of `model` as a module's `forward`, which is what torch exports."""

    def __init__(self, model: nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs)


def export_model(model: WorldModel, metadata: ModelMetadata) -> dict[str, bytes]:
    """The files of a model's directory, except its metadata, by name."""
    size = metadata.view.size
    channel_count = sum(view.channels for view in metadata.views)
    images = torch.zeros(EXAMPLE_BATCH_SIZE, size, size, channel_count, dtype=torch.uint8)
    sensors = {"images": images}
    if metadata.observed_joints:
        sensors["joint_positions"] = torch.zeros(EXAMPLE_BATCH_SIZE, len(metadata.observed_joints))
    latent = torch.zeros(EXAMPLE_BATCH_SIZE, metadata.latent_size)
    state = torch.zeros(EXAMPLE_BATCH_SIZE, model.dynamics.state_size)
    action = torch.zeros(EXAMPLE_BATCH_SIZE, metadata.command.motor_count)
    context = torch.ones(EXAMPLE_BATCH_SIZE, metadata.context_size)

    def compute_step(*inputs: Tensor) -> tuple[Tensor, Tensor]:
        return model.predict_state(*inputs), model.compute_cost(*inputs)

    def compute_policy_step(state: Tensor, residual: Tensor, context: Tensor) -> tuple[Tensor, ...]:
        return compute_step(state, model.compute_policy_action(state, residual, context), context)

    def trace_step(function: Callable[..., object]) -> onnx.ModelProto:
        return _trace(
            model, function, ["next", "cost"], state=state, action=action, context=context
        )

    encoder = _trace(model, model.encode, list(model.eval().encode(*sensors.values())), **sensors)
    step = trace_step(compute_step)
    value = _trace(model, model.compute_terminal_value, ["value"], state=state, context=context)
    graphs = {
        storage.ENCODER_FILE: encoder,
        storage.ROLLOUT_FILE: build_rollout_graph(step, value),
        storage.MOTION_FILE: build_rollout_graph(step),
    }
    if model.goal_encoder:
        names = list(model.encode_goal(images))
        graphs[storage.GOAL_ENCODER_FILE] = _trace(model, model.encode_goal, names, images=images)
    if model.cost.policy:
        policy_step = trace_step(compute_policy_step)
        graphs[storage.POLICY_ROLLOUT_FILE] = build_rollout_graph(policy_step, value)
    if quantization.is_quantizable(metadata):
        graphs[storage.ROLLOUT_INT8_FILE] = quantization.quantize_rollout(
            graphs[storage.ROLLOUT_FILE], model, metadata.metrics["max_activation"]
        )
    if model.decoder:
        graphs[storage.DECODER_FILE] = _trace(model, model.decode_latents, ["image"], latent=latent)
    if isinstance(model.dynamics, DiscreteDynamics):
        latents = {name: latent.clone() for name in ("latent", "goal_latent", "previous_latent")}
        inputs = {"state": state, **latents, "action": action}
        graphs[storage.OBSERVE_FILE] = _trace(
            model, model.dynamics.correct_state, ["next"], **inputs
        )
    files = {name: graph.SerializeToString() for name, graph in graphs.items()}
    return {storage.WEIGHTS_FILE: serialize_weights(model)} | files


def _trace(
    model: nn.Module, function: Callable[..., object], output_names: list[str], **inputs: Tensor
) -> onnx.ModelProto:
    """The graph of `function`, with a dynamic batch axis. `inputs` are examples, in order."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    batch_axis = {0: torch.export.Dim("batch")}
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _MethodWrapper(model, function).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=output_names,
            dynamic_shapes=((batch_axis,) * len(inputs),),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    traced: onnx.ModelProto = program.model_proto
    # The exporter's annotations are stack traces, which hold this machine's paths.
    graph = traced.graph
    values = (*graph.input, *graph.output, *graph.initializer, *graph.value_info)
    for element in (graph, *graph.node, *values):
        del element.metadata_props[:]
    return traced
