"""Reads the commands and their flags from the text of --help."""

import functools
import re
from typing import NamedTuple

import harness


class Flag(NamedTuple):
    spellings: list[str]
    argument: str
    help: str


@functools.cache
def commands() -> list[str]:
    return re.findall(r"^  (\w+)  ", harness.unspool("--help").stdout, re.MULTILINE)


@functools.cache
def help_of(command: str) -> str:
    return harness.unspool("help", command).stdout


def flags_of(command: str) -> list[Flag]:
    row = r"^(?:  | {6})(-[\w-]+(?:, -[\w-]+)*)((?: \S+)*)(.*(?:\n {28}.*)*)"
    return [
        Flag(spellings.split(", "), argument.strip(), " ".join(text.split()))
        for spellings, argument, text in re.findall(row, help_of(command), re.MULTILINE)
    ]


def spellings_of(command: str) -> set[str]:
    return {spelling for flag in flags_of(command) for spelling in flag.spellings}
