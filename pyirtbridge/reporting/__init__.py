"""The one report mechanism: plain tables in; a text summary, a notebook view, a page and JSON out."""

from pyirtbridge.reporting import plots
from pyirtbridge.reporting.document import Bullets, Chart, Code, Facts, Report, Section, Table, counted, person_ids
from pyirtbridge.reporting.result import Result, versions

__all__ = [
    "Bullets",
    "Chart",
    "Code",
    "Facts",
    "Report",
    "Result",
    "Section",
    "Table",
    "counted",
    "person_ids",
    "plots",
    "versions",
]
