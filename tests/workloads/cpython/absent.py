"""A part of an idle caller is paged out again and again: absent.py EXTENSION PART."""

import ctypes
import gc
import mmap
import os
import sys
import time

extension = ctypes.PyDLL(sys.argv[1])
DEPTH = 200
NEW = sys.version_info >= (3, 11)
kept = []


def page_out(address):
    assert extension.page_out(ctypes.c_void_p(address)) == 0


def is_resident(address):
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        pagemap.seek(address // mmap.PAGESIZE * 8)
        return pagemap.read(8)[7] >> 7


def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        for _ in range(3000):
            pass


def press(address):
    page_out(address)
    work(0.001)
    assert not is_resident(address)
    os.write(1, b"ready\n")
    while True:
        work(0.02)
        page_out(address)


def idle(address):
    press(address)  # waits


def apart(make):
    """An object that shares its page only with unused ones."""
    kept.extend(make() for _ in range(3000))
    return kept[-500]


def code():
    idle.__code__ = apart(idle.__code__.replace)
    idle(id(idle.__code__))


def name():
    member = "co_qualname" if NEW else "co_name"
    idle.__code__ = idle.__code__.replace(**{member: apart(lambda: "_".join(["idle", "apart"]))})
    idle(id(getattr(idle.__code__, member)))


def lines():
    member = "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab"
    table = getattr(idle.__code__, member)
    idle.__code__ = idle.__code__.replace(**{member: apart(lambda: table[:1] + table[1:])})
    idle(id(getattr(idle.__code__, member)))


def descend(depth, address):
    if depth == DEPTH // 2:
        # Since 3.11 the frame object points to the real frame, after its header and `f_back`.
        address = id(sys._getframe())
        if NEW:
            address = ctypes.c_size_t.from_address(address + object.__basicsize__ + 8).value
    if depth > 1:
        descend(depth - 1, address)
    else:
        idle(address)


def frame():
    descend(DEPTH, None)


def briefly(address):
    page_out(address)
    for _ in range(20000):
        pass


def successors():
    """Each function is paged out, and soon gives its memory to the next. caller_N calls made_N."""
    scope, templates = {"briefly": briefly}, []
    for kind in range(7):
        exec(f"def caller_{kind}(function): function(id(function.__code__))", scope)
        exec(f"def made_{kind}(address): briefly(address)", scope)
        templates.append(scope.pop(f"made_{kind}").__code__)
    copies = [templates[0].replace() for _ in range(3000)]
    os.write(1, b"ready\n")
    for count in range(1 << 30):
        copies[2500] = None
        copies[2500] = templates[count % 7].replace()
        scope[f"caller_{count % 7}"](type(idle)(copies[2500], scope))


gc.disable()
globals()[sys.argv[2]]()
