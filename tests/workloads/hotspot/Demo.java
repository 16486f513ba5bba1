import java.util.HashMap;
import java.util.Map;

/** What `make demo` profiles: Java calls C, which calls Java, with no flag given to the JVM. */
public class Demo {
    static final Map<Integer, Integer> counts = new HashMap<>();

    /** Sorts the values with libc's qsort, which asks {@link #compare} about each pair. */
    static native void sortInC(int[] values);

    /** Reads random bytes from the kernel into the values. */
    static native void fillInC(int[] values);

    static int digitSum(int value) {
        int sum = 0;
        for (int rest = Math.abs(value); rest > 0; rest /= 10) {
            sum += rest % 10;
        }
        return sum;
    }

    static int compare(int left, int right) {
        return Integer.compare(digitSum(left), digitSum(right));
    }

    static void tally(int[] values) {
        for (int value : values) {
            counts.merge(value & 0xffff, 1, Integer::sum);
        }
    }

    static void round(int[] many, int[] few) {
        fillInC(many);
        tally(many);
        System.arraycopy(many, 0, few, 0, few.length);
        sortInC(few);
    }

    public static void main(String[] args) {
        System.loadLibrary("demo");
        int[] many = new int[20_000];
        int[] few = new int[400];
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L;
        while (System.nanoTime() < end) {
            round(many, few);
        }
    }
}
