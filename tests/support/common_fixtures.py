import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from acorns.protocols.address import Address

import sound_server
from harness import KNOWN, Agent, acorns, lesson_csv, need

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_real_brain(tmp_path, monkeypatch):
    monkeypatch.setenv("ACORNS_BRAIN", str(tmp_path / "brain"))
    monkeypatch.setenv("ACORNS_KEYS", str(tmp_path / "keys"))
    folder = Address.of(tmp_path / "brain").folder
    yield
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def taught(tmp_path_factory):
    """A brain that knows three synthetic words, for reading only. It needs no download."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root
    with FileLock(root / "taught.lock"):
        if not (root / "taught").exists():
            acorns(
                "teach",
                "--from",
                lesson_csv(root / "lesson.csv", KNOWN),
                "--brain",
                root / "new",
                "--preset",
                "newborn",
            )
            (root / "new").rename(root / "taught")
    return root / "taught"


@pytest.fixture
def brain(taught, tmp_path):
    """A copy of that brain, which is also the default one."""
    return Path(shutil.copytree(taught, tmp_path / "brain"))


@pytest.fixture
def agent(brain):
    with Agent(brain) as running:
        yield running


@pytest.fixture
def real_time():
    """Puts this test's processes before those of the tests beside it, if it may: sound that waits is lost."""
    if os.name != "posix" or os.geteuid():
        yield
        return
    before = os.getpriority(os.PRIO_PROCESS, 0)
    with suppress(PermissionError):  # in a container
        os.setpriority(os.PRIO_PROCESS, 0, -15)
    yield
    os.setpriority(os.PRIO_PROCESS, 0, before)


@pytest.fixture
def pulse(real_time):
    need(sound_server.AVAILABLE, "PyAudio and PulseAudio")
    with tempfile.TemporaryDirectory() as folder:
        server = sound_server.Pulse(Path(folder))
        yield server
        server.stop()
