"""`acorns experiment`, on real processes and a real Dask cluster."""

import csv
import signal
import subprocess
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from acorns.agent.pipeline import Recognition
from acorns.launch.commands.offline.experiment import _prepared
from acorns.launch.experiments.plan import Trial, read_plan
from acorns.launch.experiments.stimuli import Clip, choose, in_noise, scenes
from acorns.launch.experiments.trial import measured
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import Word

from harness import ACORNS, KNOWN, PATIENCE, ROOT, acorns, lesson_csv, need, refusal, until

LESSONS = 'teach = "teach.csv"\ntest = "test.csv"\n'
PLAN = f"""title = "<b>Three words</b>"
{LESSONS}preset = "dpngram"
[[study]]
name = "=curve $x^$"
utterances = [3, 9]
cases = [{{ name = "quiet" }}, {{ name = "<i>loud</i>", noise = "white", snr_db = -20 }}]
[[study]]
wrong = [0, 1]
window = [1, 21]
plot = "map"
[[study]]
plot = "det"
"""


def planned(folder, text=PLAN):
    lesson_csv(folder / "teach.csv", KNOWN)
    lesson_csv(folder / "test.csv", KNOWN, takes=(3,))
    (folder / "plan.toml").write_text(text, "utf-8")
    return folder / "plan.toml"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    need(find_spec("matplotlib"), "matplotlib")
    plan = planned(tmp_path_factory.mktemp("experiment"))
    acorns("experiment", plan, "--jobs", 1, cwd=plan.parent)
    return plan, plan.with_name("plan-results")


def test_it_writes_a_row_for_each_trial_and_one_page(done):
    rows = list(csv.DictReader((done[1] / "results.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["case"], row["taught"]) for row in rows[:3]] == [("quiet", "3"), ("quiet", "9"), ("<i>loud</i>", "3")]
    assert len(rows) == 9 and rows[0]["study"].startswith(" =")
    assert float(rows[1]["forced"]) == 100 and float(rows[3]["exact"]) == 0 and float(rows[7]["forced"]) < 100
    page = (done[1] / "report.html").read_text("utf-8")
    assert page.count("data:image/svg+xml") == 3 and "<b>" not in page and "<i>" not in page


def test_an_interrupted_run_resumes_on_more_cores_with_the_same_results(done, tmp_path):
    long = done[0].with_name("long.toml")  # the same trials, and then more than could end before the signal
    long.write_text(PLAN + "repeats = 1000\n", "utf-8")
    command = [*ACORNS, "experiment", long, "--out", tmp_path, "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        until(lambda: list(tmp_path.glob("trials/*.json")))
        run.send_signal(signal.SIGINT)
        assert "goes on from there" in run.communicate(timeout=PATIENCE)[1] and run.returncode == 130
    ours = [path for path in tmp_path.glob("trials/*.json") if (done[1] / "trials" / path.name).exists()]
    kept = ours[0].read_bytes()
    for path in ours[1:]:
        path.write_bytes(b"{")  # as a full disk might leave them
    assert "; 1 done before" in acorns("experiment", done[0], "--out", tmp_path, "--jobs", 2).stderr
    assert ours[0].read_bytes() == kept
    for name in ("results.csv", "report.html"):
        assert (tmp_path / name).read_bytes() == (done[1] / name).read_bytes()


def test_a_dask_cluster_gives_the_same_results(done, tmp_path):
    need(find_spec("distributed"), "Dask")
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
        acorns("experiment", done[0], "--out", tmp_path, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == len(list(tmp_path.glob("trials/*.json"))) > 1
    assert (tmp_path / "results.csv").read_bytes() == (done[1] / "results.csv").read_bytes()


def test_a_malformed_scheduler_address_gets_one_line(done, tmp_path):
    need(find_spec("distributed"), "Dask")
    assert "no Dask scheduler" in refusal("experiment", done[0], "--out", tmp_path, "--scheduler", "no://port")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("teach = ", "is not TOML"),
        ('test = "test.csv"', "no lesson to teach"),
        (LESSONS + "uterances = 3", "did you mean utterances"),
        (LESSONS + "utterances = [3, 10]", "there are 9 recordings"),
        (LESSONS + "wrong = [0, 1.5]", "wrong is a number from 0.0 to 1.0"),
        (LESSONS + "words = true", "words is a whole number"),
        (LESSONS + "words = []", "is empty"),
        (LESSONS + 'preset = "hmm"', "no preset 'hmm'"),
        (LESSONS + 'preset = "nmf"\nwindow = 3', "no setting 'window'"),
        (LESSONS + 'preset = "nmf"\nencoding = "objects"', "[features]"),
        (LESSONS + 'voices = "new"', "no tagged recording to test"),
        (LESSONS + 'noise = "absent"', "absent: No such file"),
        (LESSONS + f"repeats = 1000\ntests = {list(range(11))}", "at most 10000 trials"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(text, cause, tmp_path):
    with pytest.raises((AcornsError, OSError)) as raised:
        _prepared(read_plan(planned(tmp_path, text), tmp_path), tmp_path)
    error = raised.value
    assert cause in (f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error))


def test_the_shipped_experiments_are_well_formed():
    plans = [read_plan(path, Path()) for path in sorted((ROOT / "examples" / "experiments").glob("*.toml"))]
    assert len(plans) == 5 and all(study.varied for plan in plans for study in plan.studies)


TRIAL = Trial((), (), 0)
POOL = [Clip(Path(f"{w}{s}{n}"), (0, 0), (w,), s) for w in "abcd" for s in "xyz" for n in range(3)]


@pytest.mark.parametrize("seed", range(3))
def test_a_lesson_is_balanced_and_new_voices_are_new(seed):
    stimuli = choose(replace(TRIAL, seed=seed, utterances=8, caregivers=2, voices="new"), POOL, POOL)
    assert sorted(Counter(clip.tags for (clip,) in stimuli.taught).values()) == [2] * 4
    assert len({(clip.tags, clip.speaker) for (clip,) in stimuli.taught}) == 8
    assert {clip.speaker for clip in stimuli.tested} == set("xyz") - {clip.speaker for (clip,) in stimuli.taught}


def test_visual_encodings():
    trial = replace(TRIAL, encoding="objects", features={"a": ["round", "red"], "b": ["round"]})
    taught = [(POOL[0], POOL[9])] * 400
    assert scenes(trial, taught)[0] == {"a": 1, "b": 1, "~round": 1, "~red": 0.5}
    assert scenes(replace(trial, encoding="scene"), taught)[0] == {"a": 1, "b": 1, "~round": 1, "~red": 1}
    assert 270 < sum("~red" in scene for scene in scenes(replace(trial, unobserved=0.25), taught)) < 330
    assert len(scenes(replace(trial, irrelevant=3), taught)[0]) == 7
    assert len({scene["~red"] for scene in scenes(replace(trial, fuzzy_spread=0.1), taught)}) == 400


def test_noise_has_the_level_asked_for():
    speech = np.sin(np.arange(16000, dtype=np.float32) / 5)
    noise = in_noise(replace(TRIAL, noise="white", snr_db=20), speech, (), 0) - speech
    assert speech.std() / noise.std() == pytest.approx(10, rel=0.02)


def test_the_measures():
    said = [Word(0, 0, "a", 0, 1, 1, "committed")]
    answers = [Recognition(said, {"a": 3, "b": 1}), Recognition(said, {"a": 2, "b": 1.5}), Recognition([], {})]
    result = measured([{"a"}, {"b"}, set()], answers, ["a", "b"])
    assert result | {"det": 0} == {
        "forced": 50,
        "exact": 50,
        "recall": 50,
        "false": 0,
        "eer": 50,
        "tested": 2,
        "det": 0,
    }
    assert result["det"] == [[50, 0], [0, 50]]
