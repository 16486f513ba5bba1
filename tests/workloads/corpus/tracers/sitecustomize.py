"""Appends each distinct call to $CORPUS_CALLS: the caller's file and line, the callee's file and name.

It imports nothing that Python has not loaded yet, which would change the program's own imports.
"""

import os
import sys

output = os.open(os.environ["CORPUS_CALLS"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
GENERATOR_FLAGS = 0x20 | 0x80 | 0x200  # generator, coroutine, asynchronous generator
seen = {}


def on_call(frame, _event, _argument, seen=seen, output=output, write=os.write, id=id):
    """The defaults keep it working while the interpreter clears its modules."""
    code, caller = frame.f_code, frame.f_back
    key = (id(code), id(caller.f_code), caller.f_lasti) if caller else id(code)
    if key in seen:
        return
    seen[key] = code, caller and caller.f_code  # so that no other code gets their ids
    place = f"{caller.f_code.co_filename}\t{caller.f_lineno or 0}" if caller else "\t"
    callee = f"{code.co_filename}\t{code.co_qualname}"
    write(output, f"{place}\t{callee}\n".encode())
    if code.co_flags & GENERATOR_FLAGS:
        write(output, f"generator\t{code.co_firstlineno}\t{callee}\n".encode())
    if code.co_qualname == "Thread.start":
        frame.f_globals["settrace"](on_call)
    if caller:
        on_call(caller, None, None)  # a thread's first frames begin before its tracing does


sys.settrace(on_call)
