"""The options that several commands share."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from suffice.core.errors import InputError
from suffice.io.options import Format, Roles

FileOptions = Annotated[Format, Parameter(name="*", group=Group("Ambiguous files", sort_key=3))]
ColumnOptions = Annotated[Roles, Parameter(name="*", group=Group("Columns", sort_key=2))]
Example = Literal["diabetes", "wine", "iris", "breast_cancer", "digits"]


@dataclass(frozen=True)
class Input:
    """A table, its response and the options for reading it."""

    data: Any
    response: str
    options: dict[str, Any]


def choose_input(
    file: Path | None,
    example: str | None,
    response: str | None,
    roles: Roles | None,
    format: Format | None,
) -> Input:
    """The file or the example, whichever was named."""
    options = asdict(roles or Roles()) | asdict(format or Format())
    if (file is None) == (example is None):
        raise InputError("Name either a FILE with its --response, or an --example such as wine.")
    if example is not None:
        from suffice.analysis.examples import load_example

        table, usual = load_example(example)
        return Input(table, response or usual, options)
    if response is None:
        raise InputError("Name the column to explain with --response.")
    return Input(file, response, options)


def read_components(text: str) -> int | Literal["auto"]:
    """The value of ``--components``."""
    if text != "auto" and not text.isdecimal():
        raise InputError(f"--components takes a whole number or 'auto', not {text!r}.")
    return "auto" if text == "auto" else int(text)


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
