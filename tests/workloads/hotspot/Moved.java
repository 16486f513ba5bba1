import java.util.concurrent.locks.LockSupport;

/**
 * Sleeping threads whose names lie among garbage, while the collector compacts the heap again and
 * again, and other data takes the places that they have left.
 */
public class Moved {
    static final int THREADS = 100;
    static final Object[] KEPT = new Object[400_000];

    static void replaceKept(int from, int to) {
        for (int i = from; i < to; i++) {
            KEPT[i] = new int[] { 0x41424344, 7, 0x45464748, 9 };
        }
    }

    static void sleep() {
        for (;;) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws Exception {
        int share = KEPT.length / THREADS;
        Thread[] threads = new Thread[THREADS];
        for (int i = 0; i < THREADS; i++) {
            threads[i] = new Thread(Moved::sleep, "sleeper " + (100 + i) + " of the pool");
            threads[i].start();
        }
        for (int round = 0;; round++) {
            for (int i = 0; i < THREADS; i++) {
                replaceKept(i * share, (i + 1) * share);
                threads[i].setName(new String(threads[i].getName().toCharArray()));
            }
            replaceKept(0, KEPT.length);
            System.gc();
            if (round == 2) {
                System.out.println("ready");
            }
        }
    }
}
