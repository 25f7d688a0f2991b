"""The rules of writing, without any command."""

import errno
import os

import pytest

from simgap_ros import outputs
from simgap_ros.errors import InputError, StateError
from simgap_ros.outputs import FileKind, FolderKind

NOTE = FileKind("note", rb"\Anote")
TREE = FileKind("tree", rb"\Anote", inside="index")
NOTES = FolderKind({"first": NOTE}, optional={"more_*": NOTE})


def contents(folder):
    files = folder.rglob("*")
    return {str(each.relative_to(folder)): each.is_file() and each.read_text() for each in files}


def test_another_file_is_replaced_only_by_force(tmp_path):
    path = tmp_path / "a"
    path.write_text("a thesis")
    with pytest.raises(InputError, match=r"not an earlier note.*--force"):
        outputs.write(path, "note 1", NOTE)
    assert contents(tmp_path) == {"a": "a thesis"}
    with outputs.transaction(force=True):
        outputs.write(path, "note 1", NOTE)
    outputs.write(path, "note 2", NOTE)
    assert contents(tmp_path) == {"a": "note 2"}


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("read_first", [True, False])
def test_an_input_is_never_replaced_under_any_name(tmp_path, link, read_first):
    source, other = tmp_path / "a", tmp_path / "b"
    source.write_text("note 1")
    link(source, other)
    opened = outputs.transaction([source] * read_first, force=True)
    with pytest.raises(InputError, match="one of the inputs"), opened:
        outputs.write(other, "note 2", NOTE)
        outputs.note_input(source)
    assert contents(tmp_path) == {"a": "note 1", "b": "note 1"}


def test_an_input_folder_takes_new_outputs_and_keeps_its_own_files(tmp_path):
    (tmp_path / "own").write_text("data")
    for text in ("note 1", "note 2"):
        with outputs.transaction([tmp_path]):
            outputs.write(tmp_path / "new", text, NOTE)
    with pytest.raises(InputError, match="input folder"), outputs.transaction([tmp_path], True):
        outputs.write(tmp_path / "own", "note", NOTE)
    assert contents(tmp_path) == {"own": "data", "new": "note 2"}


@pytest.mark.parametrize("failure", [InputError("Bad.", "Mend it."), KeyboardInterrupt()])
def test_a_failure_leaves_no_trace(tmp_path, failure):
    (tmp_path / "first").write_text("note 1")
    (tmp_path / "more_1").write_text("note 1")
    with pytest.raises(type(failure)), outputs.transaction():
        outputs.claim(tmp_path, NOTES)
        outputs.write(tmp_path / "first", "note 2", NOTE)
        outputs.draft(tmp_path / "new" / "deep" / "b", NOTE).write_text("note 2")
        raise failure
    assert contents(tmp_path) == {"first": "note 1", "more_1": "note 1"}


def test_a_disk_that_fills_up_leaves_all_files_as_they_were(tmp_path, monkeypatch):
    room = iter([True, False])

    def sync(_):
        if not next(room):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    outputs.write(tmp_path / "a", "note 1", NOTE)
    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(StateError, match="No space left"), outputs.transaction():
        outputs.write(tmp_path / "a", "note 2", NOTE)
        outputs.write(tmp_path / "b", "note 2", NOTE)
    assert contents(tmp_path) == {"a": "note 1"}


def test_a_reused_folder_holds_one_run_and_the_users_files(tmp_path):
    for name, text in {"first": "note 1", "more_1": "note 1", "more_2": "mine"}.items():
        (tmp_path / name).write_text(text)
    with outputs.transaction():
        outputs.claim(tmp_path, NOTES)
        outputs.write(tmp_path / "first", "note 2", NOTE)
    assert contents(tmp_path) == {"first": "note 2", "more_2": "mine"}


def test_a_tree_is_replaced_whole_unless_it_holds_an_input(tmp_path):
    def build(name, inputs=()):
        with outputs.transaction(inputs):
            tree = outputs.draft(tmp_path / "tree", TREE)
            tree.mkdir()
            for each in ("index", name):
                (tree / each).write_text("note")

    build("a")
    build("b")
    with pytest.raises(InputError, match="holds the input"):
        build("c", [tmp_path / "tree" / "b"])
    assert set(contents(tmp_path)) == {"tree", "tree/index", "tree/b"}


def test_two_outputs_cannot_share_a_path(tmp_path):
    with pytest.raises(InputError, match="Two outputs"), outputs.transaction():
        outputs.write(tmp_path / "a", "note 1", NOTE)
        outputs.write(tmp_path / "a", "note 2", NOTE)
    assert not contents(tmp_path)


def test_a_link_and_a_device_stay_what_they_are(tmp_path):
    (tmp_path / "link").symlink_to("a")
    for text in ("note 1", "note 2"):
        with outputs.transaction():
            outputs.write(tmp_path / "link", text, NOTE)
            outputs.write(os.devnull, text, NOTE)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "a").read_text() == "note 2"


@pytest.mark.parametrize("name", ["calibration.json", "history/00000001/samples.csv"])
def test_force_does_not_reach_a_monitors_state(tmp_path, name):
    (tmp_path / "monitor.lock").touch()
    with pytest.raises(StateError, match="state folder"), outputs.transaction(force=True):
        outputs.write(tmp_path / name, "note", NOTE)
