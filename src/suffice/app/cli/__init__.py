"""The ``suffice`` command. Heavy imports wait inside each command, so help is quick."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from suffice import __version__
from suffice.app.cli.fit import compare, fit
from suffice.app.cli.printing import complain, explained
from suffice.app.cli.score import predict, transform
from suffice.core.errors import SufficeWarning
from suffice.core.progress import showing_progress

app = App(
    name="suffice",
    help="Find the few combinations of predictors that carry all they say about a response.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(fit, sort_key=1)
app.command(compare, sort_key=2)
app.command(transform, sort_key=3)
app.command(predict, sort_key=4)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A user's mistake is one line on stderr."""
    if arguments is None:  # the process is ours: spare it sweeps over the libraries' objects
        gc.set_threshold(10_000)
        atexit.register(gc.freeze)
    try:
        with showing_progress(sys.stderr.isatty()), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("default", SufficeWarning)
            app(arguments, exit_on_error=False, print_error=False)
            sys.stdout.flush()
    except CycloptsError as error:
        stray = isinstance(error, UnusedCliTokensError)
        hint = " Join several names with commas, and quote a name that has spaces." * stray
        complain("error", f"{error}{hint} See 'suffice --help'.")
        return 2
    except BrokenPipeError:
        # Whoever read the output has finished; Python's own last flush must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        complain("error", explained(error))
        return 1
    except MemoryError:
        complain("error", "Out of memory. Use fewer columns, or --method sir, which needs least.")
        return 1
    except KeyboardInterrupt:
        complain("error", "Interrupted.")
        return 130
    for warning in caught:
        complain("warning", str(warning.message))
    return 0
