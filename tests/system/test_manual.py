"""The README and the manual: their links lead somewhere, and their snippets run."""

import re
import shlex
import subprocess
import sys

import pytest

from acorns.launch.cli import build_parser
from acorns.nodes.bridges.actions.rules import Rules
from acorns.nodes.bridges.wyoming.sentences import read_sentences

from harness import ACORNS, ROOT, Background, acorns, clip, lesson_csv, talk, until, wav

PAGES = [path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]]
SNIPPET = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)


def snippets(page, language):
    return [code for kind, code in SNIPPET.findall((ROOT / page).read_text("utf-8")) if kind == language]


def commands(page):
    """The arguments of each acorns command in a page's shell snippets."""
    lines = "".join(snippets(page, "sh")).replace("\\\n", " ").replace("&&", "\n").splitlines()
    words = [shlex.split(line, comments=True) for line in lines]
    return [line[1:] for line in words if line and re.fullmatch(r"(\S*/)?acorns", line[0])]


def prose(path):
    return SNIPPET.sub("", path.read_text("utf-8"))


def anchors(path):
    titles = re.findall(r"^#+ (.+)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_links_and_commands_of_a_page_exist(page):
    for link, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(path := ROOT / page)):
        target = path.parent / link if link else path
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{link}#{anchor}"
    assert all(build_parser().parse_args(line).module for line in commands(page))


def test_the_readme_leads_to_every_page():
    assert [page for page in PAGES if f"]({page})" not in prose(ROOT / "README.md")] == ["README.md"]


def test_every_example_is_run_by_a_test():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert [path.name for path in (ROOT / "examples").glob("*.*") if path.name not in tests] == []


def test_the_rules_and_sentences_are_read(tmp_path):
    (light,), (*rules, sentences) = snippets("README.md", "toml"), snippets("docs/home.md", "toml")
    assert len(light.splitlines()) == 5
    file = tmp_path / "some.toml"
    for text in light, *rules:
        file.write_text(text, "utf-8")
        assert Rules(file).all
    file.write_text(sentences, "utf-8")
    assert read_sentences(file)


def test_the_snippets_that_need_no_agent(brain, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wav(tmp_path / "ball.wav", clip("banana-0"))
    wav(tmp_path / "some.wav", talk("banana-0"))
    _client, *library = snippets("docs/python.md", "python")
    for snippet in library:
        exec(snippet, {})
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["ball", "banana"]
    (symbols,) = snippets("docs/research.md", "python")
    exec(symbols, {})
    first, *_, last = capsys.readouterr().out.splitlines()
    assert (first, last) == ("('ball', 1.0)", "car")


def test_the_first_quarter_of_an_hour(agent, tmp_path):
    """The demo is run by .ci/run. The microphone, why and the backups have tests of their own."""
    elsewhere = "demo", "devices", "run", "why", "backup", "restore", "export"
    teach, echo, *rest, act = (line for line in commands("docs/start.md") if line[0] not in elsewhere)
    assert [line for line in commands("README.md") if line[0] not in elsewhere] == [teach, act]
    lesson_csv(tmp_path / "lesson.csv", ["umbrella"])
    wav(tmp_path / "some.wav", talk("umbrella-0"))
    (tmp_path / "rules.toml").write_text(*snippets("docs/start.md", "toml"))
    with Background([*ACORNS, *teach, "--timeout", 120], stdin=subprocess.DEVNULL) as teaching:
        for take, prompt in enumerate(["1 of 3", "2 of 3", "3 of 3", "Now try it"]):
            teaching.await_log(prompt)
            agent.say(f"kitchen-{take}")
        assert teaching.wait() == 0
    with (
        Background([*ACORNS, *echo]) as echoing,
        Background([*ACORNS, *act], cwd=tmp_path) as acting,
        Background([sys.executable, "-uPc", *snippets("README.md", "python")]) as program,
    ):
        followers = echoing, acting, program
        until(lambda: agent.say("kitchen-0") and not any(one._lines.empty() for one in followers), "a word")
        assert f"tag={teach[1]}" in echoing.line() and program.line().split()[0] == teach[1]
        # Each saying is announced at once, so several may be before the first one's program has printed.
        announced = list(iter(acting.line, "Let there be light"))
        assert announced and all(line.startswith(f"{teach[1]}: ") for line in announced)
    assert "umbrella" in [acorns(*line, cwd=tmp_path).stdout for line in rest][-1]
