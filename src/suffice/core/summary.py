"""A fitted reduction, described for a reader."""

import re
import textwrap
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape

import pandas as pd

_MAX_ROWS, _ROWS_ON_A_PAGE = 60, 40
# pdfLaTeX stops at these unless they are written as mathematics.
_MATHEMATICS = (
    {
        letter: "\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
    | {chr(0x2080 + digit): f"_{digit}" for digit in range(10)}
    | {
        "Δ": r"\Delta",
        "Σ": r"\Sigma",
        "Ω": r"\Omega",
        "≤": r"\le",
        "≥": r"\ge",
        "\N{MINUS SIGN}": "-",
    }
)
_LATEX = str.maketrans(
    {mark: rf"\{mark}" for mark in "#$%&_{}"}
    # After a line break, LaTeX would read these as its options.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {mark: rf"\ensuremath{{{code}}}" for mark, code in _MATHEMATICS.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


@dataclass(repr=False)
class Summary:
    """Labelled facts, tables and notes. It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    facts : dict of str to str
    tables : dict of str to DataFrame
    notes : list of str
        Warnings, each with its remedy.
    """

    title: str
    facts: dict[str, str] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def to_markdown(self) -> str:
        """The summary as Markdown with pipe tables. Every row is kept, and names stay text."""
        parts = [f"## {_markdown(self.title)}"]
        facts = (f"- **{_markdown(name)}:** {_markdown(text)}" for name, text in self.facts.items())
        parts.append("\n".join(facts))
        for name, table in self.tables.items():
            header, *body = _cells(table, _markdown)
            rule = [":--"] * table.index.nlevels + ["--:"] * table.shape[1]
            lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
            parts += [f"### {_markdown(name)}", lines]
        parts += [f"**Note:** {_markdown(note)}" for note in self.notes]
        return "\n\n".join(filter(None, parts)) + "\n"

    def to_latex(self) -> str:
        """The summary as a piece of a LaTeX document, which needs no package.

        Every row is kept, and names stay text. Scripts other than Latin and common Greek letters
        need XeLaTeX or LuaLaTeX, with a font that has them.
        """
        parts = [rf"\subsection*{{{_latex(self.title)}}}"]
        if self.facts:
            facts = [rf"\item[{_latex(name)}] {_latex(text)}" for name, text in self.facts.items()]
            parts.append("\n".join([r"\begin{description}", *facts, r"\end{description}"]))
        for name, table in self.tables.items():
            header, *body = (" & ".join(row) + r" \\" for row in _cells(table, _latex))
            begin = rf"\begin{{tabular}}{{{'l' * table.index.nlevels}{'r' * table.shape[1]}}}"
            parts.append(rf"\subsubsection*{{{_latex(name)}}}")
            # A tabular cannot break, so a long one would run off its page.
            for start in range(0, max(len(body), 1), _ROWS_ON_A_PAGE):
                rows = [header, r"\hline", *body[start : start + _ROWS_ON_A_PAGE], r"\hline"]
                parts.append("\n".join([r"\noindent" + begin, r"\hline", *rows, r"\end{tabular}"]))
        parts += [rf"\textbf{{Note:}} {_latex(note)}" for note in self.notes]
        return "\n\n".join(parts) + "\n"

    def __repr__(self) -> str:
        width = max(map(len, self.facts), default=0)
        facts = "\n".join(f"{name:<{width}}  {value}" for name, value in self.facts.items())
        parts = [f"{self.title}\n{'=' * len(self.title)}\n{facts}"]
        for name, table in self.tables.items():
            text = table.to_string(float_format=_number, na_rep="", max_rows=_MAX_ROWS)
            parts.append(f"{name}\n{'-' * len(name)}\n{text}")
        parts += [
            textwrap.fill(f"Note: {note}", 100, break_on_hyphens=False) for note in self.notes
        ]
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        facts = "".join(
            f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>"
            for name, value in self.facts.items()
        )
        parts = [f"<h3>{escape(self.title)}</h3><table>{facts}</table>"]
        for name, table in self.tables.items():
            html = table.to_html(float_format=_number, na_rep="", max_rows=_MAX_ROWS, border=0)
            parts.append(f"<h4>{escape(name)}</h4>{html}")
        parts += [f"<p><strong>Note:</strong> {escape(note)}</p>" for note in self.notes]
        # The classes keep notebooks from typesetting a name that holds dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _number(value: float) -> str:
    return f"{value:.4f}" if 1e-3 <= abs(value) < 1e4 or value == 0 else f"{value:.3g}"


def _cells(table: pd.DataFrame, escaped: Callable[[str], str]) -> list[list[str]]:
    """The header and the rows as text, the index first."""

    def text(cell: object) -> str:
        if cell is None or cell is pd.NA:
            return ""
        if isinstance(cell, tuple):  # a column with several levels of names
            return " ".join(map(text, cell))
        if isinstance(cell, float):
            return "" if pd.isna(cell) else _number(cell)
        return escaped(str(cell))

    labels = table.index.to_frame().astype(str).to_numpy()
    rows = zip(labels, table.astype(object).to_numpy(), strict=True)
    lines = [(*table.index.names, *table.columns), *((*label, *row) for label, row in rows)]
    return [list(map(text, line)) for line in lines]


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]<>#|$~^&@])", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    # The braces keep two hyphens, as in an option's name, from becoming a dash.
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX))
