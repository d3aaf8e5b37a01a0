"""Learns from numpy arrays, with no bus and no brain on the disk. The demo's synthetic sentences are the audio."""

from importlib.resources import files

from acorns.agent.library import Pupil
from acorns.protocols.lessons import read_lesson

demo, pupil = files("acorns.launch") / "demo_lesson", Pupil("newborn")
for row in read_lesson(demo / "teach.csv"):
    pupil.teach(row.example().samples, *row.tags())  # a numpy array, and what it means
pupil.sleep()
for row in read_lesson(demo / "test.csv"):
    print(row.cells["text"], [word.tag for word in pupil.recognize(row.example().samples)])
