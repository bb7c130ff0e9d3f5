"""VGG16's second fully connected layer, with ImageNet weights from the Hugging Face Hub."""

import safetensors.torch
import torch
from torch import Tensor, nn

from larp_ros.config.base import LarpError
from larp_ros.config.component_settings import EncoderSettings
from larp_ros.config.view import View
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.photometry import create_pooling_matrix

HUB_REPOSITORY = "timm/vgg16.tv_in1k"
BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
"""The channel count and the layer count of each convolutional block."""
STRIDE = 32
"""Input pixels per cell of the last feature map."""
FEATURE_SIZE = 4096
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
INPUT_GAIN = 1 / 255
"""As if pixels from 0 to 1 were given to Keras's VGG16, which expects 0 to 255. That leaves few
active units, as in the LARP paper, and they are easier to predict."""


class Vgg16Encoder(Encoder):
    """Of a stereo pair, it encodes the left image."""

    def __init__(self, view: View, latent_size: int, settings: EncoderSettings) -> None:
        super().__init__(view, latent_size, settings)
        if view.size < STRIDE:
            raise LarpError(f"vgg16 needs a training.image_size of at least {STRIDE}")
        layers: list[nn.Module] = []
        input_count = 3
        for channel_count, layer_count in BLOCKS:
            for _ in range(layer_count):
                layers += [nn.Conv2d(input_count, channel_count, 3, padding=1), nn.ReLU()]
                input_count = channel_count
            layers.append(nn.MaxPool2d(2))
        self._map_size = view.size // STRIDE
        self._is_stereo = view.channels == 2
        self.features = nn.Sequential(*layers)
        self.fc1 = nn.Linear(input_count * self._map_size**2, FEATURE_SIZE)
        self.fc2 = nn.Linear(FEATURE_SIZE, latent_size)

    def load_imagenet_weights(self) -> None:
        """`latent_size` must be `FEATURE_SIZE`."""
        from huggingface_hub import hf_hub_download

        weights = safetensors.torch.load_file(hf_hub_download(HUB_REPOSITORY, "model.safetensors"))
        weights = {name.removeprefix("pre_logits."): tensor for name, tensor in weights.items()}
        # fc1 expects a 7 x 7 map. Upsampling to that is linear, so it is folded into the weights.
        upsampling = create_pooling_matrix(self._map_size, 7)
        weights["fc1.weight"] = (upsampling @ weights["fc1.weight"] @ upsampling.T).flatten(1)
        weights["fc2.weight"] = weights["fc2.weight"].flatten(1)
        weights["features.0.weight"] = INPUT_GAIN * weights["features.0.weight"]
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def select_outputs(self, mask: Tensor, scale: Tensor) -> None:
        """Keep only the output dimensions in `mask`, multiplied by `scale`."""
        self.fc2.weight = nn.Parameter(scale * self.fc2.weight.detach()[mask])
        self.fc2.bias = nn.Parameter(scale * self.fc2.bias.detach()[mask])

    def forward(self, images: Tensor) -> Tensor:
        pixels = (images[..., :1] if self._is_stereo else images).float() / 255
        inputs = (pixels - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
        maps = self.features(inputs.permute(0, 3, 1, 2))
        return self.fc2(self.fc1(maps.flatten(1)).relu()).relu()
