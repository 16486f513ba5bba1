import java.nio.file.*;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/**
 * Contend ROUNDS: after a line of input, for each kind of lock, a thread KIND-long waits three times
 * as long as the thread KIND-short. Each prints its name, the nanoseconds that it waited, and those
 * that it spent on a CPU or in line for one.
 * Meanwhile, the threads idle-* wait for work that never comes. A further line ends the program.
 *
 * <p>Contend stuck: the threads begin at once, and wait until the process is killed.
 */
public class Contend {
    static final int SHORT_HOLD = 30; // milliseconds

    static class Ledger {}

    static class Index {}

    interface Action {
        void run() throws Exception;
    }

    interface Guard {
        void around(Action action) throws Exception;
    }

    static Guard guard(Lock lock) {
        return action -> {
            lock.lock();
            try {
                action.run();
            } finally {
                lock.unlock();
            }
        };
    }

    static Guard guardByMonitor(Object monitor) {
        return action -> {
            synchronized (monitor) {
                action.run();
            }
        };
    }

    static Thread start(String name, Action action) {
        Runnable body = () -> {
            try {
                action.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** A lock, with a thread that holds it and one that waits for it. */
    static class Pair {
        final Semaphore isHeld = new Semaphore(0), isFree = new Semaphore(0);
        String name;
        Guard holding, waiting;
        Condition condition; // the lock is taken again after a wait for this
        long hold, waited, runnable;

        void hold() throws Exception {
            isFree.acquire();
            holding.around(() -> {
                if (condition != null) condition.signal();
                else isHeld.release();
                Thread.sleep(hold);
            });
        }

        void contend() throws Exception {
            Action nothing = () -> {};
            isFree.release();
            isHeld.acquire();
            long start = System.nanoTime();
            waiting.around(nothing);
            waited += System.nanoTime() - start;
        }

        /** A signal does not wake the thread while the lock is held, but the end of its time does. */
        void retake() throws Exception {
            waiting.around(() -> {
                isFree.release();
                long start = System.nanoTime();
                condition.await(SHORT_HOLD / 2, TimeUnit.MILLISECONDS);
                waited += System.nanoTime() - start;
            });
        }

        Thread begin(int rounds) {
            start("holder", () -> {
                for (int i = 0; i < rounds; i++) hold();
            });
            return start(name, () -> {
                for (int i = 0; i < rounds; i++) {
                    if (condition != null) retake();
                    else contend();
                }
                String[] times = Files.readAllLines(Paths.get("/proc/thread-self/schedstat")).get(0).split(" ");
                runnable = Long.parseLong(times[0]) + Long.parseLong(times[1]);
            });
        }
    }

    static Pair pair(String kind, boolean isLong) {
        ReentrantLock lock = new ReentrantLock();
        ReadWriteLock shared = kind.equals("stamped")
                ? new StampedLock().asReadWriteLock()
                : new ReentrantReadWriteLock();
        Pair pair = new Pair();
        pair.name = kind + (isLong ? "-long" : "-short");
        pair.hold = isLong ? 3 * SHORT_HOLD : SHORT_HOLD;
        if (kind.equals("monitor")) {
            pair.holding = pair.waiting = guardByMonitor(isLong ? new Ledger() : new Index());
        } else if (kind.equals("read") || kind.equals("stamped")) {
            pair.holding = guard(shared.writeLock());
            pair.waiting = guard(shared.readLock());
        } else {
            pair.holding = pair.waiting = guard(lock);
            pair.condition = kind.equals("retake") ? lock.newCondition() : null;
        }
        return pair;
    }

    static List<Pair> pairs() {
        List<Pair> pairs = new ArrayList<>();
        for (String kind : "monitor reentrant read stamped retake".split(" ")) {
            pairs.add(pair(kind, true));
            pairs.add(pair(kind, false));
        }
        return pairs;
    }

    static void run(List<Pair> pairs, int rounds) throws Exception {
        List<Thread> threads = new ArrayList<>();
        for (Pair pair : pairs) threads.add(pair.begin(rounds));
        for (Thread thread : threads) thread.join();
    }

    static void startIdlers() throws Exception {
        Object monitor = new Object();
        ThreadFactory named = body -> {
            Thread thread = new Thread(body, "idle-pool");
            thread.setDaemon(true);
            return thread;
        };
        Thread first = start("idle-wait", () -> guardByMonitor(monitor).around(monitor::wait));
        start("idle-join", first::join);
        start("idle-latch", new CountDownLatch(1)::await);
        start("idle-semaphore", new Semaphore(0)::acquire);
        start("idle-future", new CompletableFuture<Object>()::get);
        start("idle-sleep", () -> {
            while (true) Thread.sleep(10);
        });
        start("idle-poll", () -> {
            BlockingQueue<Object> queue = new LinkedBlockingQueue<>();
            while (true) queue.poll(10, TimeUnit.MILLISECONDS);
        });
        Executors.newFixedThreadPool(1, named).submit(() -> {}).get();
    }

    public static void main(String[] args) throws Exception {
        Scanner input = new Scanner(System.in);
        List<Pair> pairs = pairs();

        startIdlers();
        run(pairs(), 1); // links the code, which would count as waiting
        if (args[0].equals("stuck")) {
            pairs.removeIf(pair -> pair.condition != null);
            for (Pair pair : pairs) {
                pair.hold = Long.MAX_VALUE;
                Thread thread = pair.begin(1);
                while (pair.isFree.availablePermits() + pair.isHeld.availablePermits() > 0
                        || pair.isHeld.hasQueuedThreads()
                        || thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
            }
            System.out.println("ready");
            input.nextLine();
        }
        System.out.println("ready");
        input.nextLine();
        run(pairs, Integer.parseInt(args[0]));
        for (Pair pair : pairs) System.out.println(pair.name + " " + pair.waited + " " + pair.runnable);
        System.out.println("done");
        input.nextLine();
    }
}
