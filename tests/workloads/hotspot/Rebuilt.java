import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/** Keeps invalidating the code that it runs in, in which three methods share one frame. */
public class Rebuilt {
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle CURRENT = SITE.dynamicInvoker();
    static volatile int sink;

    static void change(int i) {
        SITE.setTarget(MethodHandles.constant(int.class, i));
    }

    static int inner(int i) throws Throwable {
        if (i % 100_000 == 0) {
            change(i);
        }
        return (int) CURRENT.invokeExact();
    }

    static int middle(int i) throws Throwable {
        return inner(i) + 1;
    }

    static int outer(int i) throws Throwable {
        return middle(i) + 1;
    }

    public static void main(String[] args) throws Throwable {
        System.out.println("ready");
        for (int i = 0;; i++) {
            sink = outer(i);
        }
    }
}
