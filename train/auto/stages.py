"""The order of a search: cheap models on some rows first, and costly ones only where they may win."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from ...system.errors import InputError
from ..recipe import Family, Member
from . import candidates, changes
from .choice import ANY_LATENCY, NEGLIGIBLE_LOSS, Entry, Selection, select_ensemble
from .leaderboard import best_of_each_kind
from .networks import networks, point_networks, student_of
from .trials import Fidelity
from .tuner import Tuner

_SCREENING = Fidelity(most_rows=1400)
_ALL_ROWS = Fidelity()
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


def finalists(tuner: Tuner, families: Sequence[Family], begun: float, seconds: float) -> list[Entry]:
    """Best first, each cross-validated on all of the search's rows."""

    def begin(stage: str) -> None:
        tuner.stage, tuner.deadline = stage, begun + _ENDS[stage] * seconds

    screening = _SCREENING if len(tuner.viewed.labels) > (_SCREENING.most_rows or 0) else _ALL_ROWS
    early: list[Entry] = []
    # A likely winner that screening cannot show must not wait for the time that is left at the end.
    trees = [candidates.boosted_trees(view) for view in tuner.views[:1] if view.is_long_table]
    for favourite in _allowed([*point_networks(tuner.views), *trees], families):
        begin("likely winner")
        early += tuner.run_by_folds(favourite, _ALL_ROWS)
        begun, seconds = time.time(), begun + seconds - time.time()
    begin("plain models")
    tuner.run(_allowed(candidates.plain_models(tuner.views[0]), families), screening)
    begin("conditioning")
    probes = _probes(tuner, screening)
    begin("other families")
    screened = _other_families(tuner, probes, families, screening)
    begin("all rows")
    entries = _on_all_rows(tuner, screened, screening, early)
    if "networks" in families:
        begin("networks")
        entries += _networks(tuner, probes, entries)
    if not entries:
        raise InputError(f"no model of the families {', '.join(families)} suits this data; allow others")
    if "networks" in families:
        begin("distilling")
        entries += _students(tuner, probes, entries)
    return tuner.ranked(entries)


def trees_alone(tuner: Tuner, begun: float, seconds: float) -> list[Entry]:
    """No other family takes missing values."""
    tuner.stage, tuner.deadline = "boosted trees", begun + seconds
    first = candidates.boosted_trees(tuner.views[0])
    return tuner.improve(_at_least_one(tuner, [first], _ALL_ROWS), changes.FINISHING, _ALL_ROWS)


def _at_least_one(tuner: Tuner, wanted: Sequence[Member], fidelity: Fidelity) -> list[Entry]:
    """However late it is."""
    entries, deadline = tuner.run(wanted, fidelity), tuner.deadline
    tuner.deadline = inf
    for candidate in wanted:
        entries = entries or tuner.run([candidate], fidelity)
    tuner.deadline = deadline
    if wanted and not entries:
        raise tuner.faults[0] if tuner.faults else InputError("every model gave NaN on this data; rescale it")
    return entries


def _probes(tuner: Tuner, fidelity: Fidelity) -> list[Entry]:
    starts = _at_least_one(
        tuner, [probe for view in tuner.views for probe in candidates.probes(view)], fidelity
    )
    looked = tuner.improve(_varied(tuner.ranked(starts), _FIRST_LOOKS), changes.FIRST_LOOK, fidelity)
    probed = tuner.improve(_contenders(_varied(looked, _PROBED), 3), changes.PROBING, fidelity)
    close = _contenders(probed, 1.5)
    return tuner.ranked(
        tuner.improve(close, changes.COSTLY, fidelity) + [entry for entry in probed if entry not in close]
    )


def _other_families(
    tuner: Tuner, probes: Sequence[Entry], families: Sequence[Family], fidelity: Fidelity
) -> list[Entry]:
    """Best first, with the probes among them if kernel machines are allowed."""
    plain = list(candidates.plain_models(tuner.views[0]))
    wanted = list(plain)
    for probe in _contenders(_first_of_each_view(probes), 1.5)[:2]:
        wanted += candidates.random_filters(probe.candidate, probe.view)
    for probe in _varied(probes, 2):
        wanted += candidates.on_the_same_features(probe.candidate)
    kernels = list(probes) if "kernel" in families else []
    wanted = _allowed(wanted, families)
    tried = tuner.run(wanted, fidelity) if kernels else _at_least_one(tuner, wanted, fidelity)
    if not (ranked := tuner.ranked(kernels + tried)):
        return []
    tuner.penalty = tuner.penalty.affording([entry for entry in tried if entry.candidate in plain], ranked)
    near = [entry for entry in _contenders(tuner.ranked(ranked), 2) if entry in tried]
    filters = [entry for entry in near if candidates.family_of(entry.candidate) == "convolutions"]
    refined = tuner.improve(filters[:2], changes.FILTERING, fidelity)
    refined += tuner.improve([entry for entry in near if entry not in filters], changes.MODEL_ONLY, fidelity)
    return tuner.ranked(kernels + refined)


def _allowed(wanted: Iterable[Member], families: Sequence[Family]) -> list[Member]:
    """Each once."""
    distinct = {one.model_dump_json(): one for one in wanted if candidates.family_of(one) in families}
    return list(distinct.values())


def _on_all_rows(
    tuner: Tuner, screened: Sequence[Entry], fidelity: Fidelity, early: list[Entry]
) -> list[Entry]:
    """`early` have been on all rows already."""
    if not screened:
        return early
    near = _contenders(best_of_each_kind(screened), 2.5)
    chosen = _taking_turns(near, [entry.kind for entry in near], _FINALISTS)
    affordable_us = min(tuner.penalty.fair_us, tuner.penalty.most_us)
    slow = [entry for entry in chosen if Selection.alone(entry).latency_us > affordable_us]
    chosen = [entry for entry in chosen if entry not in slow] + tuner.improve(
        slow, changes.SHRINKING, fidelity
    )
    wanted = [candidates.fit_to_ship(entry.candidate) for entry in tuner.ranked(chosen)]
    entries = early + _at_least_one(tuner, wanted, _ALL_ROWS)
    selection = select_ensemble(entries, tuner.scorer, tuner.penalty)
    return entries + tuner.improve(selection.entries, changes.FINISHING, _ALL_ROWS)


def _networks(tuner: Tuner, probes: Sequence[Entry], entries: Sequence[Entry]) -> list[Entry]:
    """A network gets the other folds only if it adds something in the first."""
    scorer = tuner.scorer
    wanted = [
        network
        for probe in _first_of_each_view(probes)[:1]
        for network in networks(probe.candidate, probe.view)
    ]
    if not entries:
        return _at_least_one(tuner, wanted, _ALL_ROWS)
    selection = select_ensemble(entries, scorer, tuner.penalty)
    if selection.score.loss < NEGLIGIBLE_LOSS / 2:
        return []
    first = Fidelity(fold=0)
    held = first.scored_in(tuner.viewed)
    incumbent = replace(selection, score=scorer[held].score([selection.logits[held]]))

    def adds(entry: Entry) -> bool:
        joined = Selection(
            (*selection.entries, entry),
            scorer[held].score([selection.logits[held], entry.outcome.logits[held]]),
        )
        return any(tuner.penalty.is_better(new, incumbent) for new in (joined, Selection.alone(entry)))

    promising = [entry.candidate for entry in tuner.run(wanted, first) if adds(entry)]
    return [entry for candidate in promising for entry in tuner.run_by_folds(candidate, _ALL_ROWS)]


def _students(tuner: Tuner, probes: Sequence[Entry], entries: Sequence[Entry]) -> list[Entry]:
    """A small network that learns from the best ensemble, where that is too slow to be chosen itself."""
    scorer, penalty = tuner.scorer, tuner.penalty
    allowed = select_ensemble(entries, scorer, penalty)
    if select_ensemble(entries, scorer, ANY_LATENCY).latency_us < min(penalty.fair_us, penalty.most_us):
        return []
    # The student's front end must settle the input too. Teachers work behind it, where a trial has its rows.
    kind = tuner.views[0].front_end.kind
    probe = next((one for one in tuner.ranked(probes) if one.view.front_end.kind == kind), None)
    if not probe or not (able := [entry for entry in entries if entry.view is probe.view]):
        return []
    student = student_of(probe.candidate, probe.view)
    teachers = select_ensemble(able, scorer, ANY_LATENCY).members
    fidelity = Fidelity(teachers=tuple(member.model_copy(update={"front_end": None}) for member in teachers))
    first = replace(fidelity, fold=0)
    held = first.scored_in(tuner.viewed)
    incumbent = replace(allowed, score=scorer[held].score([allowed.logits[held]]))
    pays = any(penalty.is_better(Selection.alone(entry), incumbent) for entry in tuner.run([student], first))
    return tuner.run_by_folds(student, fidelity) if pays else []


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
