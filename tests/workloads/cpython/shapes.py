"""Spins under many kinds of frame, round after round. It first prints Python's view of each."""

import asyncio
import contextlib
import ctypes
import functools
import json
import sys

extension = ctypes.CDLL(sys.argv[1])
first_round = True


def here():
    return first_round and print(json.dumps(list(own_stack(sys._getframe())))) or extension.native_spin(10)


def own_stack(frame):
    if frame.f_back:
        yield from own_stack(frame.f_back)
    code = frame.f_code
    yield getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno


def decorator(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Outer:
    def __init__(self, wanted=False):
        if wanted:
            here()

    class Inner:
        def method(self):
            def local():
                (lambda: here())()

            local()

    @property
    def value(self):
        here()

    @staticmethod
    def static():
        here()

    @classmethod
    @decorator
    def decorated(cls):
        here()

    @functools.lru_cache(maxsize=0)
    def cached(self):
        here()

    def __add__(self, other):
        here()

    def produce(self):
        yield here()
        yield from self.delegate()

    def delegate(self):
        yield here()

    async def serve(self):
        await asyncio.sleep(0)
        async for _ in self.stream():
            here()

    async def stream(self):
        yield here()


class Dying:
    def __del__(self):
        here()


def construct():
    """The call is specialised by the time that it spins, and then has a shim frame in 3.13."""
    for count in range(100):
        Outer(count == 99)


@contextlib.contextmanager
def managed():
    try:
        yield
    except KeyError:
        here()


def größe():
    def 関数():
        here()

    関数()


class Text(str):
    pass


def renamed(name, file):
    code = (lambda: here()).__code__.replace(co_name=name, co_filename=file)
    if hasattr(code, "co_qualname"):
        code = code.replace(co_qualname=name)
    return type(here)(code, globals())


ODD = [renamed("snake_\U0001f40d", "/s\u00e9rpent.py"), renamed("long_" * 60, Text("subclass.py"))]
exec(compile("def far():\n" + " x = 1\n" * 300 + "\n" * 5000 + " for _ in [1]:\n  here()", "far.py", "exec"))


def one_round(loop):
    outer = Outer()
    Outer.Inner().method()
    outer.value
    outer.static()
    outer.decorated()
    outer.cached()
    outer + 1
    for _ in outer.produce():
        pass
    list(outer.produce())
    sorted([1], key=lambda _: here())
    any(here() is None for _ in [1])
    loop.run_until_complete(outer.serve())
    Dying()
    construct()
    with managed():
        raise KeyError
    größe()
    far()
    for function in ODD:
        function()


def main():
    global first_round
    loop = asyncio.new_event_loop()
    while True:
        one_round(loop)
        first_round = print("round", flush=True)


main()
