import java.nio.file.Paths;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** Prints a JFR file as folded stacks, by jdk.jfr.consumer. Durations are in microseconds. */
public class ReadWithJdk {
    public static void main(String[] args) throws Exception {
        Map<String, Long> stacks = new TreeMap<>();
        try (RecordingFile file = new RecordingFile(Paths.get(args[0]))) {
            while (file.hasMoreEvents()) {
                RecordedEvent event = file.readEvent();
                if (event.hasField("stackTrace")) {
                    stacks.merge(fold(event), weight(event), Long::sum);
                }
            }
        }
        stacks.forEach((stack, weight) -> System.out.println(stack + " " + weight));
    }

    static long weight(RecordedEvent event) {
        if (event.hasField("duration")) {
            return event.getDuration().toNanos() / 1000;
        }
        return event.hasField("weight") ? event.getLong("weight") : 1;
    }

    static String fold(RecordedEvent event) {
        String text = "";
        for (RecordedFrame frame : event.getStackTrace().getFrames()) {
            text = ";" + frame.getMethod().getName().replace(';', ':') + text;
        }
        String field = event.hasField("sampledThread") ? "sampledThread" : "eventThread";
        return event.getThread(field).getJavaName().replace(';', ':') + text;
    }
}
