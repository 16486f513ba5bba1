import java.io.File;
import java.util.Map;
import java.util.TreeMap;
import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.IMCThread;
import org.openjdk.jmc.common.item.Attribute;
import org.openjdk.jmc.common.item.IAttribute;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IMemberAccessor;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.common.unit.UnitLookup;
import org.openjdk.jmc.common.util.FormatToolkit;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints what ReadWithJdk does, by the parser of JDK Mission Control. */
public class ReadWithJmc {
    static final IAttribute<IQuantity> WEIGHT = Attribute.attr("weight", "", UnitLookup.NUMBER);

    public static void main(String[] args) throws Exception {
        Map<String, Long> stacks = new TreeMap<>();
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(args[0]))) {
            if (JfrAttributes.EVENT_STACKTRACE.getAccessor(items.getType()) != null) {
                items.forEach(item -> stacks.merge(fold(items, item), weight(items, item), Long::sum));
            }
        }
        stacks.forEach((stack, weight) -> System.out.println(stack + " " + weight));
    }

    static <T> T get(IAttribute<T> attribute, IItemIterable items, IItem item) {
        IMemberAccessor<T, IItem> accessor = attribute.getAccessor(items.getType());
        return accessor == null ? null : accessor.getMember(item);
    }

    static long weight(IItemIterable items, IItem item) {
        IQuantity duration = get(JfrAttributes.DURATION, items, item);
        IQuantity weight = get(WEIGHT, items, item);
        if (duration != null && duration.doubleValue() > 0) {
            return Math.round(duration.doubleValueIn(UnitLookup.MICROSECOND));
        }
        return weight == null ? 1 : weight.longValue();
    }

    static String fold(IItemIterable items, IItem item) {
        IMCStackTrace stack = get(JfrAttributes.EVENT_STACKTRACE, items, item);
        IMCThread thread = get(JfrAttributes.EVENT_THREAD, items, item);
        String text = "";
        for (IMCFrame frame : stack.getFrames()) {
            // Its views name a method so, which fails on a class or descriptor that is malformed.
            FormatToolkit.getHumanReadable(frame.getMethod()).length();
            text = ";" + frame.getMethod().getMethodName().replace(';', ':') + text;
        }
        return thread.getThreadName().replace(';', ':') + text;
    }
}
