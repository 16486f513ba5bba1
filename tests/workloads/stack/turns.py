"""One thread sleeps. The main one takes turns between two chains, which a torn read would mix."""

import threading


def red_leaf():
    return sum(range(20))


def blue_leaf():
    return sum(range(20))


def red():
    return red_leaf()


def blue():
    return blue_leaf()


def sleeps():
    threading.Event().wait()


threading.Thread(target=sleeps).start()
print("ready", flush=True)
while True:
    red()
    blue()
