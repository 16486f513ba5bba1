import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.locks.LockSupport;

/**
 * 64 virtual threads that descend once, and then work and block in turn at the bottom. The arguments
 * are how they block, the depth and the work. With a fourth, they start after a line of input.
 */
public class Blocking implements Runnable {
    static final Object MONITOR = new Object();
    static String how;
    static int depth;
    static int work;
    static ServerSocket server;
    static volatile long sink;

    Socket socket;

    static long spin(long x) {
        for (int i = 0; i < work; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    void block() throws Exception {
        if (how.equals("yield")) {
            Thread.yield();
        } else if (how.equals("park")) {
            LockSupport.parkNanos(1000);
        } else if (how.equals("sleep")) {
            Thread.sleep(1);
        } else if (how.equals("wait")) {
            synchronized (MONITOR) {
                MONITOR.wait(1);
            }
        } else {
            socket.getOutputStream().write(1);
            sink = socket.getInputStream().read();
        }
    }

    void bottom() throws Exception {
        for (;;) {
            sink = spin(sink);
            block();
        }
    }

    void descend(int left) throws Exception {
        if (left == 1) {
            bottom();
        } else {
            descend(left - 1);
        }
    }

    @Override
    public void run() {
        try {
            descend(depth);
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    static class Echo implements Runnable {
        Socket socket;

        @Override
        public void run() {
            try {
                for (;;) {
                    socket.getOutputStream().write(socket.getInputStream().read());
                }
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static void start(Runnable task) throws Exception {
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
    }

    public static void main(String[] args) throws Exception {
        how = args[0];
        depth = Integer.parseInt(args[1]);
        work = Integer.parseInt(args[2]);
        System.out.println("ready");
        if (args.length > 3) {
            System.in.read();
        }
        for (int i = 0; i < 64; i++) {
            Blocking task = new Blocking();
            if (how.equals("socket")) {
                InetAddress here = InetAddress.getLoopbackAddress();
                server = i == 0 ? new ServerSocket(0, 1, here) : server;
                task.socket = new Socket(here, server.getLocalPort());
                Echo echo = new Echo();
                echo.socket = server.accept();
                start(echo);
            }
            start(task);
        }
        Thread.sleep(Long.MAX_VALUE);
    }
}
