"""The order of a search: cheap models on some rows first, and dear ones only where they may win."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from ...system.errors import InputError
from ..recipe import Family, Member
from . import candidates, changes
from .arena import Arena
from .choice import ANY_LATENCY, NEGLIGIBLE_LOSS, Entry, Team, best_team
from .leaderboard import best_of_each_kind
from .networks import networks, point_networks, student_of
from .trials import Course

_SCREENING = Course(most_rows=1400)
_ALL_ROWS = Course()
_FIRST_LOOKS, _PROBED, _FINALISTS = 6, 4, 6
# The share of the time by which each stage must end. What one leaves goes to the next.
_ENDS = {
    "likely winner": 0.6,  # the others share the time that it leaves
    "plain models": 0.3,
    "conditioning": 0.35,
    "other families": 0.5,
    "all rows": 0.72,
    "networks": 0.95,
    "distilling": 1.0,
}


def finalists(arena: Arena, families: Sequence[Family], begun: float, seconds: float) -> list[Entry]:
    """Best first, each cross-validated on all of the search's rows."""

    def begin(stage: str) -> None:
        arena.stage, arena.deadline = stage, begun + _ENDS[stage] * seconds

    screening = _SCREENING if len(arena.viewed.labels) > (_SCREENING.most_rows or 0) else _ALL_ROWS
    early: list[Entry] = []
    # A likely winner that screening cannot show must not wait for the time that is left at the end.
    trees = [candidates.boosted_trees(view) for view in arena.views[:1] if view.is_long_table]
    for favourite in _allowed([*point_networks(arena.views), *trees], families):
        begin("likely winner")
        early += arena.run_by_folds(favourite, _ALL_ROWS)
        begun, seconds = time.time(), begun + seconds - time.time()
    begin("plain models")
    arena.run(_allowed(candidates.plain_models(arena.views[0]), families), screening)
    begin("conditioning")
    probes = _probes(arena, screening)
    begin("other families")
    screened = _other_families(arena, probes, families, screening)
    begin("all rows")
    entries = _on_all_rows(arena, screened, screening, early)
    if "networks" in families:
        begin("networks")
        entries += _networks(arena, probes, entries)
    if not entries:
        raise InputError(f"no model of the families {', '.join(families)} suits this data; allow others")
    if "networks" in families:
        begin("distilling")
        entries += _students(arena, probes, entries)
    return arena.ranked(entries)


def trees_alone(arena: Arena, begun: float, seconds: float) -> list[Entry]:
    """No other family takes missing values."""
    arena.stage, arena.deadline = "boosted trees", begun + seconds
    first = candidates.boosted_trees(arena.views[0])
    return arena.improve(_at_least_one(arena, [first], _ALL_ROWS), changes.FINISHING, _ALL_ROWS)


def _at_least_one(arena: Arena, wanted: Sequence[Member], course: Course) -> list[Entry]:
    """However late it is."""
    entries, deadline = arena.run(wanted, course), arena.deadline
    arena.deadline = inf
    for candidate in wanted:
        entries = entries or arena.run([candidate], course)
    arena.deadline = deadline
    if wanted and not entries:
        raise arena.faults[0] if arena.faults else InputError("every model gave NaN on this data; rescale it")
    return entries


def _probes(arena: Arena, course: Course) -> list[Entry]:
    starts = _at_least_one(
        arena, [probe for view in arena.views for probe in candidates.probes(view)], course
    )
    looked = arena.improve(_varied(arena.ranked(starts), _FIRST_LOOKS), changes.FIRST_LOOK, course)
    probed = arena.improve(_contenders(_varied(looked, _PROBED), 3), changes.PROBING, course)
    close = _contenders(probed, 1.5)
    return arena.ranked(
        arena.improve(close, changes.COSTLY, course) + [entry for entry in probed if entry not in close]
    )


def _other_families(
    arena: Arena, probes: Sequence[Entry], families: Sequence[Family], course: Course
) -> list[Entry]:
    """Best first, with the probes among them if kernel machines are allowed."""
    plain = list(candidates.plain_models(arena.views[0]))
    wanted = list(plain)
    for probe in _contenders(_first_of_each_view(probes), 1.5)[:2]:
        wanted += candidates.random_filters(probe.candidate, probe.view)
    for probe in _varied(probes, 2):
        wanted += candidates.on_the_same_features(probe.candidate)
    kernels = list(probes) if "kernel" in families else []
    wanted = _allowed(wanted, families)
    tried = arena.run(wanted, course) if kernels else _at_least_one(arena, wanted, course)
    if not (ranked := arena.ranked(kernels + tried)):
        return []
    arena.price = arena.price.affording([entry for entry in tried if entry.candidate in plain], ranked)
    near = [entry for entry in _contenders(arena.ranked(ranked), 2) if entry in tried]
    filters = [entry for entry in near if candidates.family_of(entry.candidate) == "convolutions"]
    refined = arena.improve(filters[:2], changes.FILTERING, course)
    refined += arena.improve([entry for entry in near if entry not in filters], changes.MODEL_ONLY, course)
    return arena.ranked(kernels + refined)


def _allowed(wanted: Iterable[Member], families: Sequence[Family]) -> list[Member]:
    """Each once."""
    distinct = {one.model_dump_json(): one for one in wanted if candidates.family_of(one) in families}
    return list(distinct.values())


def _on_all_rows(arena: Arena, screened: Sequence[Entry], course: Course, early: list[Entry]) -> list[Entry]:
    """`early` have been on all rows already."""
    if not screened:
        return early
    near = _contenders(best_of_each_kind(screened), 2.5)
    chosen = _taking_turns(near, [entry.kind for entry in near], _FINALISTS)
    affordable_us = min(arena.price.fair_us, arena.price.most_us)
    dear = [entry for entry in chosen if Team.alone(entry).latency_us > affordable_us]
    chosen = [entry for entry in chosen if entry not in dear] + arena.improve(dear, changes.SHRINKING, course)
    wanted = [candidates.fit_to_ship(entry.candidate) for entry in arena.ranked(chosen)]
    entries = early + _at_least_one(arena, wanted, _ALL_ROWS)
    team = best_team(entries, arena.truth, arena.price)
    return entries + arena.improve(team.entries, changes.FINISHING, _ALL_ROWS)


def _networks(arena: Arena, probes: Sequence[Entry], entries: Sequence[Entry]) -> list[Entry]:
    """A network gets the other folds only if it adds something in the first."""
    truth = arena.truth
    wanted = [
        network
        for probe in _first_of_each_view(probes)[:1]
        for network in networks(probe.candidate, probe.view)
    ]
    if not entries:
        return _at_least_one(arena, wanted, _ALL_ROWS)
    team = best_team(entries, truth, arena.price)
    if team.score.loss < NEGLIGIBLE_LOSS / 2:
        return []
    first = Course(fold=0)
    held = first.scored_in(arena.viewed)
    incumbent = replace(team, score=truth[held].score([team.logits[held]]))

    def adds(entry: Entry) -> bool:
        joined = Team(
            (*team.entries, entry), truth[held].score([team.logits[held], entry.outcome.logits[held]])
        )
        return any(arena.price.is_better(new, incumbent) for new in (joined, Team.alone(entry)))

    promising = [entry.candidate for entry in arena.run(wanted, first) if adds(entry)]
    return [entry for candidate in promising for entry in arena.run_by_folds(candidate, _ALL_ROWS)]


def _students(arena: Arena, probes: Sequence[Entry], entries: Sequence[Entry]) -> list[Entry]:
    """A small network that learns from the best ensemble, where that is too slow to be chosen itself."""
    truth, price = arena.truth, arena.price
    allowed = best_team(entries, truth, price)
    if best_team(entries, truth, ANY_LATENCY).latency_us < min(price.fair_us, price.most_us):
        return []
    # The student's front end must settle the input too. Teachers work behind it, where a trial has its rows.
    kind = arena.views[0].front_end.kind
    probe = next((one for one in arena.ranked(probes) if one.view.front_end.kind == kind), None)
    if not probe or not (able := [entry for entry in entries if entry.view is probe.view]):
        return []
    student = student_of(probe.candidate, probe.view)
    teachers = best_team(able, truth, ANY_LATENCY).members
    course = Course(teachers=tuple(member.model_copy(update={"front_end": None}) for member in teachers))
    first = replace(course, fold=0)
    held = first.scored_in(arena.viewed)
    incumbent = replace(allowed, score=truth[held].score([allowed.logits[held]]))
    pays = any(price.is_better(Team.alone(entry), incumbent) for entry in arena.run([student], first))
    return arena.run_by_folds(student, course) if pays else []


def _contenders(ranked: Sequence[Entry], times: float) -> list[Entry]:
    """Those with at most so many `times` the loss of the first, or that may be as good."""
    first = ranked[0].score
    return [
        entry
        for entry in ranked
        if entry.score.loss <= times * first.loss + 0.02 or not entry.score.is_clearly_worse(first)
    ]


def _varied(ranked: Sequence[Entry], count: int) -> list[Entry]:
    return _taking_turns(ranked, [entry.candidate.features.summary for entry in ranked], count)


def _taking_turns(ranked: Sequence[Entry], kinds: Sequence[str], count: int) -> list[Entry]:
    """The best of each kind, then the second best of each, and so on; in their order."""
    turns = [kinds[:place].count(kind) for place, kind in enumerate(kinds)]
    return [ranked[place] for place in sorted(np.argsort(turns, kind="stable")[:count])]


def _first_of_each_view(ranked: Sequence[Entry]) -> list[Entry]:
    views = [entry.view for entry in ranked]
    return [entry for place, entry in enumerate(ranked) if entry.view not in views[:place]]
