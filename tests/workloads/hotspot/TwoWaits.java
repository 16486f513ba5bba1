import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/**
 * After a line of input, virtual threads wait in two places by turns, until the next. Then the
 * microseconds that they spent in each place are printed. The arguments are their number and the
 * mean of the shorter wait in microseconds; the longer is three times that. A third is the number
 * of threads that come and go beforehand.
 */
public class TwoWaits {
    static final LongAdder IN_LONG = new LongAdder();
    static final LongAdder IN_SHORT = new LongAdder();
    static volatile boolean isOver;
    static volatile Object garbage;

    static void longWait(long nanos) {
        LockSupport.parkNanos(nanos);
    }

    static void shortWait(long nanos) {
        LockSupport.parkNanos(nanos);
    }

    static void serve(long mean) {
        while (!isOver) {
            long nanos = ThreadLocalRandom.current().nextLong(2000 * mean);
            long began = System.nanoTime();
            longWait(3 * nanos);
            long between = System.nanoTime();
            shortWait(nanos);
            IN_SHORT.add(System.nanoTime() - between);
            IN_LONG.add(between - began);
            garbage = new byte[4096];
        }
    }

    /** Leaves the executor with a table for so many threads. */
    static void burst(ExecutorService executor, int count) throws Exception {
        CountDownLatch started = new CountDownLatch(count), ended = new CountDownLatch(count);
        for (int i = 0; i < count; i++) {
            executor.execute(Unmounted.task(() -> {
                started.countDown();
                started.await();
                ended.countDown();
            }));
        }
        ended.await();
    }

    public static void main(String[] args) throws Exception {
        ExecutorService executor = Unmounted.perTask(Unmounted.virtual(null));
        List<Future<?>> threads = new ArrayList<>();
        long mean = Long.parseLong(args[1]);
        executor.execute(Unmounted::stay);
        if (args.length > 2) {
            burst(executor, Integer.parseInt(args[2]));
        }
        System.out.println("ready");
        System.in.read();
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            threads.add(executor.submit(() -> serve(mean)));
        }
        System.in.read();
        isOver = true;
        for (Future<?> thread : threads) {
            thread.get();
        }
        System.out.println("long " + IN_LONG.sum() / 1000 + " short " + IN_SHORT.sum() / 1000);
        System.in.read();
    }
}
