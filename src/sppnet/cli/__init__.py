"""The command line. Heavy imports wait until a command runs, so that `--help` is instant."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from sppnet.errors import InputError

_INTERRUPTED = 130  # what a shell reports for Ctrl-C


class _Commands(click.Group):
    """Turns the failures that aren't bugs into one line."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            named = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(named) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(_INTERRUPTED)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="sppnet")
def main() -> None:
    """Train an object detector on your own labelled images, on a CPU, and run it."""
    # torch and timm make a million objects that never die. Sweeping them over and over, and again
    # at exit, would take more than a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


for _found in pkgutil.iter_modules(__path__):
    if _found.name not in ("inputs", "outputs"):
        for _value in vars(import_module(f"sppnet.cli.{_found.name}")).values():
            if isinstance(_value, click.Command):
                main.add_command(_value)
