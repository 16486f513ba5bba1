import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/**
 * Virtual threads that wait for good, in many ways and in every kind of container. The argument is
 * the number of threads in each of the large containers. With a second, garbage is then made and
 * collected without end. It is compiled for JDK 8, so it reaches the newer classes by reflection.
 */
public class Unmounted {
    interface Body {
        void run() throws Exception;
    }

    static final Map<Thread, Boolean> WAITERS = new ConcurrentHashMap<>();
    static final Object HELD = new Unmounted();
    static final Lock MUTEX = new ReentrantLock();
    static final ReentrantReadWriteLock TABLE = new ReentrantReadWriteLock();
    static final StampedLock STAMPED = new StampedLock();
    static final List<Object> KEPT = new ArrayList<>();
    static final Object[] GARBAGE = new Object[50_000];
    static volatile boolean isWarm;
    static int expected;

    static ThreadFactory virtual(String prefix) throws Exception {
        Class<?> type = Class.forName("java.lang.Thread$Builder");
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        if (prefix != null) {
            type.getMethod("name", String.class, long.class).invoke(builder, prefix, 0L);
        }
        return (ThreadFactory) type.getMethod("factory").invoke(builder);
    }

    static ExecutorService perTask(ThreadFactory factory) throws Exception {
        Method method = Executors.class.getMethod("newThreadPerTaskExecutor", ThreadFactory.class);
        return (ExecutorService) method.invoke(null, factory);
    }

    static Runnable task(Body body) {
        return () -> {
            try {
                body.run();
            } catch (Exception e) {
                e.printStackTrace();
                System.exit(1);
            }
        };
    }

    static void arrive() {
        WAITERS.put(Thread.currentThread(), true);
    }

    static void start(String name, Body body) throws Exception {
        expected++;
        virtual(name).newThread(task(body)).start();
    }

    static void stay() {
        arrive();
        for (;;) {
            LockSupport.park();
        }
    }

    static void inRoot() { stay(); }
    static void inExecutor() { stay(); }
    static void inSmallExecutor() { stay(); }
    static void inPool() { stay(); }
    static void inScope() { stay(); }
    static void inInnerScope() { stay(); }

    /** The class has a constructor up to JDK 24, and a factory after that. */
    static void forkAndJoin(int count, Body body) throws Exception {
        Class<?> type = Class.forName("java.util.concurrent.StructuredTaskScope");
        Object scope = type.isInterface() ? type.getMethod("open").invoke(null) : type.newInstance();
        for (int i = 0; i < count; i++) {
            type.getMethod("fork", Callable.class).invoke(scope, Executors.callable(task(body)));
        }
        arrive();
        type.getMethod("join").invoke(scope);
    }

    /** Yielding on the way down leaves the frames in several chunks. */
    static int descend(int depth) {
        if (depth % 50 == 0) {
            Thread.yield();
        }
        if (depth == 0 && isWarm) {
            stay();
        }
        return depth == 0 ? 0 : descend(depth - 1) + 1;
    }

    static void atLock(Lock lock) {
        arrive();
        lock.lock();
    }

    static void atMonitor() {
        arrive();
        synchronized (HELD) {
            isWarm = true;
        }
    }

    static void inWait(Object monitor) throws Exception {
        synchronized (monitor) {
            arrive();
            monitor.wait();
        }
    }

    static void onCondition() throws Exception {
        Lock lock = new ReentrantLock();
        lock.lock();
        arrive();
        lock.newCondition().await();
    }

    static void onSocket() throws Exception {
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket socket = new Socket(server.getInetAddress(), server.getLocalPort());
        KEPT.add(server.accept());
        arrive();
        socket.getInputStream().read();
    }

    static void startEachKind() throws Exception {
        MUTEX.lock();
        TABLE.writeLock().lock();
        STAMPED.writeLock();
        start("sleep é世 ", () -> { arrive(); Thread.sleep(1L << 40); });
        start("queue", () -> { arrive(); new LinkedBlockingQueue<>().take(); });
        start("latch", () -> { arrive(); new CountDownLatch(1).await(); });
        start("semaphore", () -> { arrive(); new Semaphore(0).acquire(); });
        start("condition", Unmounted::onCondition);
        start("socket", Unmounted::onSocket);
        start("mutex", () -> atLock(MUTEX));
        start("reader", () -> atLock(TABLE.readLock()));
        start("stamped", () -> atLock(STAMPED.asWriteLock()));
        start("deep", () -> descend(300));
        /* Before JDK 24, these would keep their carriers. */
        if (Integer.parseInt(System.getProperty("java.specification.version")) >= 24) {
            start("monitor", Unmounted::atMonitor);
            start("wait", () -> inWait(new Object()));
        }
    }

    static void fillContainers(int count) throws Exception {
        ExecutorService executor = perTask(virtual(null));
        ExecutorService pool = Executors.newFixedThreadPool(3, virtual("pool"));
        ExecutorService platform = perTask(Executors.defaultThreadFactory());
        for (int i = 0; i < count; i++) {
            start(null, Unmounted::inRoot);
            executor.execute(Unmounted::inExecutor);
            makeGarbage(20);
        }
        for (int i = 0; i < 40; i++) {
            perTask(virtual(null)).execute(Unmounted::inSmallExecutor);
        }
        for (int i = 0; i < 3; i++) {
            pool.execute(Unmounted::inPool);
        }
        platform.execute(Unmounted::stay);
        new Thread(task(() -> forkAndJoin(count, Unmounted::inScope))).start();
        start("owner", () -> forkAndJoin(2, () -> forkAndJoin(count, Unmounted::inInnerScope)));
        expected += count + 40 + 3 + 1 + (1 + count) + 2 * (1 + count);
    }

    static void makeGarbage(int count) {
        for (int i = 0; i < count; i++) {
            GARBAGE[(int) (Math.random() * GARBAGE.length)] = new long[] { -1, 3, 1L << 40, 7 };
        }
    }

    static boolean allWait() {
        return WAITERS.size() == expected
            && WAITERS.keySet().stream().noneMatch(t -> t.getState() == Thread.State.RUNNABLE);
    }

    public static void main(String[] args) throws Exception {
        Thread warmer = virtual(null).newThread(() -> {
            for (int i = 0; i < 300; i++) {
                descend(300);
            }
        });
        warmer.start();
        warmer.join();
        isWarm = true;
        synchronized (HELD) {
            startEachKind();
            fillContainers(Integer.parseInt(args[0]));
            /* One may have been seen in a brief wait on its way, so all are seen three times. */
            for (int seen = 0; seen < 3; seen = allWait() ? seen + 1 : 0) {
                Thread.sleep(50);
            }
            System.out.println("ready");
            while (args.length > 1) {
                makeGarbage(100_000);
                System.gc();
                makeGarbage(300_000);
                Thread.sleep(20);
            }
            System.in.read();
        }
    }
}
