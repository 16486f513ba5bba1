import java.security.MessageDigest;
import java.util.Scanner;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

/** Parks as many virtual threads as asked, beside one that works. Each input line prints the work so far. */
public class Parked {
    public static void main(String[] args) throws Exception {
        var executor = Executors.newVirtualThreadPerTaskExecutor();
        var started = new CountDownLatch(Integer.parseInt(args[0]));
        var never = new CountDownLatch(1);
        var done = new AtomicLong();
        for (long i = started.getCount(); i > 0; i--) {
            executor.submit(() -> {
                started.countDown();
                never.await();
                return null;
            });
        }
        started.await();
        executor.submit(() -> {
            var digest = MessageDigest.getInstance("SHA-256");
            for (byte[] block = new byte[4096]; ; done.incrementAndGet()) {
                block[0] = digest.digest(block)[0];
            }
        });
        System.out.println("ready");
        for (var input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
            System.out.println("work " + done.get());
        }
    }
}
