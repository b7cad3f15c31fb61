import os
import time
from functools import partial
from pathlib import Path

import psutil
import toys

from kit.core.console import log
from kit.core.failures import InputError, OutOfMemory
from kit.members.runner import Runner
from kit.training.pool import CPU, Job, Worker


def finish(worker, job):
    worker.submit(job)
    assert worker.wait()


def test_a_worker_that_dies_costs_one_job_and_its_successor_keeps_its_device():
    def fail(error):
        raise error

    device = partial(os.getenv, "DEVICE")
    errors = [InputError("no"), TypeError("no"), RuntimeError("CUDA out of memory")]
    works = [device, partial(os._exit, 9), device, *(partial(fail, error) for error in errors), device]
    jobs = [Job("job", work) for work in works]
    with Worker({"DEVICE": "7"}) as worker:
        for job in jobs:
            finish(worker, job)
    assert [job.result or type(job.error) for job in jobs] == [
        "7",
        OutOfMemory,
        "7",
        InputError,
        TypeError,
        OutOfMemory,
        "7",
    ]


def test_workers_messages_are_written_by_the_parent_and_a_repeated_one_only_once(capsys):
    with Runner() as runner:
        first, second = runner.hire([CPU, CPU])
        for worker, text in [(first, "100% alike"), (second, "100% alike"), (first, "other")]:
            finish(worker, Job(text, partial(log.warning, text)))
    assert capsys.readouterr().err.splitlines() == ["warning: 100% alike", "warning: other"]


def test_a_script_without_a_main_guard_runs_once_and_its_workers_end_with_it(here):
    Path("script.py").write_text(
        "import functools, os, time\n"
        "from kit.training.pool import Job, Worker\n"
        "worker = Worker({})\n"
        "worker.submit(job := Job('pid', os.getpid))\n"
        "worker.wait()\n"
        "print(job.result, flush=True)\n"
        "worker.submit(Job('endless', functools.partial(time.sleep, 600)))\n"
        "os._exit(0)\n"
    )
    # The output closes only once the worker, which shares it, has ended too.
    (pid,) = toys.finish(toys.start("script.py")).split()
    assert not psutil.pid_exists(int(pid)) or psutil.Process(int(pid)).status() != psutil.STATUS_SLEEPING


def test_a_closed_worker_drops_its_job_and_takes_a_new_one():
    with Worker({}) as worker:
        worker.submit(Job("begun", partial(time.sleep, 3600)))
        assert not worker.wait(0)
        worker.close()
        finish(worker, kept := Job("kept", partial(abs, -3)))
    assert (kept.result, kept.error) == (3, None)
