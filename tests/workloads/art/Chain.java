import java.util.Arrays;
import java.util.zip.CRC32;

/**
 * Every method here has one caller, so each stack can be judged. The work happens under 63 frames
 * of descend(). Most methods are tiny, so that samples land in prologues, epilogues and stubs. The
 * tree of calls is in tests/live/art_truth.py, and the native methods are in ../hotspot/chain.c.
 *
 * <p>The argument is the number of batches to run before printing "ready".
 */
public class Chain extends Thread {
    interface Shape {
        int sides(int x);
    }

    abstract static class Base implements Shape {
        abstract int area(int x);
    }

    static class A extends Base {
        public int sides(int x) { return x + 1; }
        int area(int x) { return x * 3; }
    }

    static class B extends Base {
        public int sides(int x) { return x + 2; }
        int area(int x) { return x * 5; }
    }

    static class Failure extends RuntimeException {
        Failure() { super(null, null, false, false); }
    }

    static final int DEPTH = 63;
    static final Base[] BASES = { new A(), new B() };
    static final Shape[] SHAPES = { new A(), new B() };
    static volatile int sink;

    final byte[] bytes = new byte[200];
    final Object[] objects = new Object[24];
    final CRC32 crc = new CRC32();
    final int warmUp;

    Chain(int warmUp) {
        super("worker");
        this.warmUp = warmUp;
    }

    static int dispatch(int x) {
        for (int i = 0; i < 12; i++) {
            x = SHAPES[i % 2].sides(x) + BASES[i % 2].area(x);
        }
        return x;
    }

    static int tiny3(int x, long a, double b, int c, int d, int e, int f, int g) {
        return x + (int) a + (int) b + c + d + e + f + g;
    }

    static int tiny2(int x) { return tiny3(x, 1, 2, 3, 4, 5, 6, x) + 1; }
    static int tiny1(int x) { return tiny2(x) + tiny2(x + 1); }

    int library(int x) {
        System.arraycopy(bytes, 0, bytes, 7, 150 + (x & 7));
        Arrays.fill(bytes, 0, 20, (byte) x);
        crc.update(bytes, 0, 100);
        return (int) Math.log(x & 0xffff) + (int) System.nanoTime();
    }

    int allocate(int x) {
        objects[x & 15] = new long[4 + (x & 63)];
        return objects.length;
    }

    static int thrower(int x) {
        if ((x & 63) == 0) {
            throw new Failure();
        }
        return x;
    }

    static int passer(int x) { return thrower(x) + 1; }

    static int catcher(int x) {
        try {
            return passer(x);
        } catch (Failure e) {
            return x + 1;
        }
    }

    synchronized int locked(int x) { return x + bytes[3]; }

    static native int down(int x);
    static native int bottom(int x, int turns);
    static native int wide(int a, int b, int c, int d, int e, int f, int g);

    static int up(int x) {
        return bottom(x, 50) + 1; // the line of the call into C
    }

    int round(int x) {
        x += dispatch(x) + tiny1(x) + library(x) + allocate(x) + locked(x);
        x += down(x); // the line of the call back into Java
        return x + wide(x, 1, 2, 3, 4, 5, 6) + catcher(x);
    }

    int batch(int x) {
        for (int i = 0; i < 100; i++) {
            x += round(x + i);
        }
        return x;
    }

    int descend(int left, int x) {
        if (left == 1) {
            return batch(x) + 1;
        }
        return descend(left - 1, x) + 1; // the line of the recursion
    }

    @Override
    public void run() {
        for (long batches = 0;; batches++) {
            if (batches == warmUp) {
                System.out.println("ready");
            }
            sink = descend(DEPTH, sink); // the line of the loop
        }
    }

    public static void main(String[] args) {
        System.load(System.getProperty("library"));
        new Chain(Integer.parseInt(args[0])).start();
    }
}
