import java.lang.management.ManagementFactory;
import java.lang.reflect.Array;
import java.util.SplittableRandom;
import java.util.function.LongSupplier;

/**
 * Allocates at known sites, and prints how many bytes the VM says that it allocated.
 *
 * <p>Usage: Allocate PATTERN MEGABYTES [wait]. With "wait", it warms up and reads a line first.
 */
public class Allocate {
    static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final SplittableRandom RANDOM = new SplittableRandom();
    static final int[] ORIGINAL = new int[252];
    static Object sink;

    static long allocated() {
        return THREADS.getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    static void much(int size) {
        sink = new long[size / 8 - 2]; // much
    }

    static void little(int size) {
        sink = new byte[size - 16]; // little
    }

    static void first() {
        much(3072);
        little(1024);
    }

    static void second() {
        much(3072);
        little(1024);
    }

    /** Each of these allocates three bytes in much() for one in little(). */
    static void round(String pattern) {
        switch (pattern) {
            case "random":
                if (RANDOM.nextInt(4) == 0) little(1024);
                else much(1024);
                break;
            case "large": // objects of a third of ZGC's TLAB among small ones
                if (RANDOM.nextInt(101) == 0) much(300 * 256);
                else little(256);
                break;
            case "huge": // objects that fit into no TLAB
                much(3 << 21);
                for (int i = 0; i < 2048; i++) little(1024);
                break;
            case "calls":
                for (int i = 0; i < 3; i++) much(1024);
                little(1024);
                break;
            case "sizes":
                much(3072);
                little(1024);
                break;
            case "block": // a round of 40 objects
                for (int i = 0; i < 30; i++) much(1024);
                for (int i = 0; i < 10; i++) little(1024);
                break;
            case "medium": // objects that the VM puts outside a TLAB that still has room
                much(30 << 10);
                little(10 << 10);
                break;
            case "twins":
                first();
                break;
            case "second twin":
                second();
                break;
            default:
                throw new IllegalArgumentException(pattern);
        }
    }

    static native Object fromNative();

    static void ways(long captured) {
        sink = ORIGINAL.clone(); // clone
        sink = Array.newInstance(double.class, RANDOM.nextInt(250)); // reflection
        sink = new String[RANDOM.nextInt(500)][]; // references
        sink = new short[4][RANDOM.nextInt(250)]; // dimensions
        sink = fromNative(); // native
        for (int i = RANDOM.nextInt(80); i > 0; i--) {
            sink = new Allocate(); // instance
            sink = (LongSupplier) () -> captured; // lambda
        }
    }

    static void run(String pattern, long bytes) {
        int rounds = pattern.equals("huge") ? 1 : 100;

        for (long end = allocated() + bytes; allocated() < end; ) {
            for (int i = 0; i < rounds; i++) {
                if (pattern.equals("ways")) ways(i);
                else round(pattern);
            }
        }
    }

    /** Each thread ends long before it has filled a TLAB. */
    static long runBriefThreads(long bytes) throws InterruptedException {
        long[] total = {0};

        while (total[0] < bytes) {
            Thread thread = new Thread(() -> {
                run("random", 1);
                total[0] += allocated();
            }, "brief");
            thread.start();
            thread.join();
        }
        return total[0];
    }

    static void runVirtual(long bytes) throws Exception {
        Runnable work = () -> {
            for (long i = 0; i < bytes / 1024; i++) {
                round("random");
                if (i % 1000 == 0) Thread.yield();
            }
        };

        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work))
                .join();
    }

    public static void main(String[] args) throws Exception {
        long bytes = Long.parseLong(args[1]) << 20, others = 0, before = 0;

        System.loadLibrary("allocate");
        if (args.length > 2) {
            run(args[0], 64 << 20);
            System.out.println("ready");
            System.in.read();
            before = allocated();
        }
        if (args[0].equals("brief")) {
            others = runBriefThreads(bytes);
        } else if (args[0].equals("virtual")) {
            runVirtual(bytes);
            others = bytes;
        } else if (args[0].equals("twins")) {
            run("twins", bytes / 2);
            run("second twin", bytes / 2);
        } else {
            run(args[0], bytes);
        }
        System.out.println("allocated " + (allocated() + others - before));
        System.in.read();
    }
}
