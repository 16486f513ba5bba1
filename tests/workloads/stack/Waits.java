import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.channels.Selector;
import java.util.concurrent.locks.LockSupport;

/** Threads that wait in several ways, and one that computes. The argument is libwaits.so. */
public class Waits {
    interface Body {
        void run() throws Exception;
    }

    static volatile long count;

    static native void inNativeCode();

    static void sleeps() throws Exception {
        Thread.sleep(Long.MAX_VALUE);
    }

    static void parks() {
        while (true) LockSupport.park();
    }

    static void selects() throws Exception {
        Selector.open().select();
    }

    static void accepts() throws Exception {
        new ServerSocket(0, 1, InetAddress.getLoopbackAddress()).accept();
    }

    static void calls() {
        inNativeCode();
    }

    static void computes() {
        while (true) count++;
    }

    static void start(String name, Body body) {
        new Thread(() -> {
            try {
                body.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name).start();
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        start("sleeps", Waits::sleeps);
        start("parks", Waits::parks);
        start("selects", Waits::selects);
        start("accepts", Waits::accepts);
        start("calls", Waits::calls);
        start("computes", Waits::computes);
        System.out.println("ready");
        System.in.read();
    }
}
