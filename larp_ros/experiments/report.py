"""Summary statistics, results.json and the self-contained report.html of an experiment."""

import base64
import io
import json
import math
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from larp_ros.data.files import check_output_unused, replace_file

Z_SCORE = 1.96
"""Half-width of a 95% normal confidence interval, in standard errors."""
REPORTED_LIBRARIES = ("torch", "gymnasium", "onnxruntime", "mujoco", "numpy")
PAGE_TEMPLATE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{{ title }}</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 80rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { text-align: left; padding: .2rem .8rem; border-bottom: 1px solid #ccc }
img { max-width: 100% }
.estimate { white-space: nowrap }
figure { display: inline-block; width: 12rem; margin: 0 1rem 1rem 0; vertical-align: top }
figure img { width: 100%; image-rendering: pixelated }
</style>
<h1>{{ title }}</h1>
{% for section in sections %}
<h2>{{ section.title }}</h2><p>{{ section.text }}</p>
{% if section.rows %}<table><tr>{% for name in section.rows[0] %}<th>{{ name }}{% endfor %}
{% for row in section.rows %}<tr>{% for cell in row.values() %}
<td class="{{ 'estimate' if cell.low is defined }}">{{ cell }}{% endfor %}
{% endfor %}</table>{% endif %}
{% for figure in section.figures %}
<p><img alt="{{ section.title }}" src="data:image/png;base64,{{ encode_figure(figure) }}">
{% endfor %}
{% for caption, gif in section.clips.items() %}
<figure><img alt="{{ caption }}" src="data:image/gif;base64,{{ gif }}">
<figcaption>{{ caption }}</figcaption></figure>
{% endfor %}
{% endfor %}
<h2>Settings and versions</h2>
<table>{% for name, value in about.items() %}<tr><th>{{ name }}<td>{{ value }}{% endfor %}</table>
</html>
"""


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% confidence interval. The field names are keys of results.json."""

    mean: float
    low: float
    high: float
    count: int
    unit: str = ""

    def format_mean(self) -> str:
        """Format the rounded mean, without the interval."""
        return f"{self.mean:.0f}{self.unit}" if self.count else "none"

    def __str__(self) -> str:
        if not self.count:
            return self.format_mean()
        return f"{self.mean:.1f}{self.unit} ({self.low:.1f} to {self.high:.1f})"


def estimate_success_rate(outcomes: Sequence[bool]) -> Estimate:
    """Return the percentage of true `outcomes`, with the Wilson score interval."""
    count = len(outcomes)
    if not count:
        return Estimate(0, 0, 100, 0, "%")
    mean = float(np.mean(outcomes))
    correction = Z_SCORE**2 / count
    center = mean + correction / 2
    half_width = math.sqrt(correction * mean * (1 - mean) + correction**2 / 4)
    low = (center - half_width) / (1 + correction)
    high = (center + half_width) / (1 + correction)
    return Estimate(100 * mean, 100 * max(low, 0), 100 * min(high, 1), count, "%")


def estimate_mean(values: Sequence[float], unit: str = "") -> Estimate:
    """Return the mean of `values`, with the normal confidence interval."""
    count = len(values)
    if not count:
        return Estimate(0, 0, 0, 0, unit)
    mean = float(np.mean(values))
    half_width = Z_SCORE * float(np.std(values)) / math.sqrt(count)
    return Estimate(mean, mean - half_width, mean + half_width, count, unit)


@dataclass(frozen=True)
class Section:
    """One section of a report. Its title and column names are keys of results.json."""

    title: str
    text: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    clips: dict[str, str] = field(default_factory=dict)
    """Base64-encoded GIFs, by caption."""
    episodes: list[dict[str, Any]] = field(default_factory=list)
    """The outcomes behind the rows. Only results.json has them."""


def create_panels(
    row_count: int, column_count: int, panel_size: tuple[float, float] = (3.4, 2.6)
) -> tuple[Figure, Any]:
    """Return a figure and its axes, shape (row_count, column_count). Sizes are in inches."""
    width, height = panel_size
    figure = Figure((width * column_count, height * row_count), layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False)


def create_plot(size: tuple[float, float]) -> tuple[Figure, Axes]:
    """Return a figure of `size` inches with a single panel."""
    figure, panels = create_panels(1, 1, size)
    return figure, panels[0, 0]


def check_report_directory(directory: Path, title: str) -> None:
    """Raise LarpError unless `directory` is unused or holds a report with the same `title`."""
    results_path = directory / "results.json"
    if not results_path.is_file() or json.dumps(title).encode() not in results_path.read_bytes():
        check_output_unused(directory)


def write_report(
    directory: Path,
    title: str,
    settings: dict[str, Any],
    sections: list[Section],
    summary: dict[str, Any] | None = None,
) -> None:
    """Write results.json, with any keys of `summary`, and report.html to `directory`."""
    about = settings | {"python": platform.python_version(), "cores": os.cpu_count()}
    about |= {name: metadata.version(name) for name in REPORTED_LIBRARIES}
    tables = {section.title: section.rows for section in sections if section.rows}
    results = {"title": title, **(summary or {}), "about": about, "tables": tables}
    if episodes := {section.title: section.episodes for section in sections if section.episodes}:
        results["episodes"] = episodes
    directory.mkdir(parents=True, exist_ok=True)
    replace_file(directory / "results.json", json.dumps(results, indent=1, default=vars).encode())
    page = jinja2.Template(PAGE_TEMPLATE, autoescape=True).render(
        title=title, about=about, sections=sections, encode_figure=_encode_figure
    )
    replace_file(directory / "report.html", page.encode())


def _encode_figure(figure: Figure) -> str:
    """Render `figure` as a base64-encoded PNG."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90)
    return base64.b64encode(buffer.getvalue()).decode()
