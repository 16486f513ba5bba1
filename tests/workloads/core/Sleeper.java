/** Sleeps as often and as long as it is told to, and prints how long that really took. */
public class Sleeper {
    static long nap(int milliseconds) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(milliseconds);
        return System.nanoTime() - start;
    }

    public static void main(String[] arguments) throws InterruptedException {
        long slept = 0;
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            slept += nap(Integer.parseInt(arguments[1]));
        }
        System.out.println("slept " + slept);
    }
}
