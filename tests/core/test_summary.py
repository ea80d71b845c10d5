import html
import re

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt

from suffice.core.summary import Summary

NAMES = ["a|b", "*x*_1", "<b>$y$</b>", r"\input{z} 5% & #1", "[link](to)", "`~~c~~`"]


def summary():
    table = pd.DataFrame({NAMES[0]: [0.5, np.nan, 1, 2, 3, 4], "n": range(6)}, NAMES)
    return Summary(NAMES[2], {NAMES[1]: NAMES[3]}, {NAMES[4]: table}, ["Use --set a^2."])


def test_markdown_renders_as_the_text_that_was_given():
    page = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(summary().to_markdown())
    )
    cells = [html.unescape(cell) for cell in re.findall("<t[dh] [^>]*>(.*)</t[dh]>", page)]
    assert cells[:9] == ["", "a|b", "n", "a|b", "0.5000", "0", "*x*_1", "", "1"]
    assert cells[3::3] == NAMES
    assert not {"b", "em", "a", "code", "s"} & set(re.findall(r"<(\w+)", page))


def test_latex_fits_its_pages_and_spells_out_what_pdflatex_lacks():
    table = pd.concat({"raw": pd.DataFrame({"CO₂ λ": range(100)})}, axis=1)
    text = Summary("", tables={"Weights": table}).to_latex()
    assert text.count(r" & raw CO\ensuremath{_2} \ensuremath{\lambda} \\") == 3
    assert r"99 & 99 \\" in text


def test_latex_holds_no_command_from_a_name():
    text = summary().to_latex()
    assert r"\textbackslash{}input\{z\} 5\% \& \#1 & 2.0000 & 3 \\" in text
    assert r"{*}x{*}\_1 &  & 1 \\" in text
    assert r"Use -{}-set a\textasciicircum{}2." in text
    assert r"\begin{tabular}{lrr}" in text
    assert not re.search(r"(?<!\\)[$%#_]", text)
