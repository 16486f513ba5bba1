"""Has the same functions, on the same lines, as the module beside it."""


def run(first, second):
    first()
    second()
