"""Quoting and transport, through real shells."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuyard import shell
from gpuyard.findings import GpuyardError
from gpuyard.remote.local import LocalTransport, child_process
from tests.support.fuzzing import awkward_text, seeded

TEXT = st.text(st.sampled_from(list(" \t\n\r'\"`$\\(){}~*!#%;&é,=aE")))


def printed(word, before="", **env):
    done = subprocess.run(["sh", "-c", f"{before}\nprintf %s {word}"], capture_output=True, env=os.environ | env)
    return done.stdout.decode() if done.returncode == 0 else None


@settings(derandomize=True, database=None, deadline=None)
@given(TEXT)
def test_any_text_survives_quoting_and_the_transport(text):
    assert "\r" not in shell.quote(text)
    assert LocalTransport("local").run(f"printf %s {shell.quote(text)}").text == text


@pytest.mark.parametrize("program", ["sh", "bash"])
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_generated_words_values_paths_and_scripts_reach_the_shell_as_they_are_meant(program, locale):
    variables = {"A": "it's $A *", "HOME": "/h o", "LC_ALL": locale}
    meant = {}
    for rng in seeded("quoting") * 15:
        one, two, line = awkward_text(rng), awkward_text(rng, without="$"), awkward_text(rng, without="$\n\r")
        meant[f"set -- {shell.quote(one)}"] = one
        meant[f"set -- {shell.value(shell.as_value(one))}"] = one
        meant[f"set -- {shell.value(two + '${A}' + shell.as_value(one))}"] = two + variables["A"] + one
        meant[f"set -- {shell.path(f'~/{line}$A/{line}${{A}}$')}"] = f"/h o/{line}it's $A */{line}it's $A *$"
        if program == "bash":
            meant[f'{shell.read_into(one, "text")}\nset -- "$text"'] = one.rstrip("\n") + "\n"
    script = "".join(f"{lines}\nprintf '%s\\0' \"$#:$1\"\n" for lines in meant)
    done = subprocess.run([program, "-e"], input=script.encode(), capture_output=True, env=os.environ | variables)
    seen = dict(zip(meant, done.stdout.decode().split("\0"), strict=False))
    assert seen == {lines: f"1:{text}" for lines, text in meant.items()}, done.stderr


def test_only_braces_expand_in_values():
    assert printed(shell.value("${A}/$A ~ $${A} ${1} $(x)"), A="a b") == "a b/$A ~ ${A} ${1} $(x)"
    assert printed('"$A"', "\n".join(shell.exports({"A": "${Z}:${A}", "Z": "z"})), A="old") == "z:old"


def test_paths_expand_and_an_unset_variable_stops_the_script():
    assert printed(shell.path('~/$A/${A}x/"`~`$(b)'), HOME="/h o", A="a") == '/h o/a/ax/"`~`$(b)'
    assert printed(shell.path("$UNSET_FOR_THIS_TEST/x")) is None


class NoisyLogin(LocalTransport):
    def start(self, command):
        return child_process(["sh", "-c", f"echo Welcome; printf 'quota: 99%%' >&2; {command}"])


def test_login_noise_is_dropped_and_input_follows_the_script():
    data = bytes(range(256)) * 4000
    result = NoisyLogin("host").run("cat; echo oops >&2; exit 3", feed=[data[:10], data[10:]])
    assert (result.status, result.output == data, result.errors) == (3, True, "oops\n")


def test_a_cut_connection_is_never_taken_for_an_answer():
    with pytest.raises(GpuyardError, match="ended in the middle"):
        LocalTransport("host").run("echo partial; kill -9 $$")


def test_a_kept_shell_gives_each_script_its_own_answer_whatever_the_others_do():
    host = LocalTransport("host")
    scripts = ["exit 3", "echo oops >&2; cd /; X=1; cat", "if", "seq 100000", "twice ${X:-'a  b'}", "echo $$"] * 4
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda script: host.run_short(script, 'twice() { echo "$1$1"; }'), scripts))
    assert results[:6] * 4 == results
    assert [result.status for result in results[:6]] == [3, 0, 2, 0, 0, 0]
    assert (results[1].errors, len(results[3].text.split()), results[4].text) == ("oops", 100000, "a  ba  b\n")


def test_a_kept_shell_that_is_cut_fails_what_waits_and_is_started_again():
    host = LocalTransport("host")
    with pytest.raises(GpuyardError, match="ended in the middle"):
        host.run_short("echo partial; kill -9 $$", "hello() { echo hello; }")
    assert host.run_short("hello", "hello() { echo hello; }").text == "hello\n"
