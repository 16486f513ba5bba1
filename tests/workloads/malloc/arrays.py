"""Makes numpy arrays on two lines, and prints each line's number and its bytes."""

import inspect

import numpy

ROUNDS = 20


def line_and_bytes(array: numpy.ndarray) -> tuple[int, int]:
    return inspect.stack(0)[1].lineno, array.nbytes


def main() -> None:
    for _ in range(ROUNDS):
        zeros = line_and_bytes(numpy.zeros(3_000_000))
        empty = line_and_bytes(numpy.empty(1_000_000))
    for line, size in zeros, empty:
        print(line, size * ROUNDS)


main()
