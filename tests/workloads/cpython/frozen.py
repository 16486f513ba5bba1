"""A program to freeze. It computes for a second and exits."""

import time


def compute():
    return sum(range(10000))


def main():
    while time.process_time() < 1:
        compute()


main()
