import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/**
 * Loads look-alike classes from memory one after another, runs each for 70 ms and unloads it, so
 * that the next takes its addresses. The argument is a folder with TwinN.dex for N from 0 to 3, which
 * tests/live/art_truth.py makes. TwinN is called through viaN, which tells its true name.
 */
public class Twins {
    static volatile long sink;

    static long via0(LongUnaryOperator twin, long end) { return twin.applyAsLong(end); }
    static long via1(LongUnaryOperator twin, long end) { return twin.applyAsLong(end); }
    static long via2(LongUnaryOperator twin, long end) { return twin.applyAsLong(end); }
    static long via3(LongUnaryOperator twin, long end) { return twin.applyAsLong(end); }

    static void live(String folder, int number) throws Exception {
        byte[] dex = Files.readAllBytes(Paths.get(folder, "Twin" + number + ".dex"));
        ClassLoader loader = (ClassLoader) Class.forName("dalvik.system.InMemoryDexClassLoader")
            .getConstructor(ByteBuffer.class, ClassLoader.class)
            .newInstance(ByteBuffer.wrap(dex), null);
        Object twin = loader.loadClass("Twin" + number).getConstructor().newInstance();
        long end = System.nanoTime() + 70_000_000;
        switch (number) {
            case 0: sink = via0((LongUnaryOperator) twin, end); break;
            case 1: sink = via1((LongUnaryOperator) twin, end); break;
            case 2: sink = via2((LongUnaryOperator) twin, end); break;
            default: sink = via3((LongUnaryOperator) twin, end);
        }
    }

    public static void main(String[] args) throws Exception {
        for (int count = 1;; count++) {
            live(args[0], count % 4);
            Runtime.getRuntime().gc();
            System.runFinalization();
            System.out.println("unloaded " + count);
        }
    }
}
