"""A report as one HTML file that needs no network."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from dyadscope import __version__
from dyadscope.io.storage import write_text
from dyadscope.reports.blocks import Section, show


def write_page(path: Path, title: str, warnings: Sequence[str], sections: Sequence[Section]) -> None:
    write_text(path, render_page(title, warnings, sections))


def render_page(title: str, warnings: Sequence[str], sections: Sequence[Section]) -> str:
    """The page as HTML. `warnings` stand first, before any metric that they qualify."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        finalize=show,
    )
    templates.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    page = templates.get_template("page.html")
    return page.render(title=title, warnings=warnings, sections=sections, version=__version__)
