import pytest
import safetensors.torch
import torch
from huggingface_hub import try_to_load_from_cache

from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.vgg16 import FEATURE_SIZE, HUB_REPOSITORY, Vgg16Encoder

WEIGHTS_PATH = try_to_load_from_cache(HUB_REPOSITORY, "model.safetensors")


@pytest.mark.skipif(not WEIGHTS_PATH, reason="VGG16 is not downloaded")
@torch.no_grad()
def test_folded_weights_give_the_published_networks_features():
    torch.manual_seed(0)
    images = torch.randint(256, (2, 64, 64, 2), dtype=torch.uint8)
    view = View(width=64, height=64, box=(0, 0, 64, 64), size=64, channels=2)
    encoder = Vgg16Encoder(view, FEATURE_SIZE, EncoderSettings())
    encoder.load_imagenet_weights()
    weights = safetensors.torch.load_file(WEIGHTS_PATH)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    inputs = (images[:, None, ..., 0] / 255 - mean) / std / 255
    first_layer = (weights["features.0.weight"], weights["features.0.bias"])
    maps = encoder.features[1:](torch.conv2d(inputs, *first_layer, padding=1))
    maps = torch.nn.functional.adaptive_avg_pool2d(maps, 7)
    for layer in ("pre_logits.fc1", "pre_logits.fc2"):
        maps = torch.conv2d(maps, weights[f"{layer}.weight"], weights[f"{layer}.bias"]).relu()
    assert torch.allclose(encoder(images), maps.flatten(1), atol=1e-5)
