"""The guided session, `why` and `check`."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from acorns.agent.brain import Brain
from acorns.launch.cli import build_parser
from acorns.launch.commands.brain.check import check
from acorns.launch.commands.brain.why import why
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Teach
from acorns.protocols.taking import Taking

from harness import ACORNS, SPEECH, Agent, Background, acorns, clip, pause, talk, until, wav


@pytest.fixture(scope="module")
def shared(taught, tmp_path_factory):
    with Agent(shutil.copytree(taught, tmp_path_factory.mktemp("teaching") / "brain")) as running:
        yield running


@pytest.fixture
def run(capsys):
    """A command in this process, which has loaded the learner already."""

    def run(command, *arguments):
        command(build_parser().parse_args([command.__name__, *map(str, arguments)]))
        out = capsys.readouterr().out
        return [json.loads(line) for line in out.splitlines()] if "--json" in arguments else out

    return run


def stored(folder, tag):
    with Brain(folder) as brain:
        return [entry for entry in brain.entries() if tag in entry.tags]


def causes(findings):
    return [finding["cause"] for finding in findings]


def test_a_session_redoes_takes_and_ends_with_a_trial_that_moves_nothing(shared, tmp_path):
    (words := tmp_path / "words.txt").write_text("my umbrella\nunsaid\n")
    command = [*ACORNS, "teach", "--list", words, "--speaker", "Zoë", "--timeout", 120, "--brain", shared.brain]
    with Background(command, stdin=subprocess.PIPE) as session, session.process.stdin as keys:
        steps = [
            ("Word 1 of 2, take 1 of 3: say my_umbrella", "kitchen-0"),
            ("take 2 of 3", "r"),
            ("take 1 of 3", "umbrella-0"),
            ("take 2 of 3", "umbrella-1"),
            ("take 3 of 3", "window-3"),
            ("take 3 of 3", "umbrella-2"),
            ("Word 2 of 2, take 1 of 3: say unsaid", "s"),
            ("Now try it: say my_umbrella", "umbrella-3"),
        ]
        for done, (prompt, answer) in enumerate(steps):
            assert prompt in until(lambda n=done: [line for line in session.log if ": say " in line][n:], prompt)[0]
            if len(answer) == 1:
                print(answer, file=keys, flush=True)
            else:
                shared.say(answer)
        assert session.wait() == 0
    lines = [session.line() for _ in range(9)]
    assert lines[-2].startswith("Right: ") and lines[-1] == "Kept 3 takes of 1 word."
    assert [line.split()[0] for line in lines].count("Erased") == 2
    assert any("sounds like window, and not like the other takes of my_umbrella" in line for line in session.log)
    assert any(line.startswith("  found my_umbrella at 0.") for line in session.log)
    assert any(line.startswith("  level -") for line in session.log)
    assert [entry.speaker for entry in stored(shared.brain, "my_umbrella")] == ["Zoë"] * 3
    assert shared.responses[-1].origin == "lesson"


def test_a_take_that_is_withdrawn_too_late_is_erased(shared):
    taking = Taking(shared.client, Teach(["late"], 120))
    until(lambda: taking.listening)
    shared.say("kitchen-0")
    assert taking.outcome.result(120).episodes == [entry.id for entry in stored(shared.brain, "late")]
    taking.withdraw()
    assert stored(shared.brain, "late") == []


def test_why_explains_the_last_utterance(shared, run):
    shared.client.configure(wake="telephone")
    assert shared.say("banana-3") == []
    (told,) = run(why, "--brain", shared.brain, "--json")
    assert told["words"] == [] and causes(told["findings"]) == ["attention"]
    assert told["closest"][0]["margin"] > 0 > told["closest"][1]["margin"]
    assert told["closest"][0]["episode"] in [entry.id for entry in stored(shared.brain, "banana")]
    assert "Say telephone first" in run(why, "--brain", shared.brain)
    shared.client.configure(wake=None)
    with pytest.raises(AcornsError, match="utterance 1 is not in memory"):
        run(why, "--brain", shared.brain, "--utterance", 1)


def test_why_tells_a_voice_that_is_not_obeyed_from_a_missing_wake_word(shared, run):
    for take in range(3):
        shared.teach("kitchen", f"kitchen-{take}", "Ann")
    shared.teach("window", "window-3", "Bo")
    for voice, cause in (("Ann", "attention"), ("Bo", "voice")):
        shared.client.configure(wake="telephone", voices=[voice])
        assert shared.say("kitchen-3") == []
        for source in ([], [SPEECH / "kitchen-3.opus"]):
            assert causes(run(why, *source, "--brain", shared.brain, "--json")[0]["findings"]) == [cause]
    shared.client.configure(wake=None, voices=None)


def test_why_tells_noise_from_a_faint_voice_and_from_an_unknown_word(taught, tmp_path, run):
    def explain(samples):
        return run(why, wav(tmp_path / "said.wav", samples.astype(np.float32)), "--brain", taught, "--json")

    known, unknown = explain(talk("banana-1", "kitchen-0"))
    assert (known["words"], known["closest"][0]["episode"], known["findings"]) == (["banana"], 2, [])
    assert unknown["words"] == [] and causes(unknown["findings"]) == ["examples"]
    said = np.concatenate([pause(), clip("kitchen-0"), pause()])
    noise = np.random.default_rng(0).normal(0, 0.02, len(said))
    assert causes(explain(said + noise)[0]["findings"])[0] == "noise"
    assert causes(explain((said + noise) / 40)[0]["findings"])[0] == "level"
    assert causes(explain(0 * said)[0]["findings"]) == ["level"]
    with pytest.raises(AcornsError, match="needs a running agent"):
        run(why, "--brain", taught)


def test_check_finds_each_weakness_and_gives_its_remedy(brain, tmp_path, run):
    assert not {"take", "confused", "examples"} & {*causes(run(check, "--json"))}
    rows = {"kitchen-0": "banana", "window-3": "pane", "umbrella-0": "it's"}
    (lesson := tmp_path / "more.csv").write_text(
        "audio,tags\n" + "".join(f"{SPEECH / n}.opus,{t}\n" for n, t in rows.items())
    )
    acorns("settings", "--no-overrule")  # else the sleep would take the bad take's tag away
    taught = acorns("teach", "--from", lesson, "--speaker", "Bo")
    assert "episode 10 is unlike the other takes of banana, so it is not used" in taught.stderr
    found = [(finding["cause"], finding["tags"], finding["command"]) for finding in run(check, "--json")]
    assert found[0] == ("take", ["banana"], ["forget", "--episode", "10"])
    assert ("confused", ["pane", "window"]) in [finding[:2] for finding in found]
    assert ("examples", ["it's"], ["teach", "it's", "--takes", "2"]) in found
    assert ("voices", ["banana"], ["teach", "banana", "--takes", "3", "--speaker", "Bo"]) in found
    assert "acorns teach 'it'\"'\"'s' --takes 2" in run(check)
    (told,) = run(why, SPEECH / "kitchen-1.opus", "--json")
    assert (told["words"], told["findings"][0]["episode"]) == ([], 10)
