/**
 * Prints "ready" once it is warm, and then spins for ever under main, serve, checkout and price.
 * With an argument, it mostly sleeps.
 */
public class Shop {
    static volatile int total;

    static int price(int seed) {
        for (int i = 0; i < 20_000; i++) seed = seed * 31 + (seed >>> 7) + i;
        return seed;
    }

    static int checkout(int seed) {
        return price(seed) + 1;
    }

    static void serve(long orders) {
        for (long i = 0; i < orders; i++) total = checkout(total);
    }

    public static void main(String[] args) throws InterruptedException {
        serve(2_000);
        System.out.println("ready");
        while (args.length > 0) {
            Thread.sleep(500);
            serve(5);
        }
        serve(Long.MAX_VALUE);
    }
}
