"""A model brings input to the form of its training, refuses it, or says why it is not to be trusted."""

import json
from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import (
    Capture,
    Dataset,
    DorfError,
    FlawedRecordingWarning,
    NotApplicableError,
    Recognizer,
    simulate,
)
from dorf.recognizer import InputForm
from support.evaluation import Nearest

TWO_BY_TWO = [(0, 0), (0, 1), (1, 0), (1, 1)]
LEGACY = [*range(-26, 0), *range(1, 27)]
HT = [*range(-28, 0), *range(1, 29)]


def capture(links=TWO_BY_TWO, tones=LEGACY, rate_hz=100, seconds=3, carrier_hz=2.437e9, **info):
    shape = len(links), len(tones), round(seconds * (rate_hz or 100)), 2
    csi = np.random.default_rng(0).standard_normal(shape, np.float32).view(np.complex64)[..., 0]
    values = csi if info.pop("has_phase", True) else np.abs(csi)
    made = Capture.from_array(values, rate_hz=rate_hz, links=links, subcarriers=tones, carrier_hz=carrier_hz)
    return replace(made, info=replace(made.info, **{"format": "nexmon"} | info))


def form_of(*recordings):
    """After a trip through JSON, as in a model file."""
    form = InputForm.of(Dataset.from_captures(recordings))
    stored = InputForm.from_dict(json.loads(json.dumps(form.to_dict())))
    assert stored == form
    return stored


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rate_hz": 50}, "too slow: 50 frames a second.*trained at 100.*faster"),
        ({"rate_hz": None}, "no clock.*--rate"),
        ({"links": [(0, 0)]}, "1 antenna, and the model needs 2 x 2"),
        ({"links": [(0, 0), (1, 0), (2, 0), (3, 0)]}, "4 antennas, and the model needs 2 x 2"),
        ({"has_phase": False}, "only amplitudes"),
        ({"format": "esp32"}, "another kind of radio .esp32"),
        ({"carrier_hz": 5.18e9}, "another kind of radio.*5.18 GHz.*2.44 GHz"),
        ({"tones": range(-58, 59)}, "another kind of radio.*117 tones"),
        ({"spacing_hz": 78125.0}, "another kind of radio"),
    ],
)
def test_a_lesser_input_is_refused_with_what_differs(given, message):
    with pytest.raises(NotApplicableError, match=message):
        form_of(capture()).conform((capture(**given),))


def test_receivers_and_clocks_must_agree():
    one, two, clockless = (capture(),), (capture(), capture()), (capture(rate_hz=None),)
    for trained, given, message in (
        (two, one, "1 receiver"),
        (one, two, "2 rec"),
        (clockless, one, "a clock"),
    ):
        with pytest.raises(NotApplicableError, match=f"recording has {message}"):
            form_of(trained).conform(given)
    with pytest.raises(DorfError, match="1 of 2 trials have no clock"):
        Recognizer(Nearest()).fit([one, clockless], ["a", "b"])
    assert "cut short: 80 frames" in form_of(clockless).flaw((clockless[0].take(slice(80)),))


def test_a_richer_input_is_brought_to_the_form():
    rich = capture([(rx, tx) for rx in (1, 2, 3) for tx in range(3)], HT, rate_hz=400, carrier_hz=2.412e9)
    form = form_of(capture([(0, 0), (0, 1)], has_phase=False, format="npz"))
    (made,) = form.conform((rich,))
    np.testing.assert_array_equal(made.csi, np.abs(rich.csi[:2, 2:-2, ::4]))
    assert made.info.subcarriers.tolist() == LEGACY and not made.info.has_phase
    assert dorf.fast.frame_rate(made) == pytest.approx(100) and form.flaw((rich,)) is None


def test_every_training_trial_is_taken_as_it_is_and_a_rare_kind_is_not_trusted():
    usual = [capture(), capture(tones=HT), capture(rate_hz=80), capture([(0, 0), (1, 0)])] * 10
    rare = [capture([(0, 0)]), capture(rate_hz=30)]
    form = form_of(*usual, *rare)
    for trial in (*usual[:4], *rare):
        np.testing.assert_array_equal(form.conform((trial,))[0].csi, trial.csi)
    assert not any(form.flaw((trial,)) for trial in usual[:4])
    assert "only 1 of" in form.flaw((rare[0],)) and "slower than nearly all" in form.flaw((rare[1],))


def test_a_recording_that_is_cut_short_or_lost_its_middle_is_not_familiar_to_any_method():
    whole = capture()
    model = Recognizer(Nearest()).fit([whole, whole], ["a", "b"])
    start, holed = whole.take(whole.times < 0.8), whole.take(abs(whole.times - 1.5) > 0.5)
    assert model.recognize(whole).familiar is None and model.recognize(start, cut=True).familiar is None
    for flawed, cut, reason in ((start, False, "cut short: 0.8 s"), (holed, True, "1.0 s in its middle")):
        found = model.recognize(flawed, cut=cut)
        assert found.familiar is False and reason in found.reason
    assert model.calibrate([start], ["tap"]).recognize(start).reason is None


def test_a_long_recording_gives_its_one_gesture_or_says_that_it_holds_several():
    form, made = (
        form_of(simulate.gesture("circle", frames=400).capture),
        simulate.gesture("shake", frames=2000),
    )
    (excerpt,), flaw = form.admit((made.capture,))
    start_s = made.capture.times[np.argmax(made.capture.csi[0, 0] == excerpt.csi[0, 0, 0])]
    assert flaw is None and np.ptp(excerpt.times) == pytest.approx(4, abs=0.1)
    assert start_s < made.spans[0].start < made.spans[0].end < start_s + 4
    assert "several gestures" in form.flaw((simulate.stream(["circle", "shake"]).capture,))
    assert "no one motion" in form.flaw((simulate.still(9).capture,))


def test_the_models_transmitter_is_read_among_several(tmp_path):
    own, other = "02:00:00:00:00:01", "02:00:00:00:00:02"

    def pcap(label, sender, frames):
        made = simulate.gesture(label, links=1, frames=frames).capture
        return simulate.encode.nexmon_pcap(made, transmitter=sender)

    (tmp_path / "own").write_bytes(pcap("circle", own, 300))
    (tmp_path / "other").write_bytes(pcap("shake", other, 320))
    (both := tmp_path / "both").write_bytes(pcap("circle", own, 300) + pcap("shake", other, 320)[24:])
    model = Recognizer(Nearest()).fit(
        [tmp_path / "own", dorf.read(tmp_path / "own").take(slice(250))], [1, 2]
    )
    assert model.input_.transmitters == (own,) and dorf.read(both).info.transmitter == other
    assert model.recognize(both) == model.recognize(tmp_path / "own") != model.recognize(tmp_path / "other")
    np.testing.assert_array_equal(model.predict_proba(both), model.predict_proba(tmp_path / "own"))
    with pytest.raises(NotApplicableError, match=f"transmitter='{own}'"):
        model.recognize(dorf.read(both))


@pytest.fixture(scope="module")
def gestures(shared):
    """A model of four people, and a third of the fifth one's captures with their labels."""
    data = dorf.load_dataset(shared / "data/gestures", "{subject}_{label}_{trial}.dat")
    new = data[data.subjects == "zh"][::3]
    model = Recognizer("dorf:augment=False").fit(data[data.subjects != "zh"][::2])
    return model, [trial.load()[0] for trial in new], new.labels


def confident_errors(model, captures, labels):
    count = 0
    for recording, label in zip(captures, labels, strict=True):
        try:
            found = model.recognize(recording)
        except NotApplicableError:
            continue
        count += found.label != label and found.familiar and found.confidence >= 0.8
    return count / len(labels)


@pytest.mark.parametrize(
    "add_flaw",
    [
        lambda c: replace(c, csi=c.csi[:1], info=replace(c.info, links=c.info.links[:1])),
        lambda c: c.take(slice(None, None, 5)),
        lambda c: c.take(abs(c.times - 1.5) > 0.5),
        lambda c: c.take(c.times < 0.8),
    ],
    ids=["one link", "20 Hz", "1 s lost", "the first 0.8 s"],
)
def test_flawed_real_trials_get_no_confident_wrong_label(gestures, add_flaw):
    model, captures, labels = gestures
    assert confident_errors(model, map(add_flaw, captures), labels) <= 0.03


def test_several_real_gestures_in_one_file_are_not_familiar(gestures):
    model, captures, _ = gestures
    for parts in (captures[::5], captures[3::25]):
        csi = np.concatenate([part.csi for part in parts], axis=-1)
        joined = replace(parts[0], csi=csi, times=np.arange(csi.shape[-1]) / 100, rssi_dbm=None)
        assert "several gestures" in model.recognize(joined).reason


def test_another_data_set_gets_no_confident_label(gestures, shared):
    files = sorted((shared / "data/wiar").glob("*/*.dat"))[::20]
    assert confident_errors(gestures[0], files, [None] * len(files)) <= 0.03


def test_bursty_timestamps_cost_a_real_model_little(gestures):
    model, captures, labels = gestures
    bursty = [replace(c, times=np.ceil(c.times / 0.08) * 0.08 + c.times * 1e-4) for c in captures]
    assert model.score(bursty, labels) >= model.score(captures, labels) - 0.08


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gestures", {"pattern": "{subject}_{label}_{trial}.dat"}),
        ("wiar", {"pattern": "{subject}/csi_{label}_{trial}.dat"}),
        ("esp32", {}),
        ("pi", {}),
        ("amplitudes", {"rate_hz": 100}),
    ],
)
def test_a_new_persons_ordinary_trials_pass_unchanged(shared, name, options):
    data = dorf.load_dataset(shared / "data" / name, **options)[::2]
    for person in np.unique(data.subjects)[[0, -1]]:
        form, trials = InputForm.of(data[data.subjects != person]), data[data.subjects == person]
        recordings = [trial.load() for trial in trials]
        assert all(form.conform(each)[0].csi.shape[::2] == each[0].csi.shape[::2] for each in recordings)
        assert np.mean([form.flaw(each) is not None for each in recordings]) <= 0.05


def test_predict_names_flawed_recordings_also_from_the_cache(recwarn):
    data = simulate.dataset(2, 2, 2, frames=300, links=1)
    model, (whole,) = Recognizer("dorf:kernels=20").fit(data), data[0].load()
    recwarn.clear()
    model.predict([whole])
    assert not recwarn
    with_gap = whole.take((whole.times < 1) | (whole.times > 2))
    for call in (model.predict, model.predict_proba):
        with pytest.warns(
            FlawedRecordingWarning, match="2 of 3.*trial 1 .*cut short.*trial 2 .*lost"
        ) as said:
            assert len(call([whole, whole.take(slice(100)), with_gap])) == 3
        assert said[0].filename == __file__
