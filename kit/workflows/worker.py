"""The subprocess side of `workers`: a job per line on standard input, and a reply per line on standard output."""

import json
import os
import sys
import threading
from functools import cache
from queue import SimpleQueue
from typing import Any

from kit.errors import KitError
from kit.workflows.fold_loop import FoldLoop, Order
from kit.workflows.recipes import make_request
from kit.workspace.layout import Workspace
from kit.workspace.prepared import load_prepared

_prepared_once = cache(load_prepared)


def _train(job: dict[str, Any]) -> dict[str, Any]:
    try:
        workspace = Workspace.at(job["workspace"])
        loop = FoldLoop(workspace, _prepared_once(workspace), make_request(*job["request"]), Order(**job["order"]))
        loop.run()
    except (KitError, OSError) as error:
        return {"error": str(error), "status": getattr(error, "exit_status", 1)}
    return {"error": None, "trained": bool(loop.trained)}


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a model prints must not be taken for a reply.
    jobs: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            jobs.put(line)
        os._exit(0)  # The parent is gone, and nobody should go on training unseen.

    threading.Thread(target=listen, daemon=True).start()
    import kit.training.scorer  # noqa: F401  # The slow imports happen while the parent plans.

    while True:
        print(json.dumps(_train(json.loads(jobs.get()))), file=replies, flush=True)


if __name__ == "__main__":
    main()
