import pytest

from frame_sampling import FrameError, encode_clip, open_source
from tests.frame_sampling.footage import Footage, number_on, with_edits

# The pieces, and the stored frame that each 25th of a second of playback then shows.
EDITS = {
    "trimmed at both ends": ([(5, 25)], [*range(5, 30)]),
    "two pieces": ([(5, 10), (36, 15)], [*range(5, 15), *range(36, 51)]),
    "two pieces of one group": ([(1, 3), (9, 4)], [1, 2, 3, 9, 10, 11, 12]),
    "out of order": ([(32, 16), (0, 16)], [*range(32, 48), *range(16)]),
    "repeated": ([(20, 6), (20, 6)], [*range(20, 26)] * 2),
    "slow, then fast": ([(10, 6, 0.5), (30, 4, 2)], [10, 10, 11, 11, 12, 12, 30, 32, 34, 36]),
    "one slow piece": ([(7, 4, 0.5)], [7, 7, 8, 8]),
    "one piece with no speed stated": ([(7, 4, 0)], [7, 8, 9, 10]),
    "a held frame": ([(0, 2), (41, 3, 0), (2, 2)], [0, 1, 41, 41, 41, 2, 3]),
    "blanks around": ([(None, 9), (5, 2), (40, 2), (None, 9)], [5, 6, 40, 41]),
    "a blank after one piece": ([(5, 4), (None, 9)], [5, 6, 7, 8]),
    "a blank before one piece": ([(None, 9), (5, 4)], [5, 6, 7, 8]),
    "past the stored end": ([(0, 2), (57, 20)], [0, 1, 57, 58, 59]),
}


def shown(source):
    ticks = range(round(source.duration * 25))
    return [number_on(frame.image) for frame in source.read((tick + 0.25) / 25 for tick in ticks)]


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_list_is_obeyed(footage, tmp_path, name, version):
    pieces, expected = EDITS[name]
    with open_source(with_edits(footage("plain"), pieces, tmp_path / "edited.mp4", version)) as source:
        assert source.duration == pytest.approx(len(expected) / 25)
        assert shown(source) == expected


def test_a_piece_that_starts_within_a_frame_shows_the_rest_of_it(footage, tmp_path):
    path = with_edits(footage("plain"), [(0, 1), (20.5, 2)], tmp_path / "edited.mp4")
    with open_source(path) as source:
        Footage(path, [0, 20, 21, 22], [0, 0.04, 0.06, 0.1], 0.12, (128, 64)).check(source, [0.03, 0.05, 0.07, 0.11])


def test_playback_starts_with_the_sound_when_the_pieces_come_later(footage, tmp_path):
    path = with_edits(footage("longer_sound"), [(None, 3), (5, 2), (40, 2)], tmp_path / "edited.mp4")
    with open_source(path) as source:
        assert shown(source) == [5, 5, 5, 5, 6, 40, 41]


def test_a_raw_clip_across_a_join_holds_both_pieces(footage, tmp_path):
    with open_source(with_edits(footage("plain"), [(30, 5), (3, 5)], tmp_path / "edited.mp4")) as source:
        (tmp_path / "clip.mp4").write_bytes(encode_clip(source, source.window(0.12, 0.32)))
    with open_source(tmp_path / "clip.mp4") as clip:
        assert shown(clip) == [33, 34, 3, 4, 5]


@pytest.mark.parametrize("decoder", ["decord", "opencv"])
def test_the_other_decoders_refuse_joined_pieces(footage, tmp_path, decoder):
    path = with_edits(footage("plain"), [(32, 16), (0, 16)], tmp_path / "edited.mp4")
    with pytest.raises(FrameError, match=rf"edited\.mp4: {decoder} mistimes an edit list.*pyav"):
        open_source(path, decoder=decoder)


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([(0, 5), (None, 5), (20, 5)], "blank"),
        ([(20, 5, -1)], "backwards"),
        ([(0, 5), (90, 5)], "does not hold"),
        ([(0, 1)] * 10_001, "over 10,000 pieces"),
    ],
)
def test_an_edit_list_with_nothing_to_show_at_some_time_is_refused(footage, tmp_path, pieces, cause):
    with pytest.raises(FrameError, match=rf"edited\.mp4.*{cause}"):
        open_source(with_edits(footage("plain"), pieces, tmp_path / "edited.mp4"))
