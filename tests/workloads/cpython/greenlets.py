"""Call chains in greenlets: greenlets.py MODE. They never end.

Each of the functions red, green and blue calls only the work of its own colour.
"""

import os
import sys
import threading

from greenlet import getcurrent, greenlet


def ready():
    os.write(1, b"ready\n")


def red_work(size, pause):
    for _ in range(size):
        pass
    pause()


def green_work(size, pause):
    for _ in range(size):
        pass
    pause()


def blue_work(size, pause):
    for _ in range(size):
        pass
    pause()


def red(size, pause):
    while True:
        red_work(size, pause)


def green(size, pause):
    """It calls through C, so that its stack has another height."""
    while True:
        list(map(green_work, [size], [pause]))


def blue(size, pause):
    while True:
        blue_work(size, pause)


def start_deep(child, depth, *arguments):
    """Starts a greenlet below calls that then return."""
    if depth:
        return list(map(start_deep, [child], [depth - 1], *([each] for each in arguments)))
    return child.switch(*arguments)


def take_turns(size):
    back = getcurrent().switch
    children = [greenlet(red), greenlet(green), greenlet(blue)]
    for child, depth in zip(children, (0, 0, 5)):
        start_deep(child, depth, size, back)
    ready()
    while True:
        for child in children:
            child.switch()


def plain():
    take_turns(100000)


def switching():
    take_turns(0)


def nested():
    """The greenlets' parent is itself a greenlet, in a thread."""
    thread = threading.Thread(target=lambda: greenlet(take_turns).switch(100000))
    thread.start()
    thread.join()


def brief():
    """Greenlets begin and end all the time."""
    ready()
    while True:
        for work in red_work, green_work, blue_work:
            greenlet(work).switch(100, int)


def with_gevent():
    import gevent

    tasks = [gevent.spawn(task, 100000, gevent.sleep) for task in (red, green, blue)]
    ready()
    gevent.joinall(tasks)


globals()[sys.argv[1]]()
