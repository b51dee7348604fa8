"""The command that repeats a paper's experiments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .printing import print_json, print_progress, print_table


def reproduce(
    method: Annotated[
        str, Argument(help="Reproduce the paper behind this recipe: sar, sar-dsae, echo or hrrp.")
    ],
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="DATA",
            help="Run the experiments on this data, such as MSTAR. Without it, data is simulated.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Keep the trials, tables and figures in this folder. The default is results/METHOD.",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Train each model with this many seeds. The default is 10 for sar, and 5 for the others.",
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        Option(
            metavar="N", help="Train each network for this many epochs, in place of the protocol's number."
        ),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Run a short smoke test, which only shows the form of the output.")
    ] = False,
    cluster: options.Cluster = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Reproduce a paper's experiments, tables and figures."""
    from ..experiments.reproduce import reproduce as run
    from ..train.workers import Cluster

    out = out or Path("results") / method
    results = run(
        method,
        out,
        data=data,
        seeds=seeds,
        quick=quick,
        epochs=epochs,
        cluster=Cluster(cluster, workers),
        progress=print_progress,
    )
    if as_json:
        print_json(results.as_json())
        return
    print(*results.notes, sep="\n")
    for table in results.tables:
        print(f"\n{table.title}")
        print_table(table.columns, ([str(cell) for cell in row] for row in table.rows))
    print(f"\nTables and figures are in {out / 'results.md'}")
