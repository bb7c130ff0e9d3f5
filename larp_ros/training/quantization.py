"""Measures the effect of int8 arithmetic on a trained dynamics model."""

import torch
from torch import Tensor, nn

from larp_ros.export.quantization import MIN_HIDDEN_SIZE, QUANTIZED_LAYER, simulate_quantized_layer
from larp_ros.export.world_model import WorldModel
from larp_ros.training.sampler import SequenceSampler

ACTIVATION_MARGIN = 1.2
SAMPLE_COUNT = 8192


@torch.no_grad()
def measure_quantization(
    model: WorldModel, latents: Tensor, sampler: SequenceSampler
) -> dict[str, float]:
    """The quantized layer's input range, and the mean latent error that quantizing it adds.

    The result is empty if the model has no such layer, or one too narrow to gain from it.
    """
    layer = dict(model.named_modules()).get(QUANTIZED_LAYER)
    if not isinstance(layer, nn.Linear) or layer.in_features < MIN_HIDDEN_SIZE:
        return {}
    dynamics = model.dynamics
    indices = sampler.sample(SAMPLE_COUNT)
    actions, parameters = sampler.get_model_inputs(indices)
    state = dynamics.create_state(latents[indices], actions)
    inputs = (state, actions[dynamics.history_length - 1], parameters)
    activations: list[Tensor] = []
    with layer.register_forward_pre_hook(lambda _, arguments: activations.extend(arguments)):
        exact = dynamics(*inputs).latent
    max_activation = ACTIVATION_MARGIN * max(float(activations[0].max()), 1e-3)
    quantized_output = simulate_quantized_layer(layer, activations[0], max_activation)
    with layer.register_forward_hook(lambda *_: quantized_output):
        error = (dynamics(*inputs).latent - exact).norm(dim=1).mean()
    return {"max_activation": max_activation, "quantization_error": float(error)}
