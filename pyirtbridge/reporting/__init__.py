"""The one report mechanism: plain tables in; a text summary, a notebook view, a page and JSON out."""

from pyirtbridge.reporting import palette, plots
from pyirtbridge.reporting.document import (
    BLANK,
    Block,
    Bullets,
    Chart,
    Code,
    Facts,
    Report,
    Section,
    Table,
    counted,
    person_ids,
    shown,
)
from pyirtbridge.reporting.result import Result, json_ready, versions

__all__ = [
    "BLANK",
    "Block",
    "Bullets",
    "Chart",
    "Code",
    "Facts",
    "Report",
    "Result",
    "Section",
    "Table",
    "counted",
    "json_ready",
    "palette",
    "person_ids",
    "plots",
    "shown",
    "versions",
]
