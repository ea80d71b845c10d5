"""What a fit found, in plain words."""

from suffice.app.wording.components import component, references
from suffice.app.wording.doubts import cautions, remarks, shortfall
from suffice.app.wording.finding import beside_baselines, details, headline, precision

__all__ = [
    "beside_baselines",
    "cautions",
    "component",
    "details",
    "headline",
    "precision",
    "references",
    "remarks",
    "shortfall",
]
