"""`auto`: spend a time budget on the members that pay most, and end with a submission inside it."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from kit.console import say
from kit.errors import InputError, KitError
from kit.metrics import decide, score
from kit.results import BlendResult
from kit.workflows import workers
from kit.workflows.blending import BlendOrder, blend
from kit.workflows.fold_loop import FoldLoop, Order
from kit.workflows.members import load_seeds
from kit.workflows.planning import Candidate, Planner, probe
from kit.workflows.recipes import make_request
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import RunKey, load_runs, run_keys

# Times as multiples of what lexical takes for one pass over a pair, which is measured on the spot.
_LEXICAL_RUN, _TEXT_BLEND, _GRAPH_BLEND = 1.2, 2.5, 9.0
_MARGIN, _WORKER_START = 3.0, 15.0
_MOST_CPU_WORKERS = 5
# Word overlap says little when lexical removes less than this share of the majority answer's errors.
_TELLING = 0.6


@dataclass
class _Session:
    workspace: Workspace
    prepared: Prepared
    end: float
    weights: bool
    notes: list[str] = field(default_factory=list)

    def left(self) -> float:
        return self.end - time.monotonic()

    def missing(self, name: str, seed: int = 0) -> int:
        done = run_keys(self.workspace, name)
        return sum(RunKey(name, seed, fold) not in done for fold in self.prepared.fold_numbers)

    def train_lexical(self) -> None:
        """An unfinished `lexical` is completed with its own settings, whatever they are."""
        begun = load_runs(self.workspace, "lexical")
        request = make_request("lexical", "default", begun[0].folder / "run.json" if begun else None, {})
        FoldLoop(self.workspace, self.prepared, request, Order(weights=self.weights, deadline=self.end - _MARGIN)).run()

    def overlap_tells(self) -> bool:
        labels = self.prepared.train.labels
        seed = load_seeds(self.workspace, self.prepared, ["lexical:0"])[0]
        errors = 1 - score(labels, decide(seed.out_of_fold))["accuracy"]
        if tells := errors <= (1 - _TELLING) * min(labels.mean(), 1 - labels.mean()):
            return tells
        self.notes.append(
            f"Word overlap says little here (lexical: {1 - errors:.4f}), so pretrained models came first."
        )
        return False

    def train_members(self, deadline: float) -> None:
        gpus, cores = workers.visible_gpus(), workers.cpu_cores()
        count = len(gpus) or min(cores, _MOST_CPU_WORKERS)
        planner = Planner(self.workspace, self.prepared, count, max(1, cores // count), bool(gpus))
        # Small networks train nearly twice as fast in two processes as in one with two threads.
        environments = workers.gpu_environments(gpus) if gpus else [workers.with_threads(planner.threads)] * count
        with ExitStack() as stack:
            pool = None
            for ladder in planner.ladders(self.overlap_tells()):
                if any(not self.missing(rung.name, rung.seed) for rung in ladder):
                    continue
                for rung in ladder:
                    seconds = planner.seconds_per_run(rung) * planner.rounds(self.missing(rung.name, rung.seed))
                    if time.monotonic() + seconds + (0 if pool else _WORKER_START) <= deadline:
                        pool = pool or stack.enter_context(workers.Workers(environments))
                        say(
                            f"auto: {rung.name} seed {rung.seed}, about {seconds:.0f} s of the {self.left():.0f} s left"
                        )
                        self._train(pool, rung, deadline)
                        break
                if time.monotonic() >= deadline:
                    return

    def _train(self, pool: workers.Workers, candidate: Candidate, deadline: float) -> None:
        try:
            # The worker, not this process, fetches any checkpoint: it can be stopped when the time is up.
            order = Order(name=candidate.name, seeds=[candidate.seed], weights=self.weights, deadline=deadline - 1)
            done = run_keys(self.workspace, candidate.name)
            keys = [key for key in order.keys(candidate.name, self.prepared) if key not in done]
            request = make_request(candidate.model, "default", None, candidate.values)
            pool.train(self.workspace, request, order, keys, give_up_at=deadline)
        except KitError as error:
            self.notes.append(f"{candidate.name} was passed over: {error}")


def auto(workspace: Workspace, prepared: Prepared, end: float, order: BlendOrder, *, weights: bool) -> BlendResult:
    order.check(workspace)
    load_seeds(workspace, prepared)  # Runs made on other data are refused now, not when the time is spent.
    session = _Session(workspace, prepared, end, weights)
    unit = probe(workspace, prepared, "lexical", {}, 1500) * (len(prepared.train) + len(prepared.test))
    needed = session.missing("lexical") * (_LEXICAL_RUN * unit + 0.2) + _TEXT_BLEND * unit + _MARGIN
    if needed > session.left():
        raise InputError(
            f"the budget is too small: lexical and its blend need about {needed:.0f} s on this machine, "
            f"and {max(0, session.left()):.0f} s are left after starting. Raise --budget"
        )
    if session.missing("lexical"):
        session.train_lexical()
    uses_graph = "graph" in order.methods(prepared)
    reserve = _MARGIN + unit * (_TEXT_BLEND + _GRAPH_BLEND * uses_graph)
    if session.left() > reserve + 2 * _WORKER_START and not session.missing("lexical"):
        session.train_members(end - reserve)
    if session.left() < 0.8 * reserve:
        among = ("mean", "stack") if session.left() > _MARGIN + _TEXT_BLEND * unit else ("mean",)
        order = replace(order, among=among)
        session.notes.append(
            f"Time was short, so only {' and '.join(among)} could be tried; `python -m kit.blend` tries all."
        )
    result = blend(workspace, prepared, order)
    result.notes[-1:-1] = session.notes
    return result
