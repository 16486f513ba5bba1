"""Parks as many tasks as asked, beside one that works. Each input line prints the work so far."""

import asyncio
import json
import sys
import threading

done = 0


async def idle(never: asyncio.Event) -> None:
    await never.wait()


def answer() -> None:
    for _ in sys.stdin:
        print("work", done, flush=True)


async def main() -> None:
    global done
    tasks = [asyncio.create_task(idle(asyncio.Event())) for _ in range(int(sys.argv[1]))]
    await asyncio.sleep(0)
    threading.Thread(target=answer, daemon=True).start()
    print("ready", flush=True)
    while tasks:
        json.loads(json.dumps({str(key): key for key in range(100)}))
        done += 1
        await asyncio.sleep(0)


asyncio.run(main())
