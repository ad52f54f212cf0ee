"""Fail each write of a command in turn, by a full disk or by a kill.

Writes are observed through audit events, so the injector does not depend on which functions the
product calls. Both iterators restore `directory` to its initial state before each fault:

    for result in iterate_disk_full_faults(arguments, directory):
        assert "Cannot write" in result.error
        follow_advice(arguments)
        assert list_partial_files(directory) == []
"""

import contextlib
import errno
import io
import os
import re
import resource
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from inpaint_zoo.cli import main
from inpaint_zoo.files import LOCK, STAGING_PREFIX

ALLOCATING_EVENTS = ("open", "sqlite3.connect", "os.mkdir", "os.rename")
MODIFYING_EVENTS = (*ALLOCATING_EVENTS, "os.remove", "os.rmdir", "os.truncate")

_listeners = []


class CommandResult(NamedTuple):
    exit_status: int
    output: str

    @property
    def error(self):
        return "\n".join(re.findall(r"error: .*", self.output))


def run_command(arguments):
    """Run the CLI in this process, with its output in memory and without wandb's subprocess."""
    output = io.StringIO()
    with (
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
        mock.patch.dict(os.environ, WANDB_MODE="disabled"),
    ):
        exit_status = main([str(argument) for argument in arguments])
    return CommandResult(exit_status, output.getvalue())


def follow_advice(arguments):
    """Run the command again. If it is refused, add the first flag that the message recommends.

    Return the flags that were added. The second attempt must succeed.
    """
    result = run_command(arguments)
    if result.exit_status == 0:
        return []
    flags = re.findall(r"--resume|--overwrite", result.error)[:1]
    assert flags, result.output
    retry = run_command([*arguments, *flags])
    assert retry.exit_status == 0, f"{result.error}\nwas followed by:\n{retry.output}"
    return flags


def iterate_disk_full_faults(arguments, directory, include_staging=False):
    """Run the command with a disk that is full from its nth write on. Yield each `CommandResult`.

    The failing `mkdir` or rename raises ENOSPC. A file size limit of 0 then fails every write to
    a file, also in native code such as SQLite. Deletions still succeed.

    Args:
        include_staging: also fail the creation of each staging directory, lock file and probe.
    """
    initial_state = read_tree(directory)
    fault_index = 0
    while True:
        _restore_tree(directory, initial_state)
        with _fill_disk(directory, fault_index, include_staging) as failed_paths:
            result = run_command(arguments)
        if not failed_paths:
            assert result.exit_status == 0, result.output
            assert fault_index > 0, f"the command wrote nothing in {directory}"
            return
        yield result
        fault_index += 1


def iterate_kill_states(arguments, directory, include_staging=False):
    """Put `directory` in each state that SIGKILL could leave it in, and yield that state's index.

    The command runs once, and the directory is copied before each operation that modifies it.
    """
    states = []

    def copy_state(event, path):
        if include_staging or not _is_staging_operation(path):
            state = read_tree(directory)
            if state not in states:
                states.append(state)

    with _observe_writes(directory, MODIFYING_EVENTS, copy_state):
        result = run_command(arguments)
    assert result.exit_status == 0, result.output
    assert len(states) > 1, f"the command wrote nothing in {directory}"
    for index, state in enumerate(states):
        _restore_tree(directory, state)
        yield index


def read_tree(directory):
    """Map each relative path to `(mode, content)`. The content of a directory is None."""
    directory = Path(directory)
    paths = [directory, *sorted(directory.rglob("*"))] if directory.exists() else []
    return {
        path.relative_to(directory).as_posix(): (
            path.stat().st_mode,
            None if path.is_dir() else path.read_bytes(),
        )
        for path in paths
        if not path.is_symlink()
    }


def list_partial_files(directory):
    pattern = re.compile(r"partial|pending|^\.tmp|-journal$")
    return [path for path in Path(directory).rglob("*") if pattern.search(path.name)]


def _restore_tree(directory, state):
    shutil.rmtree(directory, ignore_errors=True)
    for name, (mode, content) in state.items():
        path = Path(directory, name)
        if content is None:
            path.mkdir(parents=True)
        else:
            path.write_bytes(content)
        path.chmod(mode)


@contextlib.contextmanager
def _fill_disk(directory, fault_index, include_staging):
    """Yield a list that receives the path of write number `fault_index`, if there is one."""
    written_paths, failed_paths = [], []
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fail_write(event, path):
        if event == "os.mkdir" and (path.exists() or not path.parent.exists()):
            return
        is_staging = _is_staging_operation(path)
        if failed_paths or (is_staging and not include_staging):
            return
        if len(written_paths) == fault_index:
            failed_paths.append(path)
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
            if event in ("os.mkdir", "os.rename") or is_staging:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        written_paths.append(path)

    tempfile.gettempdir()  # Its first call writes a file, and caches the result.
    try:
        with _observe_writes(directory, ALLOCATING_EVENTS, fail_write):
            yield failed_paths
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def _is_staging_operation(path):
    names = (path.name, path.parent.name)
    return path.name == LOCK or any(name.startswith(STAGING_PREFIX) for name in names)


@contextlib.contextmanager
def _observe_writes(directory, events, callback):
    """Call `callback(event, path)` before each of `events` that modifies `directory`."""
    root, process_id = Path(directory).absolute(), os.getpid()

    def filter_event(event, arguments):
        if event not in events or isinstance(arguments[0], int) or os.getpid() != process_id:
            return
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        path = Path(os.fsdecode(arguments[0])).absolute()
        if path.is_relative_to(root):
            callback(event, path)

    _listeners.append(filter_event)
    try:
        yield
    finally:
        _listeners.remove(filter_event)


def _dispatch_event(event, arguments):
    for listener in _listeners:
        listener(event, arguments)


# An audit hook cannot be removed, so this one does nothing while there is no listener.
sys.addaudithook(_dispatch_event)
