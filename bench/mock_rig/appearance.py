"""Rendering of the mock rig, with background clutter, illumination drift and sensor noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from bench.mock_rig.mechanisms import Point

WIDTH = 640
HEIGHT = 480
CLUTTER_COUNT = 140
"""Random shapes in the background."""
MAX_CAMERA_ROLL = 0.2
"""Maximum rotation of the camera about its optical axis, in rad."""
DRIFT_PERIOD_RANGE = (70, 400)
"""Range of the periods of the sinusoidal illumination components, in s."""
BRIGHTNESS_DRIFT = 0.25
"""Relative amplitude of the overall brightness."""
GRADIENT_DRIFT = 0.2
"""Relative amplitude of the brightness at the image border, per axis."""
COLOR_DRIFT = 0.06
"""Relative amplitude of the gain of each color channel."""
ILLUMINATION_UPDATE_PERIOD = 0.2
"""Maximum age of the cached illumination field, in s."""
UNIT_GAIN = 128
"""The value in the uint8 illumination field that leaves a pixel unchanged."""
MEAN_GAIN = 115
"""Mean of the illumination field, on the scale of `UNIT_GAIN`."""
SUBPIXEL_BITS = 4
"""Fractional bits of the fixed-point coordinates that OpenCV draws with."""

Frame = NDArray[np.uint8]
Color = tuple[int, int, int]


@dataclass(frozen=True)
class Style:
    background_color: Color
    link_colors: tuple[Color, Color]
    tip_color: Color
    scale: float
    """Length of the fully extended mechanism, in pixels."""
    foreshortening: float
    """Ratio of horizontal to vertical scale. Below 1, the camera views the rig obliquely."""
    noise_std: float
    """Standard deviation of the sensor noise, in 8-bit levels."""
    has_shadow: bool


STYLES = {
    "workshop": Style(
        background_color=(150, 140, 125),
        link_colors=((40, 60, 170), (230, 140, 30)),
        tip_color=(200, 30, 30),
        scale=80,
        foreshortening=1,
        noise_std=4,
        has_shadow=False,
    ),
    "dim": Style(
        background_color=(55, 60, 70),
        link_colors=((205, 205, 210), (170, 200, 170)),
        tip_color=(235, 225, 120),
        scale=110,
        foreshortening=0.8,
        noise_std=7,
        has_shadow=True,
    ),
}


class Appearance:
    """A renderer. `seed` determines the clutter, the camera pose and the illumination drift."""

    def __init__(self, style: str, seed: int) -> None:
        self._style = STYLES[style]
        rng = np.random.default_rng(seed)
        self._background = _render_background(self._style.background_color, rng)
        self._origin = rng.uniform([180, 160], [WIDTH - 180, HEIGHT - 160])
        roll = rng.uniform(-MAX_CAMERA_ROLL, MAX_CAMERA_ROLL)
        # Includes a reflection, because the image's y axis points down.
        axes = np.array([[math.cos(roll), math.sin(roll)], [math.sin(roll), -math.cos(roll)]])
        self._projection = self._style.scale * np.diag([self._style.foreshortening, 1]) @ axes
        # Six components: brightness, two gradients and three color gains.
        self._drift_phases = rng.uniform(0, math.tau, 6)
        self._drift_periods = rng.uniform(*DRIFT_PERIOD_RANGE, 6)
        # Two YUYV frames of noise. Each frame takes a slice at a random offset.
        noise = rng.normal(0, self._style.noise_std, 4 * WIDTH * HEIGHT)
        self._noise = noise.round().astype(np.int8)
        self._noise_rng = np.random.default_rng()
        self._illumination_time = math.inf

    def render_rgb(self, skeleton: Sequence[Point], time: float) -> Frame:
        """Return a frame without sensor noise, shape (HEIGHT, WIDTH, 3)."""
        style = self._style
        frame = self._background.copy()
        points = np.array(skeleton) @ self._projection + self._origin
        thickness = round(style.scale / 9)
        line_options = (cv2.LINE_AA, SUBPIXEL_BITS)
        if style.has_shadow:
            shadow = _to_fixed_point(points + 7)
            cv2.polylines(frame, [shadow], False, (30, 32, 38), thickness, *line_options)
        vertices = _to_fixed_point(points).tolist()
        for start, end, color in zip(vertices, vertices[1:], style.link_colors, strict=False):
            cv2.line(frame, start, end, color, thickness, *line_options)
        tip_radius = thickness * 2**SUBPIXEL_BITS
        cv2.circle(frame, vertices[-1], tip_radius, style.tip_color, -1, *line_options)
        cv2.circle(frame, vertices[0], 3 * tip_radius // 4, (70, 70, 70), -1, *line_options)
        return np.asarray(cv2.multiply(frame, self._get_illumination(time), scale=1 / UNIT_GAIN))

    def render_yuyv(self, skeleton: Sequence[Point], time: float) -> Frame:
        """Return a YUYV frame with sensor noise, shape (HEIGHT, WIDTH, 2)."""
        frame = cv2.cvtColor(self.render_rgb(skeleton, time), cv2.COLOR_RGB2YUV_YUY2)
        offset = self._noise_rng.integers(frame.size)
        noise = self._noise[offset : offset + frame.size].reshape(frame.shape)
        return np.asarray(cv2.add(frame, noise, dtype=cv2.CV_8U))

    def _get_illumination(self, time: float) -> Frame:
        """Return the gain of each pixel and channel, shape (HEIGHT, WIDTH, 3)."""
        if abs(time - self._illumination_time) > ILLUMINATION_UPDATE_PERIOD:
            phases = self._drift_phases + math.tau * time / self._drift_periods
            brightness, x_slope, y_slope, *tint = np.sin(phases)
            y, x = np.mgrid[-1:1:6j, -1:1:8j]
            gradient = 1 + GRADIENT_DRIFT * x_slope * x + GRADIENT_DRIFT * y_slope * y
            gain = (1 + BRIGHTNESS_DRIFT * brightness) * gradient
            grid = MEAN_GAIN * gain[..., None] * (1 + COLOR_DRIFT * np.array(tint))
            field = cv2.resize(grid.round().astype(np.uint8), (WIDTH, HEIGHT))
            self._illumination = np.asarray(field)
            self._illumination_time = time
        return self._illumination


def _render_background(base_color: Color, rng: np.random.Generator) -> Frame:
    """Draw random rectangles, circles and lines in colors near `base_color`."""
    base = np.array(base_color)
    background = np.full((HEIGHT, WIDTH, 3), base, np.uint8)
    for _ in range(CLUTTER_COUNT):
        color = np.clip(base + rng.normal(0, 28) + rng.normal(0, 22, 3), 0, 235).tolist()
        x, y, width, height = rng.integers([0, 0, 4, 4], [WIDTH, HEIGHT, 90, 90]).tolist()
        shape_sample = rng.random()
        if shape_sample < 0.5:
            cv2.rectangle(background, (x, y), (x + width, y + height), color, -1)
        elif shape_sample < 0.75:
            cv2.circle(background, (x, y), width // 3, color, -1, cv2.LINE_AA)
        else:
            end = (x + 2 * width - 90, y + 2 * height - 90)
            cv2.line(background, (x, y), end, color, 4, cv2.LINE_AA)
    return background


def _to_fixed_point(points: NDArray[np.float64]) -> NDArray[np.int32]:
    return np.round(2**SUBPIXEL_BITS * points).astype(np.int32)
