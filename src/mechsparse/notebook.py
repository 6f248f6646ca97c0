"""What a chapter displays. Each output reads the same on the site and in JupyterLab."""

import base64
import html
import inspect
import io
import struct
import textwrap
from typing import Any

import matplotlib.pyplot as plt
from IPython.display import display
from matplotlib.figure import Figure

_DPI = 144
_CSS_DPI = 96


def show(fig: Figure, alt: str) -> None:
    """Display a figure with its alt text, and close it.

    Parameters
    ----------
    fig
        The finished figure.
    alt
        What the figure shows, in plain words, for a reader who cannot see it.
    """
    alt = " ".join(alt.split())
    if not alt:
        raise ValueError("a figure needs alt text that says what it shows")
    buffer = io.BytesIO()
    fig.savefig(buffer, format="png", dpi=_DPI, bbox_inches="tight", metadata={"Software": None})
    plt.close(fig)
    png = buffer.getvalue()
    (pixels,) = struct.unpack(">I", png[16:20])  # the width, from the PNG's header
    # Both JupyterLab and MyST-NB drop the alt text of an image/png output, so this is HTML.
    image = (
        f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}" '
        f'width="{pixels * _CSS_DPI // _DPI}" alt="{html.escape(alt)}" '
        'class="chapter-figure" style="max-width: 100%; height: auto">'
    )
    display({"text/html": image, "text/plain": f"[Figure: {alt}]"}, raw=True)


def say(text: str) -> None:
    """Display Markdown, so that computed numbers can stand in prose.

    Parameters
    ----------
    text
        Markdown, with mathematics between dollar signs. Common indentation is removed.
    """
    text = textwrap.dedent(text).strip()
    display({"text/markdown": text, "text/plain": text}, raw=True)


def verdict(claim: str, holds: Any) -> None:
    """Display "claim: yes" or "claim: no".

    Unlike an ``assert``, a "no" lets the rest of a rerun go on. The tests judge the verdicts.

    Parameters
    ----------
    claim
        The statement, as Markdown.
    holds
        One truth value; a NumPy or torch scalar will do.
    """
    answer = "yes" if holds else "no"
    display(
        {"text/markdown": f"{claim}: **{answer}**", "text/plain": f"{claim}: {answer}"},
        metadata={"verdict": answer},
        raw=True,
    )


def source(obj: Any) -> None:
    """Display the highlighted source of a function, method, property, class or module.

    Parameters
    ----------
    obj
        The library object itself, so that the book cannot drift from the code.
    """
    if isinstance(obj, property):
        obj = obj.fget
    code = textwrap.dedent(inspect.getsource(obj)).rstrip()
    say(f"````python\n{code}\n````")
