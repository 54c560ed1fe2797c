"""The three ways in which work goes wrong, which differ in how much of a run they stop."""

import shlex


class InputError(Exception):
    """Bad usage or a bad file. The message names the cause and the way out."""


class Halt(Exception):
    """Nothing more can be done for now, such as when a quota is spent. The same command continues later."""


class ItemFailure(Exception):
    """One item failed on our side. The rest of the run goes on."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def command(*words: object) -> str:
    """One of our commands, for a message that gives a way out. It can be pasted into a shell as it stands."""
    return shlex.join(["hsri-eval", *map(str, words)])
