"""A saved model, run by ONNX Runtime."""

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from larp_ros.config.base import LarpError
from larp_ros.data.observation import Images, Observation
from larp_ros.data.preprocessing import Image, has_blank_view
from larp_ros.data.signals import Floats
from larp_ros.export import storage
from larp_ros.export.migrations import migrate_graph_output
from larp_ros.planners.base import Rollout

# For a script that imported onnxruntime before `config.libraries` could set its variable.
onnxruntime.disable_telemetry_events()


class EncoderOutput(NamedTuple):
    latent: Floats
    anomaly_score: float = 0.0
    """Above 1, the image is out of distribution. It is infinite for a blank image."""
    cues: Floats = np.zeros(0)
    """Each property's value as the image shows it. Empty for a model with no cue."""
    fallback_weight: float = 0.0
    """From 0 for the primary encoder's latent to 1 for the fallback encoder's."""


class _Session:
    """One ONNX graph. Its inputs are passed in order."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # The nodes share a few cores, and a pool's idle threads would spin on them.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        # That optimizer would undo the batch-last layout, which is there for speed.
        self._session = onnxruntime.InferenceSession(
            graph, options, ["CPUExecutionProvider"], disabled_optimizers=["TransposeOptimizer"]
        )
        self.input_names = [each.name for each in self._session.get_inputs()]
        outputs = self._session.get_outputs()
        self._stored_output_names = [each.name for each in outputs]
        self.output_shapes = {migrate_graph_output(each.name): each.shape for each in outputs}

    def run(self, *inputs: Any) -> list[Any]:
        named_inputs = dict(zip(self.input_names, inputs, strict=True))
        return self._session.run(self._stored_output_names, named_inputs)


class RuntimeModel:
    """Each graph is loaded on first use, so a node pays only for those that it runs."""

    def __init__(self, name: str | Path) -> None:
        self.metadata, self.files = storage.read_model(name)

    @property
    def has_decoder(self) -> bool:
        return storage.DECODER_FILE in self.files

    @property
    def has_policy(self) -> bool:
        return storage.POLICY_ROLLOUT_FILE in self.files

    @property
    def supports_int8(self) -> bool:
        """Whether there is a quantized rollout, and the CPU has vector instructions for it."""
        if storage.ROLLOUT_INT8_FILE not in self.files:
            return False
        flags = Path("/proc/cpuinfo").read_text().split()
        return "avx2" in flags or "asimddp" in flags

    def encode_observation(self, observation: Observation) -> EncoderOutput:
        names = self.metadata.observed_joints
        if not names:
            return self._run_encoder(self._encoder, observation)
        positions = observation.joint_positions
        if (
            positions is None
            or positions.shape != (len(names),)
            or not np.isfinite(positions).all()
        ):
            raise LarpError(
                f"this model observes joints, so joint_positions must be {len(names)} finite "
                f"number(s), for {', '.join(names)}; got {positions}"
            )
        return self._run_encoder(self._encoder, observation, positions[None].astype(np.float32))

    def encode_image(self, image: Images) -> Floats:
        """The latent from the cameras' images alone, shape (latent_size,)."""
        session = self._goal_encoder if self.metadata.observed_joints else self._encoder
        return self._run_encoder(session, Observation.from_images(image)).latent

    def encode_frames(self, *inputs: Any) -> Floats:
        """The latents of a batch of `Dataset.collect_inputs`."""
        return self._encoder.run(*inputs)[0]

    def compute_anomaly_scores(self, frames: Image) -> Floats:
        """Of a batch of preprocessed frames, for continuous actions and no observed joints."""
        return self._encoder.run(frames)[1]

    def encode_goal(self, image: Images, allow_unfamiliar: bool = False) -> Floats:
        """Raises LarpError unless the cost uses a goal, and the image is familiar or allowed."""
        if not self.metadata.uses_goal:
            raise LarpError("this model was trained on rewards, and takes no goal image")
        if allow_unfamiliar:
            return self._run_encoder(self._goal_encoder, Observation.from_images(image)).latent
        return self.encode_familiar_image(image)

    def encode_familiar_image(self, image: Images) -> Floats:
        """The latent of a goal image. Raises LarpError if it is out of distribution."""
        observation = Observation.from_images(image)
        output = self._run_encoder(self._goal_encoder, observation)
        if not output.anomaly_score <= 1:
            images = observation.select_images(self.metadata.views)
            raise LarpError(describe_unfamiliar_goal(images, output.anomaly_score))
        return output.latent

    def rollout(
        self, state: Floats, actions: Floats, context: Floats, quantized: bool = False
    ) -> Rollout:
        """Predict the states and the costs of action sequences.

        Args:
            state: Packed, shape (state_size,) or (sample_count, state_size).
            actions: Shape (horizon, sample_count, motor_count).
            context: Packed, shape (context_size,) or (sample_count, context_size). If the model
                has an authority input and this lacks it, the authority is 1.
            quantized: Use int8 if `supports_int8`. That is precise enough only to rank plans.
        """
        session = self._quantized_rollout if quantized else self._rollout
        if self.metadata.has_authority_input and context.shape[-1] < self.metadata.context_size:
            context = np.insert(context, context.shape[-1], 1, axis=-1)
        return Rollout(*session.run(*_broadcast_inputs(state, actions, context)))

    def rollout_policy(self, state: Floats, residuals: Floats, context: Floats) -> Rollout:
        """As `rollout`, but each action is the policy's, with a residual added to its output."""
        return Rollout(*self._policy_rollout.run(*_broadcast_inputs(state, residuals, context)))

    def predict_states(self, state: Floats, actions: Floats, context: Floats) -> Floats:
        """Only the `states` of `rollout`, which is faster."""
        return self._motion.run(*_broadcast_inputs(state, actions, context))[0]

    def initialize_state(self, latent: Floats, goal_latent: Floats) -> Floats:
        """For discrete actions: the state at the start of a search."""
        (shape,) = self._correction.output_shapes.values()
        no_move = np.zeros(self.metadata.command.motor_count)
        return self.correct_state(np.zeros(shape[1]), latent, goal_latent, latent, no_move)

    def correct_state(self, *inputs: Floats) -> Floats:
        """`DiscreteDynamics.correct_state`, without the batch axis."""
        # Before format 9, the graph has no previous latent and no action.
        inputs = inputs[: len(self._correction.input_names)]
        return self._correction.run(*(np.float32(each[None]) for each in inputs))[0][0]

    def decode_states(self, states: Floats) -> Image:
        """A thumbnail of each packed state's latent, side by side in one image."""
        latents = np.ascontiguousarray(states[:, : self.metadata.latent_size], np.float32)
        (thumbnails,) = self._decoder.run(latents)
        return np.asarray(255 * np.nan_to_num(np.hstack(thumbnails)).clip(0, 1), np.uint8)

    def _run_encoder(
        self, session: _Session, observation: Observation, *other_inputs: Floats
    ) -> EncoderOutput:
        frame = observation.create_frame(self.metadata.views)
        batches = zip(session.output_shapes, session.run(frame[None], *other_inputs), strict=True)
        outputs = {name: batch[0] if batch.ndim > 1 else batch.item() for name, batch in batches}
        if has_blank_view(self.metadata.views, frame):
            outputs["anomaly_score"] = math.inf
        return EncoderOutput(**outputs)

    @cached_property
    def _goal_encoder(self) -> _Session:
        if storage.GOAL_ENCODER_FILE in self.files:
            return _Session(self.files[storage.GOAL_ENCODER_FILE])
        return self._encoder

    @cached_property
    def _encoder(self) -> _Session:
        return _Session(self.files[storage.ENCODER_FILE])

    @cached_property
    def _decoder(self) -> _Session:
        return _Session(self.files[storage.DECODER_FILE])

    @cached_property
    def _correction(self) -> _Session:
        return _Session(self.files[storage.OBSERVE_FILE])

    @cached_property
    def _rollout(self) -> _Session:
        return _Session(self.files[storage.ROLLOUT_FILE])

    @cached_property
    def _policy_rollout(self) -> _Session:
        return _Session(self.files[storage.POLICY_ROLLOUT_FILE])

    @cached_property
    def _quantized_rollout(self) -> _Session:
        if self.supports_int8:
            return _Session(self.files[storage.ROLLOUT_INT8_FILE])
        return self._rollout

    @cached_property
    def _motion(self) -> _Session:
        if storage.MOTION_FILE in self.files:
            return _Session(self.files[storage.MOTION_FILE])
        return self._rollout


def describe_unfamiliar_goal(images: Iterable[Image], anomaly_score: float) -> str:
    is_grayscale = any(each.shape[2] == 3 and not np.ptp(each, axis=2).any() for each in images)
    remedy = (
        "It is in greyscale; take it in the camera's own colours, with the mechanism in view"
        if is_grayscale
        else "Take it with the same camera, unmoved, with the mechanism and no hand in view, and "
        "record data that comes near the goal"
    )
    return (
        f"the goal image is unlike any in training: its anomaly score {anomaly_score:.2g} exceeds "
        f"1. {remedy}"
    )


def _broadcast_inputs(state: Floats, actions: Floats, context: Floats) -> tuple[Floats, ...]:
    """Contiguous float32 arrays with one row per sample."""
    sample_count = actions.shape[1]
    states = np.empty((sample_count, state.shape[-1]), np.float32)
    states[:] = state
    contexts = np.empty((sample_count, context.shape[-1]), np.float32)
    contexts[:] = context
    return states, np.ascontiguousarray(actions, np.float32), contexts
