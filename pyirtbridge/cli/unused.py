"""The refusal of options that describe a file which the command was not given."""

from pathlib import Path

from pyirtbridge.cli.options import ResponseOptions, given
from pyirtbridge.errors import InputError


def check_responses_given(responses: Path | None, options: ResponseOptions) -> None:
    if responses is None and (stated := given(options)):
        flag = next(iter(stated)).replace("_", "-")
        raise InputError(f"--{flag} describes a response file, but there is none. Add --responses, or leave it out.")
