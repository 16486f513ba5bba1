import java.io.FileOutputStream;
import java.io.IOException;

/** Warms up, prints "ready", and after a line of input makes a known number of writes. */
public class Writer {
    static void audit(FileOutputStream out) throws IOException {
        out.write(new byte[7]);
    }

    static void save(FileOutputStream out) throws IOException {
        out.write(new byte[9]);
    }

    static void serve(FileOutputStream out, int request) throws IOException {
        if (request % 4 == 0) {
            audit(out);
        } else {
            save(out);
        }
    }

    static void serveAll(int requests) throws IOException {
        try (FileOutputStream out = new FileOutputStream("/dev/null")) {
            for (int i = 0; i < requests; i++) {
                serve(out, i);
            }
        }
    }

    public static void main(String[] args) throws IOException {
        serveAll(20000);
        System.out.println("ready");
        System.in.read();
        serveAll(4000);
        System.out.println("done");
        System.in.read(new byte[8]);
    }
}
