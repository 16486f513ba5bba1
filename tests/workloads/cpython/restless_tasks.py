"""Tasks that begin, move and end as fast as they can, in two chains whose objects are alike."""

import asyncio


async def left_leaf():
    await asyncio.sleep(0)


async def left_child():
    await left_leaf()


async def left():
    await asyncio.gather(left_child())


async def right_leaf():
    await asyncio.sleep(0)


async def right_child():
    await right_leaf()


async def right():
    await asyncio.gather(right_child())


async def main():
    print("ready", flush=True)
    while True:
        await left()
        await right()
        await right()


asyncio.run(main())
