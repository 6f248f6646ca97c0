"""Run many trials, on the local cores or on a Dask cluster, and store each as it finishes."""

import hashlib
import json
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from mechsparse import atomic, provenance
from mechsparse.studies import records
from mechsparse.studies.study import Trial

#: Networks this small run fastest on one thread each, side by side.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}

#: Processes take turns on a GPU, and each holds some of its memory.
WORKERS_PER_GPU = 4

#: How long to wait for a Dask scheduler to answer, and between two looks at its runs.
CONNECT_SECONDS, POLL_SECONDS = 10, 1.0

Row = dict[str, Any]
Task = Callable[[Trial], Row]
Completed = Generator[tuple[Trial, Future]]

_one_at_a_time = threading.Lock()  # the threads of a Dask worker share torch's random state


@dataclass
class Outcome:
    """What a sweep gave: a row for each finished trial, and a message for each failed one."""

    finished: dict[Trial, Row] = field(default_factory=dict)
    failed: dict[Trial, str] = field(default_factory=dict)


def sweep(
    function: Task,
    trials: Iterable[Trial],
    store: Path,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: Callable[[str], None] = print,
) -> Outcome:
    """Run the trials that are not stored yet.

    Parameters
    ----------
    function
        Turns a trial into a dictionary that JSON can hold. Workers must be able to import it.
    trials
        What to run. A trial that occurs twice runs once.
    store
        The folder of finished runs: a JSON file each, named by `key`.
    jobs
        How many local processes to use, with one thread each. By default, as in `places`.
    scheduler
        The address of a Dask scheduler, whose workers then do the work. They need the same
        numerics as this machine, but not its files.
    report
        Receives a line of progress for each run.
    """
    store.mkdir(parents=True, exist_ok=True)
    paths = {trial: store / f"{key(trial)}.json" for trial in trials}
    outcome = Outcome({t: json.loads(p.read_bytes()) for t, p in paths.items() if p.exists()})
    waiting = [trial for trial in paths if trial not in outcome.finished]
    report(f"{len(paths)} runs: {len(outcome.finished)} stored, {len(waiting)} to do")
    if not waiting:
        return outcome

    task = partial(_run, function, {trial: paths[trial].stem for trial in waiting})
    if scheduler is None:
        completed = _on_cores(task, waiting, jobs)
    else:
        completed = _on_cluster(task, waiting, scheduler, report)
    with closing(completed):
        for count, (trial, future) in enumerate(completed, start=1):
            log = paths[trial].with_suffix(".log")
            try:
                row = future.result()
            except Exception as error:
                log.write_text(traceback.format_exc(), encoding="utf-8")
                outcome.failed[trial] = f"{type(error).__name__}: {error}".partition("\n")[0]
                status = f"FAILED, {outcome.failed[trial]}"
            else:
                atomic.write(paths[trial], json.dumps(row, indent=1).encode())
                log.unlink(missing_ok=True)
                outcome.finished[trial] = row
                status = records.scores_in_brief(row)
            label = f"{trial.problem}, {trial.arm}, seed {trial.seed}"
            report(f"[{count}/{len(waiting)}] {label}: {status}")
    return outcome


def key(trial: Trial) -> str:
    """Name a run by its fields, its arm's entry in its module's ``ARMS``, and the numerics."""
    arm = getattr(import_module(trial.module), "ARMS", {}).get(trial.arm)
    digest = hashlib.sha256(repr([trial, arm, provenance.NUMERICS]).encode())
    return f"{trial.problem}-{trial.arm}-seed{trial.seed}-{digest.hexdigest()[:12]}"


def _run(function: Task, keys: dict[Trial, str], trial: Trial) -> Row:
    """Run one trial in a worker, and return its row in plain JSON types."""
    if key(trial) != keys[trial]:
        raise RuntimeError("the worker's copy of mechsparse differs from the command's")
    provenance.commit()  # remembered from now on, whatever is committed during the run
    with _one_at_a_time:
        result = function(trial)
    fields = {name: v for name, v in asdict(trial).items() if name not in ("data", "module")}
    row = fields | result | records.environment()
    return json.loads(json.dumps(row, default=lambda scalar: scalar.item()))


def _on_cores(task: Task, trials: list[Trial], jobs: int | None) -> Completed:
    """Yield trials as they end. Each worker is a pool of its own, so that it dies alone."""
    from joblib import cpu_count  # unlike os.cpu_count, it heeds a container's or a job's limit

    free = deque(places(jobs, cpu_count(), _count_gpus(trials)))
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    waiting, retried = deque(trials), set()
    running: dict[Future, tuple[Trial, ProcessPoolExecutor, int | None]] = {}

    def start(gpu: int | None, worker: ProcessPoolExecutor | None = None) -> None:
        worker = worker or ProcessPoolExecutor(1, context, _start_worker, (lifeline, gpu))
        future = worker.submit(task, waiting[0])
        running[future] = waiting.popleft(), worker, gpu

    with lifeline, held:
        while waiting or running:
            while waiting and free:
                start(free.popleft())
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                trial, worker, gpu = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                if died and trial not in retried:
                    retried.add(trial)
                    waiting.append(trial)
                else:
                    yield trial, future
                if waiting and not died:
                    with suppress(BrokenProcessPool):  # killed between two runs
                        start(gpu, worker)
                        continue
                worker.shutdown()
                free.append(gpu)


def places(jobs: int | None, cores: int, gpus: int) -> list[int | None]:
    """The GPU of each local worker, or None. By default, a worker for each core, or a few a GPU."""
    if not gpus:
        return [None] * (jobs or cores)
    return [worker % gpus for worker in range(jobs or min(WORKERS_PER_GPU * gpus, cores))]


def _count_gpus(trials: list[Trial]) -> int:
    if all(trial.device == "cpu" for trial in trials):
        return 0
    import torch

    count = torch.cuda.device_count()
    return min(count, 1) if ":" in trials[0].device else count  # a named one is the only one


def _start_worker(lifeline: Connection, gpu: int | None) -> None:
    """Keep a local worker to one thread, and end it when the sweep ends, however that happens."""
    from threadpoolctl import threadpool_limits

    os.environ.update(ONE_THREAD)  # for libraries still to be loaded
    threadpool_limits(1)  # for those already loaded
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if gpu:
        import_module("torch").cuda.set_device(gpu)

    def watch() -> None:
        multiprocessing.connection.wait([lifeline])  # nothing is ever sent: this waits for EOF
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(
    task: Task, trials: list[Trial], scheduler: str, report: Callable[[str], None]
) -> Completed:
    """Yield trials as they end. Dask itself moves the run of a dead worker to another."""
    from distributed import Client

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {scheduler!r}: {error}") from error
    with client:
        futures: dict[Any, Trial] = {client.submit(task, t, pure=False): t for t in trials}
        had_workers = True
        while futures:
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                report(f"The scheduler has no worker; waiting for one, with {len(futures)} to do")
            had_workers = has_workers
            time.sleep(POLL_SECONDS)
            for future in [future for future in futures if future.done()]:
                yield futures.pop(future), future
