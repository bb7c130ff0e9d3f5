"""An encoder, a dynamics model and a cost, composed into the network that is trained and saved."""

from typing import Any

from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import Context
from larp_ros.encoders.base import Encoder
from larp_ros.encoders.goal_encoder import GoalEncoder
from larp_ros.encoders.layers import create_parameter_head
from larp_ros.encoders.thumbnail_decoder import ThumbnailDecoder

GOAL_ANOMALY_MARGIN = 1.3
"""For a model with a goal encoder, since other light adds to the reconstruction error."""


def create_encoder(metadata: ModelMetadata) -> Encoder:
    return metadata.encoder_entry.load_class().from_metadata(metadata)


class WorldModel(nn.Module):
    """Its methods take packed states and contexts, shape (batch, size), as the ONNX graphs do."""

    def __init__(self, metadata: ModelMetadata, encoder: Encoder | None = None) -> None:
        """`encoder` replaces the untrained one that `metadata` names."""
        super().__init__()
        self._parameter_count = len(metadata.properties)
        self._goal_start = self._parameter_count + metadata.has_authority_input
        self._observes_joints = bool(metadata.observed_joints)
        self.encoder = encoder or create_encoder(metadata)
        self.goal_encoder = GoalEncoder(metadata) if metadata.has_goal_encoder else None
        self.dynamics: Any = metadata.dynamics_entry.load_class()(metadata, self.encoder)
        self.cost: Any = metadata.cost_entry.load_class()(metadata, self.dynamics)
        self.parameter_head: nn.Module | None = None
        self._has_cues = bool(metadata.cues)
        if metadata.cues and not self.encoder.regresses_cues:
            feature_size = self.encoder.cue_feature_size
            self.parameter_head = create_parameter_head(feature_size, self._parameter_count)
        self.decoder: ThumbnailDecoder | None = None
        self._knows_scene = not metadata.randomization or metadata.is_fine_tuned
        # With discrete actions, unseen objects are the normal case, so no image is an anomaly.
        if not metadata.command.is_discrete:
            sizes = (metadata.view.size, metadata.latent_size)
            min_energy = metadata.metrics.get("min_energy", 0.0)
            self.decoder = ThumbnailDecoder(*sizes, min_energy, len(metadata.views))

    def encode(self, images: Tensor, *joint_positions: Tensor) -> dict[str, Tensor]:
        """Those fields of `runtime.EncoderOutput` that this model has networks for."""
        outputs = self.encoder.compute_outputs(images, *joint_positions)
        latents = outputs["latent"]
        if self.decoder and self._knows_scene:
            outputs["anomaly_score"] = self.decoder.compute_anomaly_scores(images, latents)
        normalized_cues = outputs.pop("cues", None)
        if self._has_cues and normalized_cues is not None:
            outputs["cues"] = self.dynamics.parameter_normalizer.denormalize(normalized_cues)
        elif (cues := self.estimate_cues(images, latents)) is not None:
            outputs["cues"] = cues
        return outputs

    def compute_goal_latents(self, images: Tensor) -> Tensor:
        if not self.goal_encoder:
            return self.encoder(images)
        return self.goal_encoder(images, None if self._observes_joints else self.encoder(images))

    def encode_goal(self, images: Tensor) -> dict[str, Tensor]:
        """As `encode`, for goal images."""
        if not (self.goal_encoder and self.decoder):
            return self.encode(images)
        latents = self.compute_goal_latents(images)
        scores = self.decoder.compute_anomaly_scores(images, latents, GOAL_ANOMALY_MARGIN)
        return {"latent": latents, "anomaly_score": scores}

    def estimate_cues(self, images: Tensor, latents: Tensor) -> Tensor | None:
        """Each property's value as the image shows it. None for a model with no cue."""
        if self.parameter_head is None:
            return None
        normalized = self.parameter_head(self.encoder.extract_cue_features(images, latents))
        return self.dynamics.parameter_normalizer.denormalize(normalized)

    def decode_latents(self, latents: Tensor) -> Tensor:
        """Images from about 0 to 1, shape (batch, height, width, channels)."""
        assert self.decoder
        return (self.encoder.get_decoder() or self.decoder.decode_latents)(latents)

    def predict_state(self, state: Tensor, action: Tensor, context: Tensor) -> Tensor:
        parameters = context[:, : self._parameter_count]
        next_state = self.dynamics(self.dynamics.unpack_state(state), action, parameters)
        return self.dynamics.pack_state(next_state)

    def compute_cost(self, state: Tensor, action: Tensor, context: Tensor) -> Tensor:
        return self.cost(self.dynamics.unpack_state(state), action, self.unpack_context(context))

    def compute_terminal_value(self, state: Tensor, context: Tensor) -> Tensor:
        parts = self.dynamics.unpack_state(state)
        return self.cost.compute_terminal_value(parts, self.unpack_context(context))

    def compute_policy_action(self, state: Tensor, residual: Tensor, context: Tensor) -> Tensor:
        parts = self.dynamics.unpack_state(state)
        output = self.cost.policy(parts, self.unpack_context(context))
        return self.cost.policy.to_action(output + residual, parts.previous_action)

    def unpack_context(self, context: Tensor) -> Context[Tensor]:
        """Its `parameters` end with the authority, if the model has that input."""
        return Context(context[:, : self._goal_start], context[:, self._goal_start :])
