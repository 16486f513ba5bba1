"""The functions busy_* wait for a lock until the process is killed, and idle_* for work."""

import queue
import threading

lock, reentrant = threading.Lock(), threading.RLock()


def busy_lock():
    lock.acquire()


def busy_reentrant():
    with reentrant:
        pass


def idle_queue():
    queue.Queue().get()


def idle_simple_queue():
    queue.SimpleQueue().get()


def idle_event():
    threading.Event().wait()


def idle_join():
    threads[0].join()


lock.acquire()
reentrant.acquire()
bodies = busy_lock, busy_reentrant, idle_queue, idle_simple_queue, idle_event, idle_join
threads = [threading.Thread(target=body) for body in bodies]
for thread in threads:
    thread.start()
print("ready", flush=True)
