public class Chain {
    static volatile long sink;

    static void leaf() {
        for (int i = 0; i < 20_000_000; i++)
            sink++;
    }

    static void middle() {
        leaf();
    }

    static void outer() {
        middle();
    }

    public static void main(String[] args) throws java.io.IOException {
        outer();
        System.in.read();
    }
}
