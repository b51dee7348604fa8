"""The command line: arguments and printing. Commands import what they need only when they run."""

import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from ..system.errors import CheckError, InputError
from ..system.spelling import spelled_for
from . import bench, boards, compare, inspect, making, predict, record, reproduce, search, simulate, stream
from .printing import print_error

_COMMANDS_BY_JOB: dict[str, dict[str, Callable[..., None]]] = {
    "Get started": {"demo": making.demo},
    "Collect data": {"record": record.record, "simulate": simulate.simulate, "inspect": inspect.inspect},
    "Make a model": {
        "build": making.build,
        "train": making.train,
        "import": making.import_model,
        "quantize": making.quantize,
        "export": making.export,
    },
    "Evaluate it": {"compare": compare.compare, "report": compare.report, "bench": bench.bench},
    "Run inference": {"predict": predict.predict, "stream": stream.stream},
    "Put it on a board": {
        "boards": boards.boards,
        "doctor": boards.doctor,
        "deploy": boards.deploy,
        "status": boards.status,
        "rollback": boards.rollback,
    },
    "Experiment": {"search": search.search, "reproduce": reproduce.reproduce},
}


class _GroupedByJob(TyperGroup):
    """Typer's own panels need rich, which is slow to import, and its plain list cuts summaries off."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in _COMMANDS_BY_JOB.items():
            summaries = {name: (self.commands[name].help or "").splitlines()[0] for name in names}
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


app = typer.Typer(
    cls=_GroupedByJob,
    help="Radar target and gesture recognition on small computers. Train a classifier, quantize it to int8, "
    "and deploy it to a Raspberry Pi or Jetson.",
    epilog="`radaredge COMMAND --help` lists a command's options. The exit status is 0 for success, 1 for a "
    "failed check and 2 for bad input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in _COMMANDS_BY_JOB.values():
    for name, command in commands.items():
        app.command(name)(command)


@app.callback()
def _name_options_as_flags(context: typer.Context) -> None:
    context.with_resource(spelled_for("command-line"))


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="radaredge")
    except CheckError as error:
        _fail(str(error), 1)
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error), 2)
    except ModuleNotFoundError as error:
        from ..system.wheels import install_advice

        with spelled_for("command-line"):
            _fail(f"this command needs {error.name}; {install_advice('all')}", 2)


def _fail(message: str, status: int) -> NoReturn:
    print_error(message)
    sys.exit(status)
