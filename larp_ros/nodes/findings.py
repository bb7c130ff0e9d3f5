"""One line of `larp doctor`'s output."""

from typing import NamedTuple


class Finding(NamedTuple):
    verdict: str
    """One of "ok", "note" and "FIX"."""
    subject: str
    text: str


def create_finding(subject: str, fault: str, success_text: str) -> Finding:
    return Finding("FIX", subject, fault) if fault else Finding("ok", subject, success_text)
