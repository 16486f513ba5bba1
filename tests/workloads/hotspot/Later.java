/** Runs Chain, which loads its native library, only after a line of input. */
public class Later {
    public static void main(String[] args) throws Exception {
        System.out.println("waiting");
        while (System.in.available() == 0) {
            Thread.yield();
        }
        Chain.main(args);
    }
}
