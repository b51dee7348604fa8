"""`radaredge reproduce`"""

import json
from pathlib import Path
from typing import Annotated

import typer


def reproduce(
    method: Annotated[str, typer.Argument(help="sar, sar-dsae, echo or hrrp.")],
    data: Annotated[Path | None, typer.Option(help="MSTAR or your own data. Default: a simulation.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Default: results/METHOD. Finished trials stay there.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(help="Runs of each model. Default: 10 for sar, else 5.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Of each network. Default: the protocol's.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A tiny run that shows the output's form.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
) -> None:
    """Run a paper's own experiments, and write their tables and figures."""
    from rich.console import Console
    from rich.table import Table

    from ..workflows.reproduce import reproduce as run

    out = out or Path("results") / method
    results = run(method, out, data=data, seeds=seeds, quick=quick, epochs=epochs)
    if as_json:
        typer.echo(json.dumps(results.as_json(), indent=1))
        return
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(*results.notes, sep="\n")
    for table in results.tables:
        shown = Table(*table.columns, title=table.title, title_justify="left")
        for column in shown.columns:
            column.overflow = "fold"
        for row in table.rows:
            shown.add_row(*map(str, row))
        console.print(shown)
    console.print(f"Tables and figures are in {out / 'results.md'}", soft_wrap=True)
