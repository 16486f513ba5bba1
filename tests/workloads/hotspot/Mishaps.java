import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** With "redefine", keeps replacing the class that it runs. With "corrupt", spoils its own stack. */
public class Mishaps {
    static class Mutant {
        static long spin(long x) {
            for (int i = 0; i < 20_000; i++) {
                x = x * 31 + (x >>> 7);
            }
            return x;
        }

        static long work(long x) {
            for (int i = 0; i < 300; i++) {
                x = spin(x);
            }
            return x;
        }
    }

    static volatile long sink;

    static native void redefine(Class<?> old, byte[] bytes);

    /** Overwrites the method in its interpreted caller's frame, prints "ready", and never returns. */
    static native void spoilCaller(long method);

    static void victim(long method) {
        spoilCaller(method);
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("mishaps");
        if (args[0].equals("corrupt")) {
            victim(Long.decode(args[1]));
        }
        InputStream in = Mishaps.class.getResourceAsStream("Mishaps$Mutant.class");
        byte[] bytes = new byte[in.available()];
        new DataInputStream(in).readFully(bytes);
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        for (int version = 0;; version++) {
            String text = template.replace("Mishaps.java", String.format("V%06d.java", version));
            redefine(Mutant.class, text.getBytes(StandardCharsets.ISO_8859_1));
            sink = Mutant.work(sink);
            if (version == 3) {
                System.out.println("ready");
            }
        }
    }
}
