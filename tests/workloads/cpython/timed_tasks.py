"""Tasks wait in two places, three to one: `timed_tasks.py TASKS SECONDS_OF_EACH_WAIT`.

Each line of input prints how many tasks were in each place since the last one, on average.
"""

import asyncio
import json
import random
import sys
import time

TASKS, PAUSE = int(sys.argv[1]), float(sys.argv[2])


class Clock:
    """Adds up the time of the tasks that are within it."""

    def __init__(self):
        self.inside, self.total, self.changed = 0, 0, time.monotonic()

    def change(self, by):
        now = time.monotonic()
        self.total += self.inside * (now - self.changed)
        self.inside, self.changed = self.inside + by, now
        return self.total

    def __enter__(self):
        self.change(1)

    def __exit__(self, *_):
        self.change(-1)


CLOCKS = {"call_backend": Clock(), "read_cache": Clock()}


async def call_backend():
    """It only awaits a new task, which must not make its time count twice."""
    with CLOCKS["call_backend"]:
        await asyncio.wait_for(asyncio.create_task(pause()), 99999)


async def read_cache():
    with CLOCKS["read_cache"]:
        await pause()


async def pause():
    await asyncio.sleep(PAUSE * random.uniform(0.5, 1.5))


async def client(request):
    while True:
        await request()


def totals():
    return time.monotonic(), {name: clock.change(0) for name, clock in CLOCKS.items()}


async def main():
    asked = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(asked), sys.stdin)
    places = random.sample([call_backend, read_cache], TASKS, counts=[TASKS * 3 // 4, TASKS // 4])
    clients = asyncio.gather(*map(client, places))
    for _ in range(3):
        await asyncio.sleep(0)
    print("ready", flush=True)
    began, before = totals()
    while await asked.readline():
        now, after = totals()
        means = {name: (after[name] - before[name]) / (now - began) for name in after}
        print(json.dumps(means), flush=True)
        began, before = now, after
    await clients


asyncio.run(main())
