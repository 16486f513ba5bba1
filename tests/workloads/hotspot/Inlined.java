/**
 * Spends its time in a small method that is inlined into its caller, and has neither a call nor a
 * safepoint. It starts after a line of input, so that all is compiled after that.
 */
public class Inlined {
    static volatile long sink;

    static long small(long x) {
        for (int i = 0; i < 300; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    static void caller() {
        sink = small(sink);
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read();
        for (;;) {
            caller();
        }
    }
}
