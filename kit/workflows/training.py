"""`train` on whatever devices there are."""

from concurrent.futures import wait

from kit.console import say
from kit.results import Result
from kit.training import team
from kit.workflows import workers
from kit.workflows.fold_loop import FoldLoop


def train(loop: FoldLoop) -> Result:
    team.leader_does(loop.check_finished)
    pending = loop.pending()
    spreads = loop.request.found.kind._is_network and team.size() == 1 and len(pending) > 1
    gpus = workers.visible_gpus()[: len(pending)] if spreads else []
    if len(gpus) > 1:
        say(f"training {len(pending)} runs on {len(gpus)} GPUs, one run per GPU")
        with workers.Workers(workers.gpu_environments(gpus)) as pool:
            sent = {key: pool.submit(loop.workspace, loop.request, loop.order, key) for key in pending}
            wait(sent.values())  # One run's failure must not cut the others short.
            loop.trained += [key for key, future in sent.items() if future.result()]
    else:
        loop.run()
    return loop.result()
