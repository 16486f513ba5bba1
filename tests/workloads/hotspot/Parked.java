import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.locks.LockSupport;

/** Threads that wait in every usual way, some under compiled and inlined frames. */
public class Parked {
    static final Object HELD = new Object();
    static final Object WAITED = new Object();
    static final BlockingQueue<Object> QUEUE = new ArrayBlockingQueue<>(1);
    static volatile int sink;

    interface Waiting {
        void run() throws InterruptedException;
    }

    static void inner(boolean stay) {
        while (stay) {
            LockSupport.park();
        }
        sink++;
    }

    static void outer(int depth, boolean stay) {
        if (depth > 0) {
            outer(depth - 1, stay);
        } else {
            inner(stay);
        }
    }

    static void compiled() {
        for (int i = 0; i < 50_000; i++) {
            outer(5, false);
        }
        outer(5, true);
    }

    static void blocked() {
        synchronized (HELD) {
            sink++;
        }
    }

    static void waiting() throws InterruptedException {
        synchronized (WAITED) {
            WAITED.wait();
        }
    }

    static void start(String name, Waiting body) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }, "parked-" + name);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(5);
        }
    }

    public static void main(String[] args) throws Exception {
        synchronized (HELD) {
            start("under-compiled-frames", Parked::compiled);
            start("on-a-monitor", Parked::blocked);
            start("in-wait", Parked::waiting);
            start("in-sleep", () -> Thread.sleep(Long.MAX_VALUE));
            start("on-a-queue", QUEUE::take);
            System.out.println("ready");
            System.in.read();
        }
    }
}
