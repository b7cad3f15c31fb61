import os
import time
from functools import partial
from pathlib import Path

import psutil
import toys

from kit.core.console import log
from kit.core.failures import InputError
from kit.training.pool import Job, Pool


def finish(workers, jobs):
    for job in jobs:
        workers.submit(job)
    while workers.unfinished:
        workers.wait()


def test_a_worker_that_dies_costs_one_job_and_its_successor_keeps_its_device():
    def refuse():
        raise InputError("no")

    device = partial(os.getenv, "DEVICE")
    jobs = [Job("a", device), Job("b", partial(os._exit, 9)), Job("c", device), Job("d", refuse), Job("e", device)]
    with Pool([{"DEVICE": "7"}]) as workers:
        finish(workers, jobs)
    assert [job.result for job in jobs] == ["7", None, "7", None, "7"]
    assert "trained b ended early" in str(jobs[1].error)
    assert [type(job.error) for job in jobs[2:]] == [type(None), InputError, type(None)]


def test_workers_messages_are_written_by_the_parent_and_a_repeated_one_only_once(capsys):
    with Pool([{}, {}]) as workers:
        finish(workers, [Job(text, partial(log.warning, text)) for text in ("100% alike", "100% alike", "other")])
    assert sorted(capsys.readouterr().err.splitlines()) == ["warning: 100% alike", "warning: other"]


def test_a_script_without_a_main_guard_runs_once_and_its_workers_end_with_it(here):
    Path("script.py").write_text(
        "import functools, os, time\n"
        "from kit.training.pool import Job, Pool\n"
        "workers = Pool([{}])\n"
        "workers.submit(Job('pid', os.getpid))\n"
        "print(workers.wait()[0].result, flush=True)\n"
        "workers.submit(Job('endless', functools.partial(time.sleep, 600)))\n"
        "os._exit(0)\n"
    )
    # The output closes only once the worker, which shares it, has ended too.
    (pid,) = toys.finish(toys.start("script.py")).split()
    assert not psutil.pid_exists(int(pid)) or psutil.Process(int(pid)).status() != psutil.STATUS_SLEEPING


def test_a_closed_pool_drops_its_jobs_and_takes_new_ones():
    begun, waiting = (Job(title, partial(time.sleep, 3600)) for title in ("begun", "waiting"))
    kept = Job("kept", partial(abs, -3))
    with Pool([{}]) as workers:
        for job in (begun, waiting):
            workers.submit(job)
        workers.close()
        workers.submit(kept)
        assert workers.unfinished == [kept]
        assert workers.wait() == [kept]
    assert (kept.result, kept.error) == (3, None)
