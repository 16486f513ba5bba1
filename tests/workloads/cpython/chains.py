"""Call chains that are known beforehand: chains.py EXTENSION MODE [ARGUMENT]. They never end."""

import ctypes
import os
import sys
import threading

with_gil, without_gil = ctypes.PyDLL(sys.argv[1]), ctypes.CDLL(sys.argv[1])


def ready():
    os.write(1, b"ready\n")


def forever():
    ready()
    total = 0
    while True:
        total = (total + 1) % 1000


class Parser:
    def parse(self):
        def callback():
            forever()

        with_gil.native_outer(ctypes.py_object(callback), 1)


def callback():
    Parser().parse()


def tiny():
    pass


def middle():
    tiny()


def transitions():
    """Nearly all of the time goes into entering and leaving the evaluation loop."""
    ready()
    while True:
        with_gil.native_outer(ctypes.py_object(middle), 1 << 30)


def inner_trace():
    for _ in range(3):
        middle()


def outer_trace(function):
    for _ in range(100):
        middle()
        with_gil.native_outer(function, 20)


def traces():
    """Short hot loops, so that the JIT's code is entered and left all the time."""
    function = ctypes.py_object(inner_trace)
    for _ in range(100):
        outer_trace(function)
    ready()
    while True:
        outer_trace(function)


def numbers():
    while True:
        yield 1


def relay():
    for number in numbers():  # noqa: UP028
        yield number


def yields():
    """One generator is resumed by C, and the other by Python code."""
    ready()
    sum(relay())


def descend(depth):
    if depth > 1:
        descend(depth - 1)
    else:
        forever()


def deep(depth):
    sys.setrecursionlimit(10000)
    descend(int(depth))


def distinct(depth):
    sys.setrecursionlimit(10000)
    for level in range(int(depth)):
        call = f"level_{level - 1}(leaf)" if level else "leaf()"
        exec(f"def level_{level}(leaf): {call}", globals())
    for leaf in [tiny] * 100 + [forever]:
        globals()[f"level_{level}"](leaf)


def holding():
    while True:
        with_gil.native_spin(1)


def released():
    while True:
        without_gil.native_spin(1)


def computing():
    while True:
        sum(range(100))


def foreign():
    without_gil.native_spin(1)


def threads():
    for target in holding, released, computing:
        threading.Thread(target=target, daemon=True).start()
    function = ctypes.CFUNCTYPE(None)(foreign)
    without_gil.start_native_thread(function)
    ready()
    threading.Event().wait()


def crowd():
    """The thread that runs is the last on a long list."""
    never = threading.Event()
    for _ in range(500):
        threading.Thread(target=never.wait, daemon=True).start()
    forever()


def child():
    print("child", os.getpid(), flush=True)
    forever()


def forks():
    os.waitpid(os.fork() or child(), 0)


def subinterpreter():
    with_gil.native_subinterpreter(
        b"def guest():\n print('ready', flush=True)\n while True: pass\nguest()"
    )


def churn():
    """Functions die young, and each takes the memory of the last. made_N is called by caller_N."""
    callers = {}
    for kind in range(7):
        # So many calls that the interpreter gives the function a version.
        exec(f"def caller_{kind}(function):\n for _ in range(100): function()", callers)
    ready()
    for count in range(1 << 30):
        kind, scope = count % 7, {}
        exec(f"def made_{kind}_{count:06}():\n for _ in range(1000): pass", scope)
        callers[f"caller_{kind}"](scope.pop(f"made_{kind}_{count:06}"))


def imports():
    """The bodies of modules die young, and their functions live on."""
    kept = []
    ready()
    while True:
        scope = {}
        body = "def function(): pass\nfor _ in range(20000): pass"
        exec(compile(body, f"module_{len(kept)}.py", "exec"), scope)
        kept.append(scope)


def java(library):
    """Starts a JVM in this process, and has it multiply. The numbers index JNI's functions."""
    pointer = ctypes.c_void_p
    vm, env, options = pointer(), pointer(), (ctypes.c_int * 6)(0x10008)
    ctypes.CDLL(library).JNI_CreateJavaVM(ctypes.byref(vm), ctypes.byref(env), options)
    functions = ctypes.cast(env, ctypes.POINTER(ctypes.POINTER(ctypes.CFUNCTYPE(pointer))))[0]

    def jni(number, *arguments):
        return pointer(functions[number](env, *arguments))

    big = jni(6, b"java/math/BigInteger")
    three = jni(114, big, jni(113, big, b"valueOf", b"(J)Ljava/math/BigInteger;"), ctypes.c_long(3))
    power = jni(33, big, b"pow", b"(I)Ljava/math/BigInteger;")
    ready()
    while True:
        jni(23, jni(34, three, power, 1000000))


def parked():
    def callback():
        ready()
        input()  # parked

    with_gil.native_outer(ctypes.py_object(callback), 1)


def rounds():
    ready()
    while True:
        input()
        with_gil.native_outer(ctypes.py_object(middle), 1)


globals()[sys.argv[2]](*sys.argv[3:])
