import java.nio.ByteBuffer;

/** Makes direct buffers on one line, prints its number and their bytes, and waits for input. */
public class Buffers {
    static final int COUNT = 20, SIZE = 4 << 20;

    static int lineOf(ByteBuffer buffer) {
        return new Throwable().getStackTrace()[1].getLineNumber();
    }

    public static void main(String[] args) throws Exception {
        int line = 0;
        for (int i = 0; i < COUNT; i++) {
            line = lineOf(ByteBuffer.allocateDirect(SIZE));
        }
        System.out.println(line + " " + COUNT * SIZE);
        System.in.read();
    }
}
