import json

import pytest

from larp_ros.experiments.report import Section, estimate_success_rate, write_report


def test_report_escapes_user_text(tmp_path):
    text = '"><script>alert(1)</script>'
    section = Section(text, text, [{text: text}], clips={text: ""})
    write_report(tmp_path, text, {"model": text}, [section])
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert json.loads((tmp_path / "results.json").read_text())["about"]["model"] == text


def test_success_rate_has_wilsons_interval():
    # Newcombe (1998), table 1: 81 of 263.
    estimate = estimate_success_rate([True] * 81 + [False] * 182)
    assert (estimate.low, estimate.high) == pytest.approx((25.53, 36.62), abs=0.01)
