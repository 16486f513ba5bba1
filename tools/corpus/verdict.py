"""What a check finds."""

from __future__ import annotations

from typing import NamedTuple


class Finding(NamedTuple):
    """About one frame of a stack: whether its caller is right, or it is right to have none."""

    position: int  # in the stack, from the root
    confirmed: bool = False  # if not, and there is no fault, the check could not tell
    fault: str = ""
