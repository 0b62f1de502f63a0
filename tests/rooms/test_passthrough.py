"""Our `tt` hands every other command to Talking Stick's, untouched."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.support.stick import CODEX


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a shell script at the end of PATH."""

    def install(name, script):
        program = tmp_path / f"bin-{len(os.get_exec_path())}" / name
        program.parent.mkdir()
        program.write_text(script)
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{program.parent}")
        return program

    return install


def test_arguments_stdin_and_exit_code_are_intact(folder, install):
    install("tt", '#!/bin/sh\nprintf "[%s]" "$@"; cat; echo oops >&2; exit 7\n')
    done = folder.run("msg", "", "a b", "--help", "walk", program="tt", stdin=b"\0\xff\n", expect=7)
    assert (done.stdout, done.stderr) == (b"[msg][][a b][--help][walk]\0\xff\n", b"oops\n")


def test_the_environment_is_what_we_were_given(install):
    real = install("tt", "#!/bin/sh\nenv\n")
    for extra in ({}, {"LC_CTYPE": "C"}, {"LC_CTYPE": "C.UTF-8", "GIT_DIR": "elsewhere"}):
        environment = {"PATH": os.environ["PATH"]} | extra
        through_us, direct = (subprocess.check_output([tt, "state"], env=environment) for tt in ("tt", real))
        assert sorted(through_us.splitlines()) == sorted(direct.splitlines())


def test_a_broken_pipe_still_ends_the_real_program(folder, install):
    install("tt", "#!/bin/sh\nkill -PIPE $$\n")
    assert folder.run("events", program="tt", expect=None).returncode == -signal.SIGPIPE


def test_another_install_of_ours_is_skipped_and_rooms_is_the_last_resort(folder, install):
    with open(shutil.which("tt")) as launcher:
        install("tt", launcher.read())
    assert "not on PATH" in folder.run("state", program="tt", expect=1).err
    install("rooms", "#!/bin/sh\necho rooms\n")
    assert folder.run("state", program="tt").out == "rooms\n"
    install("tt", "#!/bin/sh\necho real\n")
    assert folder.run("state", program="tt").out == "real\n"


def test_the_stand_in_enforces_what_delivery_must_respect(folder, stick):
    def tt(*arguments, **options):
        return folder.run(*arguments, program="tt", **options)

    stick.open_room(folder.path, CODEX)
    assert "unknown_member" in tt("msg", "send", CODEX, "hello", expect=1).err
    tt("join")
    assert "message_too_large" in tt("msg", "send", CODEX, "--stdin", stdin=b"x" * 4097, expect=1).err
    stick.remove(CODEX)
    assert "room_deleted" in tt("leave", "--json").out
