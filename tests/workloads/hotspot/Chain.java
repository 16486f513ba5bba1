import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;

/**
 * Every method here has one caller, so each stack can be judged. Most are tiny, so that samples
 * land in prologues, epilogues and stubs. The tree of calls is in tests/live/hotspot_truth.py.
 *
 * <p>Arguments: the rounds to run before printing "ready", and a mode. With "storm", another thread
 * keeps deoptimising the worker and stopping it at safepoints; with "bare", C code that has no
 * unwind information takes most of the time. The properties "leaf" and "lambda" add turns of a loop
 * to those two places, for a test that needs samples there.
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

    static class C extends Base {
        public int sides(int x) { return x + 3; }
        int area(int x) { return x * 7; }
    }

    static class Failure extends RuntimeException {
        Failure() { super(null, null, false, false); }
    }

    static final int LEAF_TURNS = 20 + Integer.getInteger("leaf", 0);
    static final int LAMBDA_TURNS = Integer.getInteger("lambda", 0);
    static final Base[] BASES = { new A(), new B(), new C() };
    static final Shape[] SHAPES = { new A(), new B(), new C() };
    static final MethodType INT_TO_INT = MethodType.methodType(int.class, int.class);
    static final MutableCallSite SITE = new MutableCallSite(handle("first"));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();
    static final IntUnaryOperator[] LAMBDAS = { Chain::byLambda, Chain::byLambda, Chain::byLambda };
    static MethodHandle variable = handle("byHandle");
    static volatile int sink;

    final byte[] bytes = new byte[200];
    final Object[] objects = new Object[24];
    final CRC32 crc = new CRC32();
    final int warmUp;
    final boolean bare;
    String text = "a needle that is found only at the very end of this text: needle!";
    String needle = "needle!";
    volatile boolean warm;

    Chain(int warmUp, boolean bare) {
        super("the worker with a long name \u00e9\u4e16");
        this.warmUp = warmUp;
        this.bare = bare;
    }

    static MethodHandle handle(String name) {
        try {
            return MethodHandles.lookup().findStatic(Chain.class, name, INT_TO_INT);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int first(int x) { return x ^ 1; }
    static int second(int x) { return x ^ 2; }
    static int byHandle(int x) { return x ^ 3; }

    static int byLambda(int x) {
        for (int i = 0; i < LAMBDA_TURNS; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x ^ 4;
    }

    static int dispatch(int x) {
        for (int i = 0; i < 12; i++) {
            x = SHAPES[i % 3].sides(x) + BASES[i % 3].area(x);
        }
        return x;
    }

    static int tiny3(int x, long a, double b, int c, int d, int e, int f, int g) {
        return x + (int) a + (int) b + c + d + e + f + g;
    }

    static int tiny2(int x) { return tiny3(x, 1, 2, 3, 4, 5, 6, x) + 1; }
    static int tiny1(int x) { return tiny2(x) + tiny2(x + 1); }

    int intrinsics(int x) {
        System.arraycopy(bytes, 0, bytes, 7, 150 + (x & 7));
        System.arraycopy(objects, 0, objects, 1, 16 + (x & 3));
        Arrays.fill(bytes, (byte) x);
        crc.update(bytes, 0, 100);
        return text.indexOf(needle) + (int) Math.log(x & 0xffff) + (int) System.nanoTime();
    }

    int allocate(int x) {
        objects[x & 15] = new long[4 + (x & 63)];
        objects[16] = new int[2][x & 7];
        return objects.length;
    }

    static int thrower(int x) {
        if (x != 42) {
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

    static int indirect(int x) throws Throwable {
        x = (int) INVOKER.invokeExact(x);
        x = (int) variable.invokeExact(x);
        return LAMBDAS[(x & 0xff) % 3].applyAsInt(x);
    }

    static native int down(int x);
    static native int bottom(int x, int turns);
    static native int withoutRules(int x);

    static int up(int x) { return bottom(x, LEAF_TURNS) + 1; }

    int round(int x) throws Throwable {
        x += dispatch(x) + tiny1(x) + intrinsics(x) + allocate(x) + locked(x) + indirect(x);
        return x + down(x) + catcher(x) + (bare ? withoutRules(x) : 0);
    }

    int batch(int x) throws Throwable {
        for (int i = 0; i < 1000; i++) {
            x += round(x + i);
        }
        return x;
    }

    @Override
    public void run() {
        try {
            for (long rounds = 0;; rounds += 1000) {
                sink = batch(sink);
                warm = rounds >= warmUp;
            }
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("chain");
        String mode = args.length > 1 ? args[1] : "";
        Chain worker = new Chain(Integer.parseInt(args[0]), mode.equals("bare"));
        worker.start();
        while (!worker.warm) {
            Thread.sleep(10);
        }
        System.out.println("ready");
        MethodHandle[] targets = { handle("first"), handle("second") };
        for (int i = 0; mode.equals("storm"); i++) {
            if (i % 40 == 0) {
                SITE.setTarget(targets[i / 40 % 2]);
            }
            worker.getStackTrace();
            Thread.sleep(2);
        }
    }
}
