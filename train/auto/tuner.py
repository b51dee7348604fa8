"""Runs trials on the workers, within the time limit, and tunes candidates by coordinate descent."""

import time
from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

import numpy as np

from ...system.progress import Progress, Update
from ..recipe import Member
from ..workers import Job, Workers
from .changes import Aspect, changed
from .choice import Entry, LatencyPenalty, Selection
from .leaderboard import leaderboard_table
from .ledger import Ledger
from .scoring import Scorer
from .trials import Fidelity, cross_validate
from .views import View, Viewed

_MOST_STEPS = 4  # in one aspect

# It yields the candidates that it wants tried, is sent those that were, and returns its best.
Climb = Generator[list[Member], list[Entry], Entry]


@dataclass
class Tuner:
    views: Sequence[View]
    viewed: Viewed
    scorer: Scorer
    workers: Workers
    ledger: Ledger
    seed: int
    started: float  # by `time.time`, less what earlier calls have spent
    penalty: LatencyPenalty
    progress: Progress
    stage: str = ""
    deadline: float = inf  # after which no trial starts, though those in the ledger still count
    faults: list[Exception] = field(default_factory=list)
    entries: dict[Fidelity, dict[str, Entry]] = field(default_factory=lambda: defaultdict(dict))

    def view_of(self, candidate: Member) -> View:
        return next(view for view in self.views if view.front_end == candidate.front_end)

    def ranked(self, entries: Sequence[Entry]) -> list[Entry]:
        return sorted(entries, key=lambda entry: self.penalty.cost(Selection.alone(entry)))

    def run(self, candidates: Sequence[Member], fidelity: Fidelity) -> list[Entry]:
        """Those that neither failed nor ran out of time. Trials of the same features share them."""
        batches: dict[str, dict[str, Member]] = defaultdict(dict)
        for candidate in candidates:
            if not self.ledger.has(trial := fidelity.name(candidate)):
                batches[candidate.model_dump_json(exclude={"model"})][trial] = candidate
        self._work([(list(batch.values()), fidelity) for batch in batches.values()])
        return [entry for candidate in candidates if (entry := self._entry(candidate, fidelity))]

    def run_by_folds(self, candidate: Member, fidelity: Fidelity) -> list[Entry]:
        """A slow trial, with a job for each fold. The list is empty unless all of them end in time."""
        parts = [replace(fidelity, fold=int(fold)) for fold in np.unique(self.viewed.folds)]
        self._work([([candidate], part) for part in parts if not self.ledger.has(part.name(candidate))])
        outcomes = [outcome for part in parts if (outcome := self.ledger.outcomes.get(part.name(candidate)))]
        if len(outcomes) < len(parts):
            return []
        whole = replace(outcomes[0], logits=np.sum([outcome.logits for outcome in outcomes], axis=0))
        self.ledger.add(fidelity.name(candidate), whole)
        return self.run([candidate], fidelity)

    def _work(self, batches: Sequence[tuple[list[Member], Fidelity]]) -> None:
        if not batches or time.time() > self.deadline:
            return
        jobs = [
            Job(partial(cross_validate, *batch, self.seed, self.deadline), self.viewed) for batch in batches
        ]
        for place, outcomes in self.workers.run(jobs):
            candidates, fidelity = batches[place]
            if isinstance(outcomes, Exception):
                self.faults.append(outcomes)
            results = [None] * len(candidates) if isinstance(outcomes, Exception) else outcomes
            for candidate, outcome in zip(candidates, results, strict=False):
                self.ledger.add(fidelity.name(candidate), outcome)
                self._entry(candidate, fidelity)
            self.ledger.note_spent(time.time() - self.started)
            self._show(fidelity)

    def improve(self, starts: Sequence[Entry], aspects: Sequence[Aspect], fidelity: Fidelity) -> list[Entry]:
        """Each start, with every change that beats it, best first. All climb at once, on all workers."""
        climbs = [self._climb(start, aspects, fidelity) for start in starts]
        ends: dict[str, Entry] = {}
        answers: list[list[Entry] | None] = [None] * len(climbs)
        while climbs:
            asked: list[tuple[Climb, list[Member]]] = []
            for climb, answer in zip(climbs, answers, strict=True):
                try:
                    asked.append((climb, next(climb) if answer is None else climb.send(answer)))
                except StopIteration as end:
                    ends[fidelity.name(end.value.candidate)] = end.value
            tried = self.run([candidate for _, wanted in asked for candidate in wanted], fidelity)
            climbs = [climb for climb, _ in asked]
            answers = [[entry for entry in tried if entry.candidate in wanted] for _, wanted in asked]
        return self.ranked(list(ends.values()))

    def _climb(self, best: Entry, aspects: Sequence[Aspect], fidelity: Fidelity) -> Climb:
        for aspect in aspects:
            for _ in range(_MOST_STEPS):
                tried = yield [
                    changed(best.candidate, changes) for changes in aspect(best.candidate, best.view)
                ]
                rival = self.ranked([best, *tried])[0]
                if not self.penalty.is_better(Selection.alone(rival), Selection.alone(best)):
                    break
                best = rival
        return best

    def _entry(self, candidate: Member, fidelity: Fidelity) -> Entry | None:
        trial, known = fidelity.name(candidate), self.entries[fidelity]
        if trial not in known and (outcome := self.ledger.outcomes.get(trial)):
            scored = fidelity.scored_in(self.viewed)
            if np.isfinite(logits := outcome.logits[scored]).all():
                found = self.scorer[fidelity.rows_in(self.viewed)][scored].score([logits])
                known[trial] = Entry(candidate, self.view_of(candidate), outcome, found, fidelity.teachers)
        return known.get(trial)

    def _show(self, fidelity: Fidelity) -> None:
        detail = f"trial {len(self.ledger.outcomes):,} after {time.time() - self.started:.0f} s"
        shown = self.entries[replace(fidelity, fold=None, teachers=())]
        table = leaderboard_table(self.ranked(list(shown.values()))) if shown else ()
        self.progress(Update(f"auto, {self.stage}", detail, table=table))
