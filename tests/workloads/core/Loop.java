/** One hot loop, one call that is never inlined, and one deoptimisation. */
public class Loop {
    static int sink;

    static int square(int x) {
        return x * x % 1000003;
    }

    static int apart(int x) {
        return x + 1;
    }

    static int hot(int[] values, boolean rare) {
        int sum = apart(values.length);
        if (rare) {
            sink++;
        }
        for (int i = 0; i < values.length; i++) { // the loop
            sum = square(sum + values[i]); // the loop
            sum ^= sum >>> 7; // the loop
        }
        return sum;
    }

    public static void main(String[] arguments) {
        int[] few = new int[20];
        int[] many = new int[100_000];
        for (int i = 0; i < 20_000; i++) {
            sink += hot(few, false);
        }
        sink += hot(few, true);
        for (int i = 0; i < 20_000; i++) {
            sink += hot(few, i % 2 == 0);
        }
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            sink += hot(many, false);
        }
    }
}
