"""Two callers take turns within microseconds, and only the native leaf tells whose turn it is."""

import zlib

DATA = bytes(4000)


def work(checksum):
    checksum(DATA)


def by_crc():
    work(zlib.crc32)


def by_adler():
    work(zlib.adler32)


print("ready", flush=True)
while True:
    by_crc()
    by_adler()
