/**
 * Virtual threads that yield at the bottom of a deep stack, work there, and climb out again. The
 * arguments are the depth and the work between yields. It prints the threads' ids when it is warm.
 */
public class Virtual implements Runnable {
    static int depth;
    static int work;
    static volatile int sink;
    static volatile int rounds;

    static int spin(int x) {
        for (int i = 0; i < work; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    static int bottom(int x) {
        for (int i = 0; i < 20; i++) {
            Thread.yield();
            x = spin(x);
        }
        return x;
    }

    /** Some of its arguments go on the stack, where frozen frames overlap. */
    static int odd(int left, int a, int b, int c, int d, int e, int f, int g) {
        return even(left - 1) + a + b + c + d + e + f + g;
    }

    static int even(int left) {
        return left == 0 ? bottom(sink) : odd(left - 1, left, 2, 3, 4, 5, 6, 7) + 1;
    }

    @Override
    public void run() {
        for (;;) {
            sink = even(depth);
            rounds++;
        }
    }

    @SuppressWarnings("deprecation")
    public static void main(String[] args) throws Exception {
        depth = Integer.parseInt(args[0]);
        work = 10;
        StringBuilder ready = new StringBuilder("ready");
        for (int i = 0; i < 4; i++) {
            Object thread = Thread.class.getMethod("startVirtualThread", Runnable.class)
                    .invoke(null, new Virtual());
            ready.append(' ').append(((Thread) thread).getId());
        }
        while (rounds < 300) {
            Thread.sleep(10);
        }
        work = Integer.parseInt(args[1]);
        System.out.println(ready);
        Thread.sleep(Long.MAX_VALUE);
    }
}
