"""Turns each formula into MathML, which browsers draw without a script or a download."""

import re

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

logger = logging.getLogger(__name__)

# Commands that GitHub's renderer knows, and that docutils knows by another spelling.
SYNONYMS = {r"\lt": "<", r"\gt": ">", r"\dots": r"\ldots"}
# Left to themselves, browsers stretch the two bars of a norm to different heights.
BAR = re.compile(r"<mo\b[^>]*>([|‖])<")


def write_formula(translator: HTML5Translator, node: nodes.Element) -> None:
    latex = re.sub(r"\\[a-z]+", lambda word: SYNONYMS.get(word[0], word[0]), node.astext())
    try:
        mathml = tex2mathml(latex, as_block=isinstance(node, nodes.math_block))
        translator.body.append(BAR.sub(r'<mo stretchy="false" lspace="0" rspace="0">\1<', mathml))
    except MathError as error:
        logger.warning("cannot draw the formula %s: %s", node.astext(), error, location=node)
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
