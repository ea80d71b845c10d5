"""Base of the moment methods that take no slicing parameters."""

from typing import Any

from suffice.core.typing import Components, Seed
from suffice.methods.spectral import SpectralReduction


class Unsliced(SpectralReduction):
    """A spectral method that uses y itself. Slices serve only to tell classes and fix signs."""

    def __init__(
        self,
        n_components: Components = "auto",
        *,
        response: str = "auto",
        ridge: Any = "auto",
        robust: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.response = response
        self.ridge = ridge
        self.robust = robust
        self.random_state = random_state
