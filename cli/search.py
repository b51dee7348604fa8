"""The command that searches a recipe's sizes under limits."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..api.results.tables import percent
from ..evaluate.metrics import MAX_DROP_POINTS
from . import options
from .printing import print_json, print_progress, print_table
from .reading import ReadingOptions, with_reading_options

if TYPE_CHECKING:
    from ..experiments.search.summary import Summary


@with_reading_options
def search(
    recipe: Annotated[
        str,
        Argument(
            metavar="RECIPE",
            help="Search the sizes of this recipe, such as sar or doppler, or of your own TOML file.",
        ),
    ],
    data: options.Data,
    max_latency: options.MaxLatency = None,
    max_memory: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="Accept only models whose peak memory in inference is at most this, such as 4MB. A bare "
            "number is in MB.",
        ),
    ] = None,
    max_parameters: Annotated[
        str | None,
        Option(metavar="COUNT", help="Accept only models with at most this many parameters, such as 50k."),
    ] = None,
    on: options.TimedOn = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Keep the trials and the winner in this folder. The default is results/search-RECIPE.",
        ),
    ] = None,
    trials: Annotated[
        int,
        Option(
            metavar="N",
            min=1,
            max=9999,
            help="Try this many models, counting those of earlier runs and those over the limits.",
        ),
    ] = 40,
    vary: Annotated[
        str,
        Option(
            metavar="ASPECT,ASPECT",
            help="Search over only these of the model's widths, depth, input and features. The default is "
            "all.",
        ),
    ] = "",
    variants: Annotated[
        list[str] | None,
        Option(
            "--variant",
            metavar="NAME",
            help="Time and score each model in this variant. Repeat it for more; the default is "
            "native-int8 and native-fp32.",
        ),
    ] = None,
    board: Annotated[
        str | None,
        Option(
            "--board",
            metavar="NAME",
            help="Compile for this board profile. The default is the one that suits the machine that is "
            "timed.",
        ),
    ] = None,
    cluster: options.Cluster = None,
    workers: options.Workers = None,
    seed: options.Seed = 0,
    overrides: options.Overrides = None,
    train_where: options.TrainWhere = None,
    test_where: options.TestWhere = None,
    label_column: options.LabelColumn = None,
    max_drop: options.MaxDrop = MAX_DROP_POINTS,
    python: options.BoardPython = "python3",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Search a recipe's sizes under latency and memory limits.

    This hardware-aware architecture search keeps the most accurate model that fits. If it is interrupted,
    the same command resumes.
    """
    from ..api.recipes import recipe_of
    from ..boards.transports import ssh_transport
    from ..experiments.search import require_winner
    from ..experiments.search import search as run
    from ..system.limits import Limits
    from ..train.workers import Cluster

    out = out or Path("results") / f"search-{Path(recipe).stem}"
    summary = run(
        recipe_of(recipe, overrides, label_column=label_column, **reading),
        data,
        out,
        Limits.parse(max_latency, max_memory, max_parameters),
        trials,
        vary=vary.lower().replace(",", " ").split(),
        variants=variants or (),
        on=None if on is None else ssh_transport(on, ssh_config),
        board=board,
        python=python,
        cluster=Cluster(cluster, workers),
        seed=seed,
        train_where=train_where or (),
        test_where=test_where or (),
        max_drop_points=max_drop,
        progress=print_progress,
    )
    if as_json:
        print_json(summary.as_json())
    else:
        _print_summary(summary, out)
    require_winner(summary)


def _print_summary(summary: "Summary", out: Path) -> None:
    from ..experiments.search.ledger import front
    from ..experiments.search.summary import PLOT, TABLE, WINNER

    states = Counter(trial.state(summary.limits) for trial in summary.trials)
    print(
        f"{len(summary.trials)} trials: {', '.join(f'{count} {state}' for state, count in states.items())}. "
        f"Timed on {summary.machine['cpu']}; scored on {summary.validation_rows:,} validation rows."
    )
    if best := front(summary.points):
        print_table(
            ("trial", "variant", "balanced", "p50 us", "peak MB", "parameters", ""),
            (
                (
                    str(point.trial),
                    point.variant,
                    percent(point.accuracy),
                    f"{point.latency_us:,.1f}",
                    f"{point.memory_mb:.1f}",
                    f"{point.parameters:,}" if point.parameters else "",
                    "over the limits" if point.used(summary.limits) > 1 else "",
                )
                for point in best
            ),
        )
    for number in dict.fromkeys(point.trial for point in best):
        print(f"Trial {number}:", summary.settings(number) or "the recipe as it is")
    print(f"Every trial is in {out / TABLE}, and the Pareto front in {out / PLOT}")
    if winner := summary.winner:
        print(
            f"Trial {winner.trial} wins, as {winner.variant}: {percent(winner.accuracy)}, "
            f"{winner.latency_us:,.1f} us and {winner.memory_mb:.1f} MB. Its bundle is {out / WINNER}\n"
            "The best of many validation scores is partly luck; `radaredge compare` scores the test rows."
        )
