"""The experiment command. Each trial's result is saved when it ends, so a second run does only what is left."""

import hashlib
import json
import multiprocessing
import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acorns.agent.brain.database import write_atomically
from acorns.agent.presets import PRESETS
from acorns.launch.commands import need_extra
from acorns.launch.experiments.plan import Plan, Trial, read_plan
from acorns.launch.experiments.stimuli import Stimuli, choose, clips_of
from acorns.launch.experiments.trial import run_trial
from acorns.launch.terminal import counted, note, progress_bar, say
from acorns.protocols.errors import AcornsError

CONNECT_SECONDS = 10


def _become_worker() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cores(count: int) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _become_worker)
    try:
        yield pool
    except BrokenExecutor:
        raise AcornsError("a trial's process died, perhaps for lack of memory; try fewer --jobs") from None
    finally:
        for worker in multiprocessing.active_children():
            worker.terminate()
        pool.shutdown()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    import distributed

    try:
        distributed.comm.get_address_host_port(address)  # a client with a malformed address hangs when it is closed
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AcornsError(f"there is no Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            note("The scheduler has no workers yet; waiting for one.")
        try:
            yield client.get_executor(pure=False)
        except (distributed.KilledWorker, ImportError) as error:
            raise AcornsError(f"a Dask worker could not run a trial: {error}") from None


def _prepared(plan: Plan, file: Path) -> tuple[list[list[str]], dict[str, tuple[Trial, Stimuli]]]:
    """Each study's trials by key, and the work for each key. A key covers all that the result depends on."""
    read, release, keys, work = cache(clips_of), version("acorns"), [], {}
    for number, study in enumerate(plan.studies, 1):
        keys.append(list[str]())
        for _, trial in study.trials:
            pool, tests = ([clip for path in paths for clip in read(path)] for paths in (trial.teach, trial.test))
            try:
                stimuli = choose(trial, pool, tests)
            except AcornsError as error:
                raise AcornsError(f"{file}, study {number}: {error}") from None
            key = hashlib.sha256(repr((release, PRESETS[trial.preset].ears_key, trial, stimuli)).encode()).hexdigest()
            keys[-1].append(key[:24])
            work[key[:24]] = trial, stimuli
    return keys, work


def _saved(path: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())


def _write(path: Path, data: bytes) -> None:
    write_atomically(path, data, durable=False, suffix=f".{os.getpid()}.draft")


def _run(arguments: Namespace, work: Mapping[str, tuple[Trial, Stimuli]]) -> Generator[tuple[str, dict[str, Any]]]:
    jobs = min(arguments.jobs or os.cpu_count() or 1, len(work))
    if not work:
        return
    # Even one job gets a process of its own: this one only waits, so a Ctrl-C is never lost inside a library.
    with _cluster(arguments.scheduler) if arguments.scheduler else _cores(jobs) as executor:
        keys = {executor.submit(run_trial, *task): key for key, task in work.items()}
        yield from ((keys[future], future.result()) for future in as_completed(keys))


def experiment(arguments: Namespace) -> None:
    need_extra("experiments", "matplotlib")
    if arguments.scheduler:
        need_extra("dask", "distributed")
    plan = read_plan(arguments.file, arguments.data or arguments.file.parent)
    keys, work = _prepared(plan, arguments.file)
    out = arguments.out or Path(f"{arguments.file.stem}-results")
    (out / "trials").mkdir(parents=True, exist_ok=True)
    results = {key: result for key in work if (result := _saved(out / "trials" / f"{key}.json"))}
    if results:
        note(f"{counted(len(work), 'trial')}; {len(results)} done before.")
    finished = _run(arguments, {key: task for key, task in work.items() if key not in results})
    try:
        with progress_bar() as progress, closing(finished):
            progress("trials", len(results), len(work))
            for key, result in finished:
                _write(out / "trials" / f"{key}.json", json.dumps(result).encode())
                results[key] = result
                progress("trials", len(results), len(work))
                if not sys.stderr.isatty():
                    note(f"{len(results)} of {len(work)}")
    except KeyboardInterrupt:
        note(f"Stopped after {len(results)} of {len(work)}. The same command goes on from there.")
        raise

    from acorns.launch.experiments.report import report_html, results_csv

    outcomes = [
        [(at, results[key]) for (at, _), key in zip(study.trials, own, strict=True)]
        for study, own in zip(plan.studies, keys, strict=True)
    ]
    _write(out / "results.csv", results_csv(plan, outcomes).encode("utf-8-sig"))
    _write(out / "report.html", report_html(plan, outcomes).encode())
    seconds = sum(result["cpu_seconds"] for result in results.values())
    say(f"Wrote {out / 'results.csv'} and {out / 'report.html'}. The trials took {seconds:.0f} s of CPU time.")
