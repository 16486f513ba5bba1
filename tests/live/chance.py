"""How many samples a limit on a share needs, so that chance alone cannot break it."""

import math
import os

# An emulated machine takes minutes over thousands of samples. The tests that run there are judged
# by the same limits on fewer samples, and have their full number when they run on the host.
_EMULATED = "UNSPOOL_GUEST" in os.environ
# Chernoff's bound on the risk is e to the minus this. The true risk is about one in ten thousand.
_EVIDENCE = 7


def samples_needed(limit: float, usual: float) -> int:
    """The fewest samples among which a share that is `usual` on average does not cross `limit`.

    A limit of 0 or 1 says "never" or "always". That leaves nothing to chance, so it needs none.
    """
    if limit in (0, 1):
        return 0
    assert 0 < limit < 1 and 0 < usual < 1 and usual != limit, f"{usual} against a limit of {limit}"
    divergence = limit * math.log(limit / usual) + (1 - limit) * math.log((1 - limit) / (1 - usual))
    return math.ceil(_EVIDENCE / divergence)


def samples_to_tolerate(faults: float) -> int:
    """The fewest samples for a limit that allows the share `faults`, of a tenth as many on average.

    That is about 5 / `faults`. With fewer samples, one or two stray ones would decide the test.
    """
    return samples_needed(faults, faults / 10)


def require_samples(samples: int, needed: int, detail: object) -> None:
    __tracebackhide__ = True
    assert _EMULATED or samples >= needed, (
        f"chance could break this limit among {samples} samples; take {needed} or more: {detail}"
    )
