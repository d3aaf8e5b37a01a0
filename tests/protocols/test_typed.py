import pytest

from acorns.protocols.errors import AcornsError
from acorns.protocols.typed import read_list, typed_list, typed_meaning


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        (" open the  door ", ["open_the_door"]),
        ("red, ball", ["red", "ball"]),
        ("colour = red size=large big ball", ["colour=red", "size=large", "big_ball"]),
        ("-", ["-"]),
        ("", []),
    ],
)
def test_spaces_join_words_and_commas_part_tags(text, tags):
    assert typed_meaning(text) == tags


def test_a_list_as_an_editor_or_a_spreadsheet_saves_it(tmp_path):
    (path := tmp_path / "words.txt").write_bytes(
        '\ufeff# mine\r\n"lights on";;\r\n\r\nred\tball\r\nlights on\r\n'.encode()
    )
    assert read_list(path) == [["lights_on"], ["red", "ball"]]


def test_a_list_with_bullets_or_numbers():
    assert typed_list("```text\n- ball\n2. lights on\n-\n3 steps\n```") == [["ball"], ["lights_on"], ["-"], ["3_steps"]]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"ball\na=b=c\n", "line 2: .* more than one ="),
        (b"\n# nothing\n", "no words"),
        ("ball".encode("utf-16"), "not UTF-8"),
        (b"audio,tags\na.wav,ball\n", "teach --from"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, data, complaint):
    (path := tmp_path / "words.txt").write_bytes(data)
    with pytest.raises(AcornsError, match=complaint):
        read_list(path)
