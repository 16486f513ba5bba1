import java.nio.ByteBuffer;

/** After a line of input, makes direct buffers on one line, and prints its number and their bytes. */
public class Buffers {
    static final int COUNT = 20, SIZE = 4 << 20;

    static int lineOf(ByteBuffer buffer) {
        return new Throwable().getStackTrace()[1].getLineNumber();
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read();
        int line = 0;
        for (int i = 0; i < COUNT; i++) {
            line = lineOf(ByteBuffer.allocateDirect(SIZE));
        }
        System.out.println(line + " " + COUNT * SIZE);
        System.in.read();
    }
}
