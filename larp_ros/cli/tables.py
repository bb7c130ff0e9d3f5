"""Terminal output of a report."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from larp_ros.experiments.report import Section, write_report


def show_report(
    output_directory: Path,
    title: str,
    settings: dict[str, Any],
    sections: list[Section],
    summary: dict[str, Any] | None = None,
) -> None:
    """Write the report's files, and print its tables."""
    write_report(output_directory, title, settings, sections, summary)
    for section in sections:
        if section.rows:
            table = Table(*section.rows[0], title=section.title)
            for row in section.rows:
                table.add_row(*(Text(str(cell)) for cell in row.values()))
            Console().print(table)
    print(f"Saved {output_directory / 'report.html'} and {output_directory / 'results.json'}")
