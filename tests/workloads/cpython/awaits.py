"""Suspends asyncio tasks in many ways, and prints what asyncio itself says of their stacks."""

import asyncio
import gc
import json
import os
import sys
import time
import types

PARENTS = {}  # the task that awaits each, as this program has arranged it
KEPT = []


async def forever():
    await asyncio.get_running_loop().create_future()


def child(coroutine=None):
    task = asyncio.ensure_future(coroutine or forever())
    PARENTS[task] = asyncio.current_task()
    return task


async def adopted(parent):
    PARENTS[asyncio.current_task()] = parent
    await forever()


@types.coroutine
def delegating():
    yield from forever()


class Awaitable:
    def __await__(self):
        return (yield from forever().__await__())


async def through_generators():
    await delegating()


async def through_awaitable():
    await Awaitable()


async def stream():
    await forever()
    yield


async def through_async_for():
    generator = stream()
    async for _ in generator:
        pass


async def through_anext():
    generator = stream()
    await anext(generator, None)


async def directly():
    await child()


async def gathering():
    await asyncio.gather(child(), asyncio.gather(child(directly())), child(asyncio.sleep(0)))


async def gathering_no_task():
    await asyncio.gather(asyncio.get_running_loop().create_future())


async def waiting():
    await asyncio.wait([child(), child()], timeout=9999)


async def with_timeout():
    await asyncio.wait_for(child(), 9999)


async def shielding():
    await asyncio.shield(child())


async def in_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(adopted(asyncio.current_task()))


async def busy_in_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(forever(), name="not yet awaited")
        await asyncio.sleep(9999)


async def locking():
    lock = asyncio.Lock()
    async with lock, lock:
        pass


class Subclass(asyncio.Task):
    pass


def own_frames(task):
    """Outermost first. Python cannot see into the wrappers of coroutines, but the collector can."""
    frames, link = [], task.get_coro()
    while link is not None and type(link).__name__ != "FutureIter":
        for prefix, awaited in ("cr", "cr_await"), ("gi", "gi_yieldfrom"), ("ag", "ag_await"):
            if hasattr(link, f"{prefix}_frame"):
                frames.append(getattr(link, f"{prefix}_frame"))
                link = getattr(link, awaited)
                break
        else:
            link = gc.get_referents(link)[0]
    assert frames[0] is task.get_stack()[0]
    return frames


def stack_of(task):
    parent = PARENTS.get(task)
    if parent and sys.version_info >= (3, 14):
        assert awaits(asyncio.capture_call_graph(task), parent), task
    return (stack_of(parent) if parent else []) + own_frames(task)


def awaits(graph, parent):
    return any(outer.future is parent or awaits(outer, parent) for outer in graph.awaited_by)


def describe(task):
    return {
        "name": task.get_name(),
        "frames": [[frame.f_code.co_qualname, frame.f_lineno] for frame in stack_of(task)],
        "has_children": any(PARENTS[other] is task and not other.done() for other in PARENTS),
    }


async def main():
    for function in (
        *(through_generators, through_awaitable, through_async_for, through_anext, directly),
        *(gathering, gathering_no_task, waiting, with_timeout, shielding, in_group),
        *(busy_in_group, locking),
    ):
        KEPT.append(asyncio.create_task(function(), name=function.__name__))
    KEPT.append(Subclass(forever(), name="größe"))
    for _ in range(20):
        await asyncio.sleep(0)
    others = asyncio.all_tasks() - {asyncio.current_task()}
    print(json.dumps([describe(task) for task in others]))
    if forked := os.fork():
        print("ready", forked, flush=True)
    time.sleep(9999)  # So this task is running.


asyncio.run(main())
