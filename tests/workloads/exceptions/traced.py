"""Runs a module under CPython's own tracing, and writes how often each "LINE CLASS" was raised.

traced.py OUTPUT MODULE ARGUMENTS...
"""

import collections
import dis
import json
import runpy
import sys

raises = collections.Counter()
latest = None


def trace(frame, event, argument):
    global latest
    frame.f_trace_lines = False
    if event != "exception":
        return trace
    kind, error, traceback = argument
    is_statement = frame.f_code.co_code[frame.f_lasti] == dis.opmap["RAISE_VARARGS"]
    # The end of an iteration is reported too, though no exception reaches the frame.
    is_new = traceback and traceback.tb_frame is frame and not traceback.tb_next
    if is_statement or (is_new and error is not latest):
        raises[f"{frame.f_lineno} {kind.__name__}"] += 1
    latest = error
    return trace


def traced():
    sys.settrace(trace)
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    except SystemExit:
        pass
    sys.settrace(None)


output, sys.argv = sys.argv[1], sys.argv[2:]
traced()
with open(output, "w") as file:
    json.dump(raises, file)
