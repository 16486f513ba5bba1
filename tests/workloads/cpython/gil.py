"""Threads whose names say how they stand to the GIL, once a line of input has come."""

import ctypes
import os
import sys
import threading
import time

with_gil, without_gil = ctypes.PyDLL(sys.argv[1]), ctypes.CDLL(sys.argv[1])
libc = ctypes.PyDLL(None)
FOR_EVER = 1 << 30
awaited, awaking = os.pipe()


def start(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name="not yet named")
    thread.start()
    thread.name = name
    return thread


vars(start("released, while it sleeps", time.sleep, FOR_EVER))  # This one gets a real dict.
start("waiting, since it has woken", os.read, awaited, 1)
print("ready", flush=True)
input()
sys.setswitchinterval(1000)  # So the lock changes hands only where this program gives it up.
start("released, while it runs", lambda: without_gil.native_spin(FOR_EVER))
threading.current_thread().name = "held by the main thread: größe"
libc.write(awaking, b"x", 1)
libc.write(1, b"holding\n", 8)
with_gil.native_spin(FOR_EVER)
