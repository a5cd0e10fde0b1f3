"""Every verb and flag in the released programs' --help is still taken."""
import re

import pytest

from harness import BUILD, cards
from helps import all_helps, listed
from release import RELEASED
from sites import host_with

# No program knows these flags, so a line that ends with them is parsed and never performed, even
# if the first is taken for a value.
UNKNOWN = ("--zzzz", "--xxxx")


@pytest.fixture
def today(lab):
    return host_with(lab, BUILD, cards(1))


@pytest.fixture
def released(released_lab):
    return host_with(released_lab, RELEASED, cards(1))


def call(host, words, *more):
    """What it printed, with its exit status."""
    torque = host.build / "lib/gpulot/pbs" / words[0]
    program = torque if torque.exists() else words[0]
    done = host.call(*words[1:], *more, program=program, status=None)
    return done.returncode, done.stdout + done.stderr


def parses(host, words, *more):
    """Whether the first complaint is of an unknown flag, so that all before it was taken."""
    status, text = call(host, words, *more, *UNKNOWN)
    return status != 0 and UNKNOWN[0] in text


def mentions(text, word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text)


def spellings(text):
    """Each flag of a released help, and the ways to write it."""
    for flag, value in re.findall(r"^  (--[a-z-]+)(?: (\S+))?", text.split("\nExamples:")[0], re.M):
        sample = value.split("|")[0] if "|" in value else "1"
        yield flag, [[flag, sample], [f"{flag}={sample}"]] if value else [[flag]]


def test_verbs_and_commands(released, today):
    helps, lost = all_helps(released), []
    assert {("gpulot", "cluster"), ("gpulot-kube", "node"), ("qsub",)} <= helps.keys()
    for words, text in helps.items():
        status, now = call(today, words, "--help")
        variables = re.findall(r"[A-Z_]+", " ".join(re.findall(r" \[([A-Z_,]+)\]$", text, re.M)))
        wanted = listed(text) + (variables if words[0] == "gpulot-kube" else [])
        lost += [words] if status else []
        lost += [(*words, word) for word in wanted if not mentions(now, word)]
    assert lost == []


def test_long_flags(released, today):
    lost, tried = [], 0
    for words, text in all_helps(released).items():
        # A flag may belong to only one of the commands that a help lists.
        lines = [words] if words in [("gpulot",), ("gpulot-kube",)] else [
            words, *((*words, command) for command in listed(text))]
        # A parser that names the last wrong word, and not the first, tells nothing this way.
        telling = [line for line in lines if parses(released, line)
                   and not any(parses(host, line, "--yyyy") for host in (released, today))]
        for flag, ways in spellings(text):
            taken = [(line, way) for line in telling for way in ways
                     if flag != "--version" and parses(released, line, *way)]
            lost += [(*line, *way) for line, way in taken if not parses(today, line, *way)]
            tried += bool(taken)
            if flag == "--version":
                lost += [(*words, flag)] if call(today, words, flag)[0] else []
            elif not taken and not mentions(call(today, words, "--help")[1], flag):
                lost.append((*words, flag))
    assert lost == []
    assert tried > 150, "too few flags could be tried by invoking them"


def test_spellings_that_no_help_lists(released, today):
    lines = [line.split() for line in (
        "gpulot logs -f -n 1", "gpulot jobs -a", "gpulot replay --pol=auto --dep --se 1",
        "gpulot replay --plot --help", "gpulot-kube labels -oneshot -o out --output=out",
        "gpulot-kube labels --ONESHOT=false --output-file=", "gpulot-kube node --driver-root /",
        "gpulot-kube node --gds-enabled=false")]
    for host in (released, today):
        assert [line for line in lines if not parses(host, line)] == []


def test_torques_letters(released, today):
    def takes(host, command, letter):
        """getopt names a letter that it does not know, and one that lacks its value."""
        text = call(host, [command], f"-{letter}%")[1]
        return None if f"-- '{letter}'" in text else "no value" if "-- '%'" in text else "a value"

    letters = [(words[0], letter) for words, text in all_helps(released).items()
               if not words[0].startswith("gpulot")
               for letter in re.findall(r"[\[ ]-(\w)\b", text.split("\nExamples:")[0])]
    before = {pair: takes(released, *pair) for pair in letters}
    assert set(before.values()) == {"a value", "no value"}
    assert {pair: takes(today, *pair) for pair in letters} == before
