"""The most accurate model that fits a budget of time and memory, as measured on its machine."""

from collections.abc import Sequence
from pathlib import Path

from ...api.reporting import report_destination
from ...api.stopwatch import Stopwatch, usual_variants
from ...api.training import chosen_rows
from ...boards.transports import Ssh
from ...edge.variants import VARIANTS
from ...evaluate.metrics import MAX_DROP_POINTS, check_max_drop
from ...export.bundle import check_bundle_destination
from ...graph.run import check_run_destination
from ...system.errors import CheckError, InputError
from ...system.folders import beside, resumable
from ...system.limits import Limits
from ...system.progress import Progress, silent
from ...system.spelling import command, option, stored_option
from ...train.fitting import MAX_VALIDATION_ROWS, fingerprint
from ...train.forest import Trees
from ...train.front_ends.automatic import AutomaticInput
from ...train.recipe import Auto, Recipe
from ...train.workers import LOCAL, Cluster, open_workers
from ..result_files import check_result_file
from .ledger import Ledger
from .rounds import Search, Tasks
from .space import ASPECTS, Space
from .summary import PLOT, RECIPE, TABLE, WINNER, Summary, write_summary
from .winner import export_winner


def search(
    recipe: Recipe,
    data: Path,
    out: Path,
    limits: Limits,
    trials: int,
    *,
    vary: Sequence[str] = (),
    variants: Sequence[str] = (),
    on: Ssh | None = None,
    board: str | None = None,
    python: str = "python3",
    cluster: Cluster = LOCAL,
    seed: int = 0,
    train_where: Sequence[str] = (),
    test_where: Sequence[str] = (),
    max_drop_points: float = MAX_DROP_POINTS,
    progress: Progress = silent,
) -> Summary:
    """Reads no test row. The same call goes on after a kill, or with more trials or other limits."""
    if isinstance(recipe.model, Auto) or isinstance(recipe.front_end, AutomaticInput):
        raise InputError(f"auto is a search of its own; give its limits to {command('build')}")
    if recipe.members:
        raise InputError(f"recipe {recipe.name}: {command('search')} varies one model, and takes no members")
    # Trials are judged on the validation rows, so none may be trained on those.
    recipe = recipe.model_copy(update={"data": recipe.data.model_copy(update={"folds": None})})
    variants, aspects = _variants(recipe, variants), sorted(set(vary or ASPECTS))
    if limits.parameters and isinstance(recipe.model, Trees):
        raise InputError(
            f"{option('max_parameters')} is for networks; limit trees with {option('max_memory')}"
        )
    check_max_drop(max_drop_points)
    folder, bundle = out / "search-trials", out / WINNER
    with resumable(folder, "search"):
        check_bundle_destination(bundle)
        check_run_destination(beside(bundle, ".run"))
        report_destination(bundle)
        for name in (TABLE, PLOT, RECIPE):
            check_result_file(folder, name)
        parts, rows = chosen_rows(data, recipe, train_where, test_where)
        tasks = Tasks(recipe, parts)
        task = tasks.of({})
        space, stopwatch = (
            Space(recipe, task.spec, aspects),
            Stopwatch.on(on, board, python, variants, folder),
        )
        about = {
            "another recipe, seed, data or version of radaredge": fingerprint(recipe, task, seed),
            f"another {stored_option('vary')}": " ".join(aspects),
            "other variants": " ".join(variants),
            "times from another machine": f"{stopwatch.machine.id} {stopwatch.target.name}",
        }
        state = Search(space, limits, seed, tasks, rows, stopwatch, Ledger(folder, about), progress)
        with open_workers(cluster) as workers:
            state.run(workers, trials)
        summary = Summary(
            stopwatch.machine.summary(),
            limits,
            min(len(task.validation.y), MAX_VALIDATION_ROWS),
            state.ledger.trials,
            export_winner(state, bundle, max_drop_points),
        )
        write_summary(summary, folder)
    return summary


def require_winner(summary: Summary) -> None:
    """For a summary that has been shown."""
    if summary.winner:
        return
    faults = [trial.fault for trial in summary.trials if trial.fault and trial.points]
    if faults and all(point.accuracy is None for point in summary.points):
        raise CheckError(f"no model that fits the limits could be trained: {faults[0]}")
    nearest = min(summary.points, key=lambda point: point.used(summary.limits), default=None)
    cost = (
        f"; the nearest takes {nearest.latency_us:,.1f} us and {nearest.memory_mb:.1f} MB" if nearest else ""
    )
    raise CheckError(
        f"none of the {len(summary.trials)} models fits the limits{cost}. "
        f"Raise a limit or {option('trials')}, and the search resumes"
    )


def _variants(recipe: Recipe, wanted: Sequence[str]) -> list[str]:
    # No graph has been made yet. fp16 is left out, as few machines can time it.
    has_forest = isinstance(recipe.model, Trees)
    ruled_out = {"fp16", "int8" if has_forest else "treelite"}
    possible = [name for name, kind in VARIANTS.items() if not {kind.format, kind.precision} & ruled_out]
    if unknown := next((name for name in wanted if name not in possible), None):
        raise InputError(f"{option('variant')} takes {', '.join(possible)} for this recipe, not {unknown!r}")
    return [name for name in possible if name in (wanted or usual_variants("fp32", "int8"))]
