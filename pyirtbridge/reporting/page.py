"""A report as HTML: one page that needs no network and runs no script, or a fragment for a notebook."""

from base64 import b64encode
from functools import cache
from typing import TYPE_CHECKING

from pyirtbridge.reporting import plots, text
from pyirtbridge.reporting.document import Chart, Report

if TYPE_CHECKING:
    from jinja2 import Environment

ROWS = 500


def page(report: Report) -> str:
    return _templates().get_template("page.html").render(report=report, sections=report.sections, rows=ROWS)


def fragment(report: Report) -> str:
    template = _templates().get_template("notebook.html")
    return template.render(report=report, sections=report.summary_sections, rows=text.ROWS)


def _image(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + b64encode(plots.svg(chart.draw)).decode()


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "kind": lambda block: type(block).__name__}
    return environment
