"""Audio files, lessons, tags and recordings, as people bring them."""

import os
import tracemalloc
import unicodedata
import wave
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acorns.protocols.audio import read_audio, read_blocks, write_audio
from acorns.protocols.codec import Envelope, Header
from acorns.protocols.errors import AcornsError
from acorns.protocols.lessons import MAX_CSV_BYTES, merged_tags, parse_csv, read_lesson, write_lesson
from acorns.protocols.messages import Audio, Example
from acorns.protocols.recording import Recording, RecordingWriter
from acorns.protocols.speech import RATE
from acorns.protocols.tags import clean_meaning, clean_tag, split_tags

from harness import SPEECH, clip, need, wav


def write_tone(path, format, codec, rate, layout):
    with av.open(str(path), "w", format=format) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout, options={"strict": "experimental"})
        tone = (0.25 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(np.repeat(tone, av.AudioLayout(layout).nb_channels)[None], "flt", layout)
        frame.rate = rate
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


@pytest.mark.parametrize(
    ("format", "codec", "rate", "layout"),
    [
        ("wav", "pcm_u8", 8000, "mono"),
        ("wav", "pcm_mulaw", 8000, "mono"),
        ("wav", "pcm_s16le", 44100, "stereo"),
        ("wav", "pcm_s24le", 96000, "5.1"),
        ("wav", "pcm_s32le", 16000, "7.1"),
        ("wav", "pcm_f64le", 22050, "mono"),
        ("flac", "flac", 48000, "stereo"),
        ("ogg", "vorbis", 44100, "stereo"),
        ("ogg", "libopus", 48000, "mono"),
        ("mp3", "libmp3lame", 44100, "stereo"),
        ("aiff", "pcm_s16be", 44100, "mono"),
        ("webm", "libopus", 48000, "stereo"),
        ("ipod", "aac", 44100, "mono"),
    ],
)
def test_every_format_gives_the_same_tone_whatever_its_name(tmp_path, format, codec, rate, layout):
    path = tmp_path / ("http:sound.mp3" if format == "wav" else "sound.wav")
    write_tone(path, format, codec, rate, layout)
    samples = read_audio(path, 30)
    middle = samples[RATE // 4 : 3 * RATE // 4]
    assert len(samples) == pytest.approx(RATE, rel=0.06)
    assert middle.std() == pytest.approx(0.25 / 2**0.5, rel=0.1)
    assert 2 * np.abs(np.fft.rfft(middle)).argmax() == 440


@pytest.mark.parametrize("channels", [1, 3, 9, 32])
def test_a_plain_wav_of_any_channel_count_with_a_title_in_latin_1(tmp_path, channels):
    path = tmp_path / "array.wav"
    with wave.open(str(path), "w") as file:
        file.setparams((channels, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.tile(np.arange(channels, dtype="<i2") * 512, 1000).tobytes())
    data, title = path.read_bytes(), b"LIST\x12\0\0\0INFOINAM\x06\0\0\0caf\xe9!\0"
    path.write_bytes(b"RIFF" + (len(data) + len(title) - 8).to_bytes(4, "little") + data[8:36] + title + data[36:])
    assert read_audio(path, 30) == pytest.approx(np.full(1000, (channels - 1) / 128))


def write_tracks(path, format, codec, *tracks):
    """Each track has a row for each sample."""
    with av.open(str(path), "w", format=format) as container:
        streams = [container.add_stream(codec, rate=RATE, layout=["mono", "stereo"][t.shape[1] - 1]) for t in tracks]
        for stream, track in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(track.reshape(1, -1), "flt", stream.codec_context.layout.name)
            frame.rate, frame.pts = RATE, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def test_an_inverted_channel_does_not_cancel_the_other(tmp_path):
    stereo = np.stack([clip("banana-0"), -clip("banana-0")], axis=1)
    assert np.array_equal(read_audio(write_tracks(tmp_path / "a.wav", "wav", "pcm_f32le", stereo), 30), stereo[:, 0])


@pytest.mark.parametrize("bits", [0, 15, 23, 31])
def test_floats_on_the_scale_of_integers(tmp_path, bits):
    samples = np.concatenate([np.full(2 * RATE, 2**-15, np.float32), clip("banana-0")])
    assert np.array_equal(read_audio(wav(tmp_path / "a.wav", samples * np.float32(2**bits)), 30), samples)


def test_one_wild_sample_does_not_scale_the_rest(tmp_path):
    samples = np.append(np.float32(500), clip("banana-0"))
    assert np.array_equal(read_audio(wav(tmp_path / "a.wav", samples), 30)[1:], clip("banana-0"))


@pytest.mark.parametrize("first", [0, 0.01, 0.6])
def test_the_default_track_is_read_unless_the_sound_is_on_another(tmp_path, first):
    speech = clip("banana-0")[:, None]
    samples = read_audio(write_tracks(tmp_path / "a.m4a", "ipod", "aac", np.float32(first) * speech, speech), 30)
    assert samples.std() == pytest.approx(speech.std() * (first if first > 0.5 else 1), rel=0.1)


def encoded(path, format, codec):
    return write_tracks(path, format, codec, np.tile(clip("banana-0"), 4)[:, None]).read_bytes()


@pytest.mark.parametrize(
    ("format", "codec"),
    [("wav", "pcm_s16le"), ("aiff", "pcm_s16be"), ("flac", "flac"), ("mp3", "libmp3lame"), ("webm", "libopus")],
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, format, codec):
    data = encoded(path := tmp_path / "a", format, codec)
    path.write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(AcornsError, match=r"is cut short: it holds 3\.. s of its 4\.. s"):
        read_audio(path, 30)


def test_an_ogg_that_is_cut_short_is_refused_but_not_one_with_padding(tmp_path):
    data = encoded(path := tmp_path / "a", "ogg", "libopus")
    for end in (len(data) * 3 // 4, len(data) - 1, data.rindex(b"OggS") + 10):
        path.write_bytes(data[:end])
        with pytest.raises(AcornsError, match="is cut short"):
            read_audio(path, 30)
    path.write_bytes(data + bytes(5000))
    assert len(read_audio(path, 30)) == pytest.approx(4 * len(clip("banana-0")), abs=0.05 * RATE)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path, size):
    data, unknown = encoded(path := tmp_path / "a", "wav", "pcm_s16le"), size.to_bytes(4, "little")
    start = data.index(b"data") + 4
    path.write_bytes(data[:4] + unknown + data[8:start] + unknown + data[start + 4 :])
    assert len(read_audio(path, 30)) == 4 * len(clip("banana-0"))


def test_an_mp3_with_padding_a_lyrics_tag_or_a_bad_frame(tmp_path):
    data = encoded(path := tmp_path / "a.mp3", "mp3", "libmp3lame")
    lyrics = b"LYRICSBEGININD0000210LYR00300" + b"la " * 100 + b"000329LYRICS200TAG" + bytes(125)
    bare, holed = data.replace(b"Info", bytes(4), 1), data[:5000] + b"\xff\0" * 100 + data[5200:]
    for variant in (data + bytes(5000), bytes(3000) + data, bare + bytes(5000), data + lyrics, holed):
        path.write_bytes(variant)
        assert len(read_audio(path, 30)) == pytest.approx(4 * len(clip("banana-0")), abs=0.2 * RATE)
    path.write_bytes(data[:2000] + b"".join(bytes(200) + data[i : i + 500] for i in range(2200, len(data), 700)))
    with pytest.raises(AcornsError, match=r"is damaged|is cut short"):
        read_audio(path, 30)


def test_a_long_file_streams_in_constant_memory(tmp_path):
    with wave.open(str(tmp_path / "long.wav"), "w") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(b"\x80" * 8000 * 1200)
    tracemalloc.start()
    samples = sum(map(len, read_blocks(tmp_path / "long.wav")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == 1200 * RATE
    assert peak < 2 * 2**20


def test_bad_audio_files_are_named(tmp_path):
    wav(tmp_path / "other.wav", clip("banana-0"))
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio\n" * 100)
    (tmp_path / "playlist.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    wav(tmp_path / "nan.wav", np.full(100, np.nan, np.float32))
    wav(tmp_path / "long.wav", np.zeros(31 * RATE, np.float32))
    for name in ("missing.wav", "empty.wav", "text.wav", "playlist.wav", "nan.wav", "long.wav", "."):
        with pytest.raises(AcornsError, match=str(tmp_path / name)):
            read_audio(tmp_path / name, 30)


CLEAN = [("a/one.wav", ["ball", "colour=red"]), ("two.wav", ["caf\u00e9"])]


@pytest.mark.parametrize(
    "text",
    [
        "audio,tags\na/one.wav,ball colour=red\ntwo.wav,caf\u00e9\n",
        "\ufeffAudio;TAGS;Speaker\r\na\\one.wav;ball, colour=red;x\r\n;;\r\n\r\ntwo.wav;cafe\u0301;\r\n",
        'Mine, "first try,,\n,,\n tags , audio ,notes\n"ball,colour=red",a/one.wav,"two\nlines"\ncaf\u00e9, two.wav',
        "audio,tags\na/one.wav,ball colour = red\ntwo.wav,caf\u00e9\n,\n,\n",
        "sep=;\raudio\ttags\ra/one.wav\tball\u00a0colour=red\rtwo.wav\tcaf\u00e9\t\t\r",
    ],
)
def test_a_lesson_as_a_spreadsheet_saves_it(tmp_path, text):
    (tmp_path / "lesson.csv").write_bytes(text.encode())
    rows = read_lesson(tmp_path / "lesson.csv")
    assert [(row.path(), row.tags()) for row in rows] == [(tmp_path / name, tags) for name, tags in CLEAN]


def test_unquoted_commas_between_tags_are_not_silently_lost():
    (row,) = parse_csv("audio,tags,\none.wav,ball,red\n", Path("lesson.csv"))
    with pytest.raises(AcornsError, match="more cells than the header"):
        row.path()


def test_a_column_of_ones_own_is_ignored_even_if_an_export_has_its_name(tmp_path):
    wav(tmp_path / "one.wav", clip("banana-0"))
    (row,) = parse_csv("audio,tags,kind,wrong\none.wav,ball,noun,no\n", tmp_path / "lesson.csv")
    assert (row.example().kind, row.example().wrong) == ("lesson", [])


def test_a_folder_of_words(tmp_path):
    for name in ("turn on/1.wav", "turn on/.DS_Store", "turn on/Thumbs.db", "ball/ann/2.m4a", "README.md", ".git/x"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [(row.path().name, row.tags()) for row in read_lesson(tmp_path)] == [
        ("2.m4a", ["ball"]),
        ("1.wav", ["turn_on"]),
    ]


def test_a_folders_links_are_followed_and_nothing_is_passed_over(tmp_path):
    need(os.name == "posix", "symbolic links")
    lesson, elsewhere = tmp_path / "lesson", tmp_path / "elsewhere"
    lesson.mkdir()
    elsewhere.mkdir()
    (lesson / "picture.jpg").write_bytes(b"\xff\xd8\xff")
    links = {"drink = mocha": elsewhere, "drink = mocha/1.opus": SPEECH / "banana-0.opus", "drink = mocha/up": lesson}
    for name, target in (links | {"gone": tmp_path / "gone", "loose": SPEECH / "banana-1.opus"}).items():
        (lesson / name).symlink_to(target)
    good, *bad = read_lesson(lesson)
    assert good.example().tags == {"drink=mocha": 1.0}
    assert [(row.place, row.problem.partition(";")[0]) for row in bad] == [
        ("drink = mocha/up", "it is a link to a folder that it is in"),
        ("gone", "it is a link to nothing"),
        ("loose", "it is in no word's folder"),
    ]


@pytest.mark.parametrize(("listed", "saved"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_path_is_found_in_either_normal_form(tmp_path, listed, saved):
    (folder := tmp_path / unicodedata.normalize(listed, "th\u00e9")).mkdir()
    wav(folder / unicodedata.normalize(saved, "caf\u00e9.wav"), clip("banana-0"))
    (row,) = parse_csv(unicodedata.normalize(listed, "audio,tags\nth\u00e9/caf\u00e9.wav,a"), tmp_path / "lesson.csv")
    assert np.array_equal(row.example().samples, clip("banana-0"))


def test_a_brain_is_not_a_lesson(taught):
    with pytest.raises(AcornsError, match="is a brain, not a lesson"):
        read_lesson(taught)


@pytest.mark.parametrize("unit", ["a,b\n", "\n", ",", "ab,", "a" * 400 + ",b\n", "a", None], ids=range(7))
def test_a_vast_csv_is_refused_in_little_memory(tmp_path, unit):
    path = tmp_path / "vast.csv" if unit else Path("/dev/zero")
    if unit:
        path.write_text("audio,tags\n" + unit * ((MAX_CSV_BYTES - 20) // len(unit)) + "a", newline="")
    need(path.exists(), "/dev/zero")
    tracemalloc.start()
    with pytest.raises(AcornsError, match=r"too many|too large|more than the 20000|field larger"):
        read_lesson(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 2**20


def test_spaces_around_a_slots_sign():
    for text in ("drink = mocha hot", "drink= mocha, hot", "drink =mocha hot"):
        assert split_tags(text) == ["drink=mocha", "hot"]
    assert clean_meaning(["drink", "=", "mocha"]) == ["drink=mocha"]
    assert split_tags("drink= size=large") == ["drink=", "size=large"]


def test_rows_for_one_recording_merge_only_into_what_a_row_may_say():
    assert merged_tags({"a=1": 1.0}, {"b": 1.0}, "lesson") == {"a=1": 1.0, "b": 1.0}
    for other in ("a=2", "-"):
        with pytest.raises(AcornsError):
            merged_tags({"a=1": 1.0}, {other: 1.0}, "lesson")


@given(
    st.sampled_from(["", "audio,tags\n", "tags;audio;kind;certainties;wrong;source\n"]),
    st.text(',;"\n\r\t\\ =-\0a1/\u0301'),
)
def test_any_text_is_read_or_refused(header, body):
    with suppress(AcornsError):
        for row in parse_csv(header + body, Path("/nonexistent/lesson.csv")):
            with pytest.raises(AcornsError):
                row.example()


@given(st.text(max_size=12))
def test_a_tag_is_the_same_in_every_normal_form(text):
    with suppress(AcornsError):
        tag = clean_tag(text)
        assert clean_tag(unicodedata.normalize("NFD", text)) == clean_tag(tag) == tag
        assert tag.split() == [tag]


@pytest.mark.parametrize(
    "tags", [[""], ["a b"], ["a,b"], ["a=b=c"], ["a="], ["\x1b[2J"], ["x" * 101], ["-", "a"], ["a=1", "a=2"]]
)
def test_bad_tags(tags):
    with pytest.raises(AcornsError):
        clean_meaning(tags)


def test_an_exported_lesson_reads_back_and_runs_no_formula(tmp_path):
    examples = [
        Example(clip("banana-0"), {"=SUM(1)": 1.0, "b": 1.0}, "teach", "@me", "+ann"),
        Example(clip("banana-1"), {"a=1": 0.25, "a=2": 1.0}, "scene", "camera"),
        Example(clip("banana-2"), {}, "correct", wrong=["-x"]),
        Example(clip("banana-3"), {"a=1": 1.0, "a=2": 1.0, "b": 1.0, "=c": 1.0}, "lesson"),
    ]
    assert write_lesson(tmp_path / "out", enumerate(examples)) == 4
    for row, example in zip(read_lesson(tmp_path / "out"), examples, strict=True):
        assert repr(row.example()) == repr(example)
        assert np.array_equal(row.example().samples, example.samples)
    cells = (tmp_path / "out" / "lesson.csv").read_text("utf-8-sig").replace("\n", ",").split(",")
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_an_empty_wav_can_be_written(tmp_path):
    write_audio(tmp_path / "empty.wav", [])
    assert len(read_audio(tmp_path / "empty.wav", 30)) == 0


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "whole.mcap"
    with RecordingWriter(path) as writer:
        for seq in range(20):
            writer.write(Envelope("audio", Header("test", "run", seq), Audio(seq * 10, 0.0, clip("banana-0")[:10])))
            writer.flush(seq % 4 == 3)
    assert path.stat().st_mode & 0o077 == 0
    return path


@given(st.integers(8, 3000), st.binary(max_size=6), st.booleans())
def test_a_damaged_recording_gives_its_start(recorded, place, patch, cut):
    whole, path = recorded.read_bytes(), recorded.with_name("damaged.mcap")
    path.write_bytes(whole[:place] + patch + (b"" if cut else whole[place + len(patch) :]))
    with suppress(AcornsError):
        numbers = [envelope.header.seq for envelope in Recording(path).read()]
        assert numbers == list(range(len(numbers)))


def test_a_recording_of_another_version_is_refused(recorded, tmp_path):
    assert len(list(Recording(recorded).read())) == 20
    (tmp_path / "new.mcap").write_bytes(recorded.read_bytes().replace(b"acorns/1", b"acorns/2"))
    with pytest.raises(AcornsError, match="has format '2'"):
        next(Recording(tmp_path / "new.mcap").read())
