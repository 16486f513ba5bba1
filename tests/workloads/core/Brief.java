import java.util.stream.IntStream;

/** Runs many different methods for a moment, so that a small code cache is filled and reused. */
public class Brief {
    public static void main(String[] arguments) {
        long end = System.nanoTime() + 1_500_000_000L;
        int total = 0;
        while (System.nanoTime() < end) {
            total += IntStream.range(0, 200)
                    .mapToObj(i -> String.format("%x %.2f", i, i / 3.0))
                    .filter(text -> text.matches(".*[a-f] .*"))
                    .sorted()
                    .mapToInt(String::hashCode)
                    .sum();
        }
        System.exit(total == 1 ? 1 : 0);
    }
}
