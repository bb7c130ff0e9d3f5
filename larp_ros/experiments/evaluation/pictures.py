"""The report's pictures of predictions and of the encoder's attention."""

import numpy as np
import torch
from torch.nn import functional

from larp_ros.encoders.photometry import tile_cameras
from larp_ros.experiments.evaluation.data import EvaluationData
from larp_ros.experiments.evaluation.prediction import MODEL, Predictions
from larp_ros.experiments.report import Section, create_panels
from larp_ros.training.reference_embedding import select_even_indices

COLUMN_COUNT = 5
MOTION_QUANTILES = (0.5, 0.9)
"""Of the distance moved, for the sequences that are shown."""
PANEL_SIZE = (2.4, 2.6)
MAX_OPACITY = 0.8


def create_frame_section(data: EvaluationData, predictions: Predictions) -> Section:
    earlier, later = data.transitions.frame_indices.T
    nearest = np.where(data.transitions.blend_weights < 0.5, earlier, later)
    frame_indices = torch.from_numpy(nearest)[predictions.indices]
    starts, ends = data.step_latents[predictions.indices[[0, -1]]]
    order = (ends - starts).norm(dim=1).argsort()
    steps = select_even_indices(len(frame_indices) - 1, COLUMN_COUNT).tolist()
    figure, panels = create_panels(2 * len(MOTION_QUANTILES), len(steps), _get_panel_size(data))
    for quantile, rows in zip(MOTION_QUANTILES, panels.reshape(-1, 2, len(steps)), strict=True):
        sequence = order[int(quantile * len(order))]
        distances = torch.cdist(predictions.latents[MODEL][:, sequence], data.frame_latents)
        # The sequence's own frames would flatter the prediction.
        distances[:, frame_indices[0, sequence] : frame_indices[-1, sequence] + 1] = torch.inf
        for step, column in zip(steps, rows.T, strict=True):
            shown = {
                "Real": frame_indices[step + 1, sequence],
                "Predicted": distances[step].argmin(),
            }
            for axes, (name, index) in zip(column, shown.items(), strict=True):
                axes.imshow(tile_cameras(torch.from_numpy(data.dataset.frames[int(index)])))
                axes.set_title(f"{name}, {(step + 1) * data.metadata.period:.2f} s")
                axes.set_axis_off()
    text = (
        "A typical sequence and a fast one. A predicted frame is the frame from another time in "
        "the recording whose latent is nearest to the prediction, so only its pose counts."
    )
    return Section("Predicted frames", text, figures=[figure])


def create_attention_section(data: EvaluationData) -> Section:
    indices = select_even_indices(len(data.dataset.frames), COLUMN_COUNT)
    frames, *joints = (torch.from_numpy(each)[indices] for each in data.dataset.collect_inputs())
    images = frames.float().requires_grad_()
    gradients = [
        tile_cameras(torch.autograd.grad(values.sum(), images, retain_graph=True)[0])
        for values in data.network.encoder(images, *joints).T
    ]
    maps = functional.avg_pool2d(torch.stack(gradients).square().sum(dim=(0, 4)).sqrt(), 3, 1, 1)
    figure, (panels,) = create_panels(1, len(frames), _get_panel_size(data))
    for axes, frame, values in zip(panels, tile_cameras(frames), maps.numpy(), strict=True):
        axes.imshow(frame)
        axes.imshow(values, cmap="autumn", alpha=MAX_OPACITY * values / (values.max() + 1e-12))
        axes.set_axis_off()
    text = "The latent's gradient with respect to each pixel. It should lie on the mechanism."
    return Section("What the encoder attends to", text, figures=[figure])


def _get_panel_size(data: EvaluationData) -> tuple[float, float]:
    width, height = PANEL_SIZE
    return width, height * len(data.dataset.views)
