"""Turns each formula into MathML, which browsers draw without a script or a download."""

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

logger = logging.getLogger(__name__)


def write_formula(translator: HTML5Translator, node: nodes.Element) -> None:
    try:
        is_block = isinstance(node, nodes.math_block)
        translator.body.append(tex2mathml(node.astext(), as_block=is_block))
    except MathError as error:
        logger.warning("cannot draw the formula %s: %s", node.astext(), error, location=node)
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
