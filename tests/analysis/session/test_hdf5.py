"""A session file reads back as it was written, or is refused by name."""

import dataclasses
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from sketchgaze.analysis.session.eyes import RULE
from sketchgaze.analysis.session.hdf5 import read_session, write_session
from sketchgaze.analysis.session.model import COLUMNS, Session, table
from sketchgaze.analysis.session.phases import phases_of
from sketchgaze.errors import InputError
from sketchgaze.stimuli.geometry import PAPER_SCREEN

SESSION = Session(
    "P01",
    "primed",
    "eyelink",
    pilot=False,
    complete=True,
    rate_hz=500,
    eye="left",
    screen=PAPER_SCREEN,
    details={"protocol": '{"max_loss": 0.25}', "vsync": True},
    samples=table("samples", {"time_ms": np.arange(50) * 2.0, "x_px": np.arange(50) + 0.5}),
    trials=table("trials", [{"trial": 1, "stimulus": "größe/猫", "status": "done", "onset_ms": 10}]),
)


@pytest.fixture
def path(tmp_path):
    write_session(SESSION, tmp_path / "P01.h5")
    return tmp_path / "P01.h5"


def assert_as_written(session):
    assert repr(session) == repr(SESSION).replace("=500,", "=500.0,")
    assert SESSION.details.items() <= session.details.items()
    assert all(getattr(session, name).equals(getattr(SESSION, name)) for name in COLUMNS if name != "phases")
    assert session.phases.equals(phases_of(SESSION))


def test_it_reads_back(path):
    assert_as_written(read_session(path))


def test_a_variable_may_have_any_name(tmp_path):
    trials = SESSION.trials.assign(**{"Eye L/R": "L", ".": 1, "%2F correct": 0.5})
    write_session(dataclasses.replace(SESSION, trials=trials), tmp_path / "named.h5")
    assert read_session(tmp_path / "named.h5").trials.equals(trials)


def test_a_file_of_format_1_still_opens():
    """The file is never to be written again: labs hold files like it."""
    assert_as_written(read_session(Path(__file__).with_name("format_1.h5")))


@pytest.mark.parametrize("text", ["P01", "0.25", "größe", "done"])
def test_a_changed_letter_is_noticed(path, text):
    data = bytearray(path.read_bytes())
    data[data.index(text.encode())] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"P01\.h5 is damaged"):
        read_session(path)


def test_a_damaged_index_of_chunks_never_gives_wrong_samples(path):
    data, refused = path.read_bytes(), 0
    for at in range(data.rindex(b"TREE"), data.rindex(b"TREE") + 80, 2):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        try:
            assert read_session(path, ["samples"]).samples.equals(SESSION.samples)
        except InputError:
            refused += 1
    assert refused


@pytest.fixture
def long_samples(path):
    """More than one chunk of them, which are unpacked without HDF5."""
    samples = table("samples", {"time_ms": np.arange(70_000) * 2.0, "x_px": np.sin(np.arange(70_000))})
    samples = samples.assign(count=np.arange(70_000, dtype=np.int32), seen=samples["x_px"] > 0)
    write_session(dataclasses.replace(SESSION, samples=samples), path, overwrite=True)
    return samples


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (65_536,), "compression": "gzip"}, {"chunks": (99,), "compression": 4, "shuffle": True}]
)
def test_long_samples_read_back_however_another_program_stored_them(path, long_samples, storage):
    assert read_session(path).samples.equals(long_samples)
    with h5py.File(path, "r+") as file:
        del file["samples/seen"]
        file.create_dataset("samples/seen", data=long_samples["seen"].to_numpy(np.uint8), **storage)
    assert read_session(path).samples.astype({"seen": bool}).equals(long_samples)


def test_damage_to_long_samples_or_their_index_never_gives_wrong_ones(path, long_samples):
    with h5py.File(path) as file:
        chunk = file["samples/x_px"].id.get_chunk_info(1)
    data, refused = path.read_bytes(), 0
    index = data.rindex(b"TREE")
    for at in (*range(index, index + 110, 4), *range(chunk.byte_offset, chunk.byte_offset + chunk.size, 50_000)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        try:
            assert read_session(path, ["samples"]).samples.equals(long_samples)
        except InputError:
            refused += 1
    assert refused > chunk.size // 50_000


def test_a_damaged_length_of_a_text_does_not_hang(path):
    data = path.read_bytes()
    for at in (data.index(b"eyelink") - 8, data.index(b"eyelink") - 7, data.index(b"done") - 7):
        path.write_bytes(data[:at] + bytes([data[at] ^ 8]) + data[at + 1 :])
        with pytest.raises(InputError, match=r"P01\.h5 is damaged"):
            read_session(path)


def test_damage_or_a_cut_anywhere_is_refused_or_harmless(path):
    data = path.read_bytes()
    for at in np.random.default_rng(0).integers(0, len(data), 30):
        path.write_bytes(data[:at])
        with pytest.raises(InputError, match=r"P01\.h5 is damaged"):
            read_session(path)
        path.write_bytes(data[:at] + bytes([data[at] ^ 16]) + data[at + 1 :])
        try:
            session = read_session(path)
        except InputError:
            continue
        assert_as_written(session)


@pytest.mark.parametrize(
    "edit",
    [
        lambda attributes: attributes.modify("participant", "P09"),
        lambda attributes: attributes.update(participant=np.bytes_("P09")),
        lambda attributes: attributes.update(participant=["P09"], rate_hz=[[500]], doses=[1, 2]),
    ],
    ids=["modify", "fixed length", "arrays"],
)
def test_an_attribute_is_read_as_meant_however_it_was_set(path, edit):
    with h5py.File(path, "r+") as file:
        edit(file.attrs)
    session = read_session(path)
    assert (session.participant, session.rate_hz) == ("P09", 500)
    write_session(session, path, overwrite=True)
    assert read_session(path).details == session.details


def test_h5py_alone_reads_the_file_and_finds_damaged_numbers(path):
    with h5py.File(path) as file:
        assert (file.attrs["participant"], file["trials/stimulus"].asstr()[0]) == ("P01", "größe/猫")
        chunk = file["samples/x_px"].id.get_chunk_info(0)
    data = bytearray(path.read_bytes())
    data[chunk.byte_offset + chunk.size - 1] ^= 1
    path.write_bytes(data)
    with h5py.File(path) as file, pytest.raises(OSError, match="read data"):
        file["samples/x_px"][:]


@pytest.mark.parametrize(
    ("changes", "version"),
    [
        ({}, 1),
        ({"tracker": "tobii"}, 2),
        ({"tracker": "tobii", "details": {}}, 1),  # An import.
        ({"eye": "mixed"}, 2),
        ({"eye": "both", "details": RULE}, 2),
    ],
)
def test_only_what_the_first_release_would_describe_wrongly_has_format_2(tmp_path, changes, version):
    write_session(dataclasses.replace(SESSION, **changes), tmp_path / "s.h5")
    with h5py.File(tmp_path / "s.h5") as file:
        assert file.attrs["format_version"] == version


def test_a_lab_may_set_attributes_and_must_own_up_to_edited_tables(path, tmp_path):
    shutil.copy(path, tmp_path / "newer.h5")
    with h5py.File(tmp_path / "newer.h5", "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(InputError, match="has format 3"):
        read_session(tmp_path / "newer.h5")

    with h5py.File(path, "r+") as file:
        file.attrs["participant"] = "K7"
        file["samples/x_px"][0] = 9
    assert read_session(path, ["trials"]).participant == "K7"
    with pytest.raises(InputError, match="delete that attribute"):
        read_session(path)
    with h5py.File(path, "r+") as file:
        del file["samples"].attrs["crc32"]
    assert read_session(path).samples["x_px"][0] == 9
