"""What every sandbox must do."""

import os
import threading

import pytest

from everdict.core import limits
from everdict.core.ids import new_id
from runners.failures import Interrupted
from runners.sandboxes.base import File
from tests.support.services import until
from tests.support.testbed import BUSYBOX, PYTHON, sandbox_on


@pytest.fixture(
    params=[
        ("local", None),
        pytest.param(("docker", BUSYBOX), marks=pytest.mark.containers),
        pytest.param(("docker", PYTHON), marks=pytest.mark.containers),
        pytest.param(("k8s", BUSYBOX), marks=pytest.mark.containers),
    ],
    ids=str,
)
def sandbox(request):
    kind, image = request.param
    sandbox = sandbox_on(kind, new_id(32), image=image)
    sandbox.start()
    yield sandbox
    sandbox.stop()


def sh(sandbox, script, timeout=30, env=None, cwd=None):
    return sandbox.run(["sh", "-c", script], env or {}, timeout, cwd)


def is_beating(sandbox):
    return sh(sandbox, "rm -f beat; sleep 0.3; test -e beat").code == 0


HEARTBEAT = "sh -c 'trap \"\" TERM; while :; do touch beat; sleep 0.02; done'"


def test_it_starts_empty_with_no_input_and_none_of_the_workers_settings(sandbox):
    ended = sh(sandbox, 'ls -A; cat; echo "$X${EVERDICT_HOME:-}"; echo err >&2; exit 3', env={"X": "a b"})
    assert ended.code == 3
    assert ended.stdout == "a b\n"
    assert ended.stderr == "err\n"


def test_files_go_in_and_come_out(sandbox):
    outside = f"{sandbox.scratch}/note"
    sandbox.put(
        [File("a/b/run", b"#!/bin/sh\ncat $1", executable=True), File(outside, b"note"), File("raw", b"\0\xff")]
    )
    assert sandbox.run(["./run", outside], {}, 30, "a/b").stdout == "note"
    assert [sandbox.get(path, 1) for path in ("raw", "a", "absent")] == [b"\0", None, None]


def test_put_follows_no_link(sandbox):
    sh(sandbox, "mkdir real dir; echo kept > real/f; ln -s real linked; ln -s real/f alias")
    sandbox.put([File("linked/f", b"new"), File("alias", b"new"), File("dir", b"new")])
    assert sh(sandbox, "cat real/f linked/f alias dir").stdout == "kept\nnewnewnew"


def test_a_command_that_cannot_start_exits_as_in_a_shell(sandbox):
    sandbox.put([File("plain", b"echo hi")])
    assert [sandbox.run([name], {}, 30).code for name in ("no-such-program", "./plain")] == [127, 126]


def test_any_bytes_become_storable_text(sandbox):
    assert sh(sandbox, r"printf 'a\000b\377'").stdout == "a\ufffdb\ufffd"


def test_a_flood_keeps_its_end_and_says_so(sandbox):
    ended = sh(sandbox, "head -c 50000000 /dev/zero | tr '\\0' x; echo END", timeout=120)
    assert len(ended.stdout) == limits.STDOUT_BYTES
    assert ended.stdout[-4:] == "END\n"
    assert ended.stdout_cut is True


def test_a_timeout_keeps_the_output_and_stops_the_whole_tree(sandbox):
    ended = sh(sandbox, f"trap '' TERM; echo partial; setsid {HEARTBEAT} & sleep 60", timeout=1)
    assert ended.code == 124
    assert ended.timed_out is True
    assert ended.stdout == "partial\n"
    assert not is_beating(sandbox)


def test_a_background_child_does_not_hold_up_the_exit_and_can_be_stopped(sandbox):
    assert sh(sandbox, f"(setsid {HEARTBEAT} &); echo done").stdout == "done\n"
    until(lambda: is_beating(sandbox))
    sandbox.kill_processes()
    assert not is_beating(sandbox)


def test_a_daemon_that_cleared_its_environment_is_stopped(sandbox):
    sh(sandbox, f"(setsid env -i {HEARTBEAT} &)")
    until(lambda: is_beating(sandbox))
    sandbox.kill_processes()
    assert not is_beating(sandbox)


def test_an_interrupt_is_never_a_result(sandbox):
    sandbox.spawn(["sleep", "60"], {})
    threading.Thread(target=sandbox.interrupt).start()
    with pytest.raises(Interrupted):
        sandbox.wait(60)


def test_large_files_many_files_and_odd_names_arrive_whole(sandbox):
    large, every_byte = os.urandom(9 * limits.MIB), bytes(range(256))
    odd = '-it\'s "é" $(x)\n%s\\'
    sandbox.put(
        [File("large", large), File(odd, every_byte), *(File(f"many/{n}", b"-%d" % n * 99) for n in range(300))]
    )
    assert sandbox.get("large", len(large) + 1) == large
    assert sandbox.get(odd, 999) == every_byte
    assert sandbox.get("many/299", 4) == b"-299"


def test_arguments_and_variables_stay_literal(sandbox):
    text = "a'b\"c $HOME `x` \\n \\\n\n\t“Ё‚ā…” * --  "
    ended = sandbox.run(["sh", "-c", 'printf %s "$0|$1|$X"', text, ""], {"X": text}, 30)
    assert ended.stdout == f"{text}||{text}"


def test_a_command_hears_the_signals_that_it_would_at_a_terminal(sandbox):
    assert sh(sandbox, "kill -TERM $$; echo deaf").code == 143
    # Busybox cannot undo the ignoring of SIGINT in a background command.
    if sh(sandbox, "readlink /bin/sh | grep -q busybox").code:
        assert sh(sandbox, "trap 'echo heard' INT; kill -INT $$").stdout == "heard\n"


def test_the_agents_output_can_be_followed(sandbox):
    sandbox.spawn_agent(["sh", "-c", "echo out; echo err >&2; sleep 60"], {}, 60)

    def watch():
        try:
            until(lambda: all(sandbox.output()))
        finally:
            sandbox.interrupt()

    threading.Thread(target=watch).start()
    with pytest.raises(Interrupted):
        sandbox.wait(60)
    assert sandbox.output() == ("out\n", "err\n")
