from pathlib import Path

import suffice
from suffice.registry import ESTIMATORS

project = "suffice"
release = suffice.__version__
copyright = "2027, the suffice developers"

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
html_theme = "furo"
html_title = "suffice"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
}


def write_reference():
    """List every public name, so that a new method needs no entry here."""
    names = [name for name in suffice.__all__ if callable(getattr(suffice, name))]
    sections = {
        "Estimators": [entry.name for entry in ESTIMATORS],
        "Functions and results": sorted(set(names) - {entry.name for entry in ESTIMATORS}),
        "Plots": [f"plot.{name}" for name in suffice.plot.__all__],
        "Families": [f"families.{name}" for name in suffice.families.__all__],
        "Simulations": ["datasets.make_model", "datasets.Simulation"],
    }
    text = "API reference\n=============\n\n.. currentmodule:: suffice\n"
    for title, members in sections.items():
        text += f"\n{title}\n{'-' * len(title)}\n\n.. autosummary::\n   :toctree: api\n\n"
        text += "".join(f"   {member}\n" for member in members)
    Path(__file__).with_name("reference.rst").write_text(text)


write_reference()
