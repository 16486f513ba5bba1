import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/**
 * Loads look-alike classes one after another, runs each for 70 ms of CPU time and unloads it, so that
 * the next takes its addresses. Twin N is called through via(N % 4), which tells its true name.
 * With an argument, it first spins until it gets a line of input.
 */
public class Twins {
    public static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();

    public static class Twin0000 implements LongUnaryOperator {
        static long spin(long x) {
            for (int i = 0; i < 20_000; i++) {
                x = x * 31 + (x >>> 7);
            }
            return x;
        }

        @Override
        public long applyAsLong(long end) {
            long x = 1;
            while (CLOCK.getCurrentThreadCpuTime() < end) {
                x = spin(x);
            }
            return x;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static volatile long sink;

    static long via0(LongUnaryOperator twin, long end) { return twin.applyAsLong(end); }
    static long via1(LongUnaryOperator twin, long end) { return twin.applyAsLong(end); }
    static long via2(LongUnaryOperator twin, long end) { return twin.applyAsLong(end); }
    static long via3(LongUnaryOperator twin, long end) { return twin.applyAsLong(end); }

    static void live(String template, int number) throws Exception {
        String renamed = template.replace("Twins$Twin0000", String.format("Other$Twin%04d", number));
        Class<?> loaded = new Loader().define(renamed.getBytes(StandardCharsets.ISO_8859_1));
        LongUnaryOperator twin = (LongUnaryOperator) loaded.getConstructor().newInstance();
        long end = CLOCK.getCurrentThreadCpuTime() + 70_000_000;
        switch (number % 4) {
            case 0: sink = via0(twin, end); break;
            case 1: sink = via1(twin, end); break;
            case 2: sink = via2(twin, end); break;
            default: sink = via3(twin, end);
        }
    }

    public static void main(String[] args) throws Exception {
        InputStream in = Twins.class.getResourceAsStream("Twins$Twin0000.class");
        byte[] bytes = new byte[in.available()];
        new DataInputStream(in).readFully(bytes);
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        if (args != null && args.length > 0) {
            System.out.println("ready");
            while (System.in.available() == 0) {
                sink = Twin0000.spin(sink);
            }
        }
        for (int number = 1;; number++) {
            live(template, number % 10_000);
            System.gc();
            System.out.println("unloaded " + number);
        }
    }
}
