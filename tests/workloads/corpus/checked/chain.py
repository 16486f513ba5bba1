import time


def leaf():
    while time.process_time() < 0.2:
        for _ in range(10000):
            pass


def middle():
    leaf()


def outer():
    middle()


outer()
