"""The command line. Heavy imports wait until a command runs, so that `--help` is instant."""

import atexit
import gc
import os
import sys
from typing import Any

import click

from sppnet.cli.check import check
from sppnet.cli.demo import demo
from sppnet.cli.evaluate import evaluate
from sppnet.cli.export import export
from sppnet.cli.features import features
from sppnet.cli.index import index
from sppnet.cli.inspect import inspect
from sppnet.cli.predict import predict
from sppnet.cli.propose import propose
from sppnet.cli.scan import scan
from sppnet.cli.search import search
from sppnet.cli.train import train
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
    commands=[
        *(train, predict, evaluate, check, demo, export),
        *(propose, scan, features, inspect, index, search),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="sppnet")
def main() -> None:
    """Train a detector or a classifier on your own images, on a CPU, and run it at any size."""
    # torch and timm make a million objects that never die. Sweeping them over and over, and again
    # at exit, would take more than a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if not sys.stderr.isatty():  # in a log, every redrawing of a progress bar would stay
        os.environ.setdefault("TQDM_MININTERVAL", "15")
