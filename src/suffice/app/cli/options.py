"""The options that several commands share."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, validators

from suffice.core.errors import InputError
from suffice.io.tables.options import Format, Roles

FileOptions = Annotated[Format, Parameter(name="*", group=Group("Ambiguous files", sort_key=3))]
ColumnOptions = Annotated[Roles, Parameter(name="*", group=Group("Columns", sort_key=2))]
Example = Literal["diabetes", "wine", "iris", "breast_cancer", "digits"]
Scheduler = Annotated[
    str | None,
    Parameter(help="The address of a running Dask cluster whose workers see the same files."),
]
TABLE = Parameter(
    help="A table: text, Excel, Parquet, Stata, SPSS, SAS, R, ARFF or MATLAB. It may be "
    "compressed, a folder of such files, or - for standard input.",
    allow_leading_hyphen=True,
)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Study:
    """What ``fit`` and ``compare`` both take.

    Parameters
    ----------
    response
        The column to explain, or several joined by commas.
    example
        Use one of scikit-learn's real data sets instead of a file.
    components
        How many combinations to keep; auto estimates it.
    impute
        Fill in missing predictors instead of dropping their rows. By default they are filled in
        only if over half of the rows would be dropped.
    json
        Print JSON instead of text.
    seed
        Seeds all sampling, so that a command repeats exactly.
    """

    response: str | None = None
    example: Example | None = None
    components: str = "auto"
    impute: Annotated[bool | None, Parameter(negative="--no-impute")] = None
    json: bool = False
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0
    scheduler: Scheduler = None
    roles: ColumnOptions = field(default_factory=Roles)
    format: FileOptions = field(default_factory=Format)

    @property
    def n_components(self) -> int | Literal["auto"]:
        text = self.components
        if text != "auto" and not text.isdecimal():
            raise InputError(f"--components takes a whole number or 'auto', not {text!r}.")
        return "auto" if text == "auto" else int(text)

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read_table`."""
        return asdict(self.roles) | asdict(self.format)

    def table(self, file: Path | None) -> tuple[Any, str]:
        """The file or the example, whichever was named, and its response."""
        if (file is None) == (self.example is None):
            raise InputError(
                "Name either a FILE with its --response, or an --example such as wine."
            )
        if self.example is not None:
            from suffice.workflow.examples import load_example

            table, usual = load_example(self.example)
            return table, self.response or usual
        if self.response is None:
            raise InputError("Name the column to explain with --response.")
        return file, self.response


def read_settings(settings: list[str] | None) -> dict[str, Any]:
    """The values of ``--set``, each as JSON if it is that and as text otherwise."""
    parameters = {}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as cost=10; got {setting!r}.")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        parameters[name.replace("-", "_")] = value
    return parameters
