"""The write primitives: atomic replacement, modes, locks and the record of written files."""

import errno
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inpaint_zoo.errors import UserError
from inpaint_zoo.files import (
    MARKER,
    WriteError,
    check_output_folder,
    lock_output_directory,
    write_atomically,
    write_bytes,
    write_text,
)
from inpaint_zoo.output_record import OutputRecord
from tests.fault_injection import list_partial_files

KILLED_WRITER = """
import os, pathlib, signal
from inpaint_zoo.files import lock_output_directory, write_atomically
with lock_output_directory(pathlib.Path("out")):
    with write_atomically(pathlib.Path("out/a")) as a, write_atomically(pathlib.Path("out/b")):
        a.write_text("incomplete")
        a.with_name(".tmpAb12Cd").touch()
        os.kill(os.getpid(), signal.SIGKILL)
"""


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def write_output(record, contents, overwrite=False):
    with lock_output_directory(record.directory), record.replace_files(overwrite) as staging:
        for name, content in contents.items():
            write_bytes(staging / name, content)


@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_new_file_follows_the_umask_and_replaced_file_keeps_its_mode(umask):
    original_umask = os.umask(umask)
    try:
        with write_atomically(Path("file")) as partial:
            partial.touch(0o600)
    finally:
        os.umask(original_umask)
    assert get_mode("file") == 0o666 & ~umask
    for mode in (0o600, 0o444):
        os.chmod("file", mode)
        write_text(Path("file"), oct(mode))
        assert (get_mode("file"), Path("file").read_text()) == (mode, oct(mode))


@pytest.mark.parametrize("name", ["a" * 251 + ".png", "é" * 125, os.fsdecode(b"caf\xe9")])
def test_any_valid_file_name_is_writable(name):
    write_text(Path(name), "content")
    assert os.listdir() == [name]


def test_write_error_names_the_destination_and_keeps_the_old_file():
    write_text(Path("file"), "old")
    with pytest.raises(WriteError) as raised, write_atomically(Path("file")) as partial:
        partial.write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert str(raised.value).startswith("Cannot write file: No space left on device. Free disk")
    assert os.listdir() == ["file"] and Path("file").read_text() == "old"
    with pytest.raises(WriteError, match="Cannot write missing/file: No such"):
        write_text(Path("missing/file"), "")


def test_read_error_in_the_block_is_not_reported_as_a_write_error():
    with pytest.raises(FileNotFoundError, match="input"), write_atomically(Path("file")):
        Path("input").read_bytes()


def test_concurrent_writers_of_one_file_do_not_mix():
    contents = [bytes([index]) * 10_000 for index in range(200)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda content: write_bytes(Path("file"), content), contents))
    assert Path("file").read_bytes() in contents
    assert os.listdir() == ["file"]


def test_partial_files_of_a_killed_process_are_removed():
    subprocess.run([sys.executable, "-c", KILLED_WRITER])
    assert len(list_partial_files("out")) == 3
    check_output_folder(Path("out"), overwrite=False)
    write_text(Path("out/a"), "complete")
    assert len(list_partial_files("out")) == 1
    Path("out/.tmp-notes").touch()
    with write_atomically(Path("out/live")) as partial:
        partial.write_text("live")
        with lock_output_directory(Path("out")):
            pass
    assert Path("out/live").read_text() == "live"
    assert list_partial_files("out") == [Path("out/.tmp-notes")]


def test_locked_directory_is_refused():
    with lock_output_directory(Path("out")):
        with pytest.raises(UserError, match="Another process"):
            check_output_folder(Path("out"), overwrite=True)
        with pytest.raises(UserError, match="Another process"), lock_output_directory(Path("out")):
            pass
    check_output_folder(Path("out"), overwrite=False)


def test_only_recorded_files_are_deleted_or_replaced():
    record = OutputRecord(Path("out"), "first")
    write_output(record, {"kept": b"1", "old/obsolete": b"1", "edited": b"1"})
    write_output(OutputRecord(Path("out"), "second"), {"other": b"1"})
    Path("out/edited").write_text("mine")
    Path("out/foreign").write_text("mine")
    for name in ("foreign", "other"):
        with pytest.raises(UserError, match=f"did not write out/{name}"):
            write_output(record, {name: b"2"}, overwrite=True)
    with pytest.raises(UserError, match="out/edited changed"):
        write_output(record, {"edited": b"2"})
    write_output(record, {"kept": b"2"})
    contents = {path.name: path.read_text() for path in Path("out").glob("[!.]*")}
    assert contents == {"kept": "2", "other": "1", "edited": "mine", "foreign": "mine"}


def test_legacy_names_count_only_in_a_directory_without_a_record():
    record = OutputRecord(Path("out"), "owner", lambda: ["file"])
    with lock_output_directory(Path("out")):
        Path("out/file").touch()
    assert record.list_foreign_files(["file"]) == ["file"]
    Path("out", MARKER).write_bytes(b"")
    OutputRecord(Path("out"), "other").register(["log"])
    assert record.list_foreign_files(["file"]) == []


def test_record_cannot_delete_outside_its_directory():
    record = OutputRecord(Path("out"), "owner")
    write_output(record, {"link/file": b"1"})
    Path("out/link").rename("elsewhere")
    Path("out/link").symlink_to("../elsewhere")
    write_output(record, {"new": b"2"}, overwrite=True)
    assert Path("elsewhere/file").exists()
    marker = Path("out", MARKER)
    marker.write_text(marker.read_text().replace("new", "../elsewhere/file"))
    with pytest.raises(UserError, match="is damaged"):
        write_output(record, {}, overwrite=True)


def test_hidden_files_of_the_user_and_the_system_survive_a_repeated_command(run, photos):
    Path("set").mkdir()
    Path("set/.DS_Store").touch()
    command = ("freeze", photos, "--masks=wide", "--size=32", "--out=set")
    run(*command)
    names = (".partial-download", ".notes.1.partial", "images/Thumbs.db")
    for name in names:
        Path("set", name).write_text("mine")
    run(*command, "--overwrite")
    assert [Path("set", name).read_text() for name in names] == ["mine"] * 3
