import java.lang.management.ManagementFactory;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Threads that wait for good for monitors and locks, some in deadlocks, and others that wait for no
 * lock. With an argument, the owners are virtual threads instead.
 */
public class Contended {
    static class Left {}
    static class Right {}
    static class Plain {}
    static class Notified {}

    static final CyclicBarrier PAIR = new CyclicBarrier(2);

    /** Starts a thread, and waits until it has stopped in this state. */
    static void start(String name, Thread.State state, Unmounted.Body body) throws Exception {
        Thread thread = new Thread(Unmounted.task(body), name);
        thread.start();
        while (thread.getState() != state) {
            Thread.sleep(1);
        }
    }

    static void stay() {
        for (;;) {
            LockSupport.parkNanos(1L << 50);
        }
    }

    static void enter(Object monitor, Unmounted.Body body) throws Exception {
        synchronized (monitor) {
            body.run();
        }
    }

    static synchronized void enterClass() {
        stay();
    }

    static void take(Lock lock, Unmounted.Body body) throws Exception {
        lock.lock();
        body.run();
    }

    static void awaitDeadlocked(int count) throws Exception {
        for (long[] ids = null; ids == null || ids.length < count; Thread.sleep(1)) {
            ids = ManagementFactory.getThreadMXBean().findDeadlockedThreads();
        }
    }

    static void startDeadlocks() throws Exception {
        Object left = new Left(), right = new Right(), mixed = new Plain();
        ReentrantLock lock = new ReentrantLock();
        start("left", Thread.State.WAITING,
            () -> enter(left, () -> { PAIR.await(); enter(right, Contended::stay); }));
        start("right", Thread.State.BLOCKED,
            () -> enter(right, () -> { PAIR.await(); enter(left, Contended::stay); }));
        awaitDeadlocked(2);
        start("monitor first", Thread.State.WAITING,
            () -> enter(mixed, () -> { PAIR.await(); take(lock, Contended::stay); }));
        start("lock first", Thread.State.BLOCKED,
            () -> take(lock, () -> { PAIR.await(); enter(mixed, Contended::stay); }));
        awaitDeadlocked(4);
    }

    static void startPlatformOwners() throws Exception {
        Object plain = new Plain(), notified = new Notified(), unnotified = new Plain();
        ReentrantReadWriteLock table = new ReentrantReadWriteLock();
        start("holder", Thread.State.TIMED_WAITING, () -> enter(plain, Contended::stay));
        start("enters", Thread.State.BLOCKED, () -> enter(plain, Contended::stay));
        start("enters too", Thread.State.BLOCKED, () -> enter(plain, Contended::stay));
        start("class holder", Thread.State.TIMED_WAITING, Contended::enterClass);
        start("enters class", Thread.State.BLOCKED, Contended::enterClass);
        start("enters again", Thread.State.WAITING, () -> enter(notified, notified::wait));
        start("notifier", Thread.State.TIMED_WAITING,
            () -> enter(notified, () -> { notified.notify(); stay(); }));
        start("writer", Thread.State.TIMED_WAITING, () -> take(table.writeLock(), Contended::stay));
        start("reader", Thread.State.WAITING, () -> take(table.readLock(), Contended::stay));
        start("idle in wait", Thread.State.WAITING, () -> enter(unnotified, unnotified::wait));
        start("idle at queue", Thread.State.WAITING, () -> new LinkedBlockingQueue<>().take());
        start("idle at latch", Thread.State.WAITING, () -> new CountDownLatch(1).await());
    }

    static void startVirtualOwners() throws Exception {
        Object monitor = new Plain(), inflated = new Plain();
        CountDownLatch holds = new CountDownLatch(1);
        Lock lock = new ReentrantLock();
        Thread owner = Unmounted.virtual("owner ").newThread(Unmounted.task(() -> {
            lock.lock();
            synchronized (inflated) {
                inflated.wait(1);
                holds.countDown();
                enter(monitor, Contended::stay);
            }
        }));
        owner.start();
        holds.await();
        while (owner.getState() != Thread.State.TIMED_WAITING) {
            Thread.sleep(1);
        }
        start("enters", Thread.State.BLOCKED, () -> enter(monitor, Contended::stay));
        start("enters inflated", Thread.State.BLOCKED, () -> enter(inflated, Contended::stay));
        start("takes", Thread.State.WAITING, () -> take(lock, Contended::stay));
        System.out.println("owner " + owner.getId());
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            startVirtualOwners();
        } else {
            startDeadlocks();
            startPlatformOwners();
        }
        /* Objects that have moved since they were locked must be found too. */
        System.gc();
        System.out.println("ready");
    }
}
