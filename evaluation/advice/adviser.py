"""Policy or disk as the last step of a comparison on one instance."""

from dataclasses import dataclass

from ...formulations.errors import InputError
from ..results import KNOWN, Result
from ..sizing_results import Sizing
from ..study.cases import Case
from ..study.dispatch import Dispatcher, Progress, key_of
from ..study.settings import Study
from .options import check_separate_caches, has_separate_caches, is_quick


@dataclass(frozen=True)
class SizingStep:
    """If `wanted` is None, the question is answered where it applies and is quick."""

    wanted: bool | None
    target_miss: float | None

    @property
    def asked(self) -> bool:
        return bool(self.wanted) or self.target_miss is not None

    def check(self, case: Case, count: int) -> None:
        if not self.asked:
            return
        if count > 1:
            raise InputError(
                f"--target-miss and --sizing are for one instance, but there are {count:,} here; "
                "to read several logs as the sites of one, add --cache-per-file"
            )
        if case.chosen.named.code:
            raise InputError(
                f"--target-miss and --sizing know nothing of {case.chosen.problem.name}; leave out --problem"
            )
        check_separate_caches(case.instance)

    def run(
        self, case: Case, ranked: Result, study: Study, dispatcher: Dispatcher, progress: Progress
    ) -> Sizing | None:
        """None where the question does not apply, has no answer since the log contradicts the replays, or was not
        asked and would take long. `ranked` is any row.
        """
        if ranked.calibrated is False:
            return None
        if not self.asked:
            if self.wanted is False or case.chosen.named.code or not has_separate_caches(case.instance):
                return None
            if not is_quick(case.instance, for_a_report=study.out is not None):
                progress.say("Policy or disk is left out at this size; add --sizing for it")
                return None
        from .capacity import Proven
        from .sizing import size_up

        # A file's claim is no proof.
        known = None if ranked.reference == KNOWN else Proven(int(ranked.bound or 0), int(ranked.best_known or 0))
        recorded = case.log.recorded() if case.log and case.as_logged[0] else None
        seconds = study.reference_time(case.instance)
        logged = [column.tolist() for column in recorded or ()]
        # Other lifetimes may give the same instance, and yet another once they are longer.
        log = case.log and [case.log.log.digests, repr(case.log.scenario)]
        key = key_of(ranked.fingerprint, case.seeds[0], self.target_miss, seconds, logged, known, log)
        if found := dispatcher.store.find_sizing(key):
            return found
        sizing = size_up(
            case.instance,
            target_miss=self.target_miss,
            seed=case.seeds[0],
            seconds=seconds,
            source=case.log,
            recorded=recorded,
            known=known,
            on_site=lambda name: progress.begin(f"policy or disk at {name}"),
        )
        try:
            dispatcher.store.save_sizing(key, sizing)
        except InputError as error:
            dispatcher.unsaved = error
        return sizing
