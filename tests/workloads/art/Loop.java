/** A method that never returns, so that only on-stack replacement can compile it. */
public class Loop {
    static volatile long sink;

    static void forever() {
        for (long x = 1;; sink = x) {
            x = x * 31 + (x >>> 7);
        }
    }

    public static void main(String[] args) {
        System.out.println("ready");
        forever();
    }
}
