"""again.py SCRIPT ARGUMENT... runs a Python script again and again in one process."""

import gc
import runpy
import sys

del sys.argv[0]
while True:
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise
    # What a round leaves behind would make each later one's collections longer.
    gc.collect()
    gc.freeze()
    print("round", flush=True)
