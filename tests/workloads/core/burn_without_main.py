"""The main thread exits, as it may in a program that embeds Python, and another one works."""

import ctypes
import threading


def burn():
    while True:
        sum(range(50))


threading.Thread(target=burn).start()
ctypes.CDLL(None).pthread_exit(None)
