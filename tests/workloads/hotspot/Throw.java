/**
 * Throws in every way that the VM has, each way once a round and from a method of its own.
 *
 * <p>Usage: Throw ROUNDS [wait]. With "wait", it reads a line first.
 */
public class Throw {
    static class Plain extends IllegalStateException {
        Plain() {
            this("plain");
        }

        Plain(String message) {
            super(message);
        }
    }

    static class Traceless extends RuntimeException {
        Traceless() {
            super(null, null, false, false);
        }
    }

    static class Reused extends RuntimeException {}

    static class Fragile {
        Fragile() {
            throw new UnsupportedOperationException(); // constructor
        }
    }

    static final Reused REUSED = new Reused();
    static final Object LOCK = new Object();
    static int[] nothing, empty = {};
    static int zero, cleanups, caught;

    static void explicit() {
        throw new Plain(); // explicit
    }

    static void local() {
        try {
            throw new IllegalArgumentException(); // local
        } catch (IllegalArgumentException e) {
            caught++;
        }
    }

    /** One throw passes a finally, a monitor and a handler of another class in each frame. */
    static void deep(int depth) {
        if (depth == 0) throw new SecurityException(); // deep
        try {
            synchronized (LOCK) {
                deep(depth - 1);
            }
        } catch (Plain e) {
            caught = -1;
        } finally {
            cleanups++;
        }
    }

    static void wrapped() {
        try {
            Integer.parseInt("x"); // cause
        } catch (NumberFormatException e) {
            throw new IllegalMonitorStateException(e.getMessage()); // wrapped
        }
    }

    static int implicit(int way) {
        if (way == 0) return nothing.length; // null
        if (way == 1) return empty[way]; // bounds
        return way / zero; // division
    }

    static void inNative() {
        System.arraycopy(LOCK, 0, empty, 0, 1); // native
    }

    static void traceless() {
        throw new Traceless(); // traceless
    }

    static void reused() {
        throw REUSED; // reused
    }

    static void cleanUpAfter(boolean reuses) {
        try {
            if (reuses) reused();
            else traceless();
        } finally {
            cleanups++;
        }
    }

    static void attempt(int way) {
        try {
            switch (way) {
                case 0: case 1: case 2: implicit(way); break;
                case 3: explicit(); break;
                case 4: local(); break;
                case 5: deep(3); break;
                case 6: wrapped(); break;
                case 7: new Fragile(); break;
                case 8: inNative(); break;
                default: cleanUpAfter(way == 9);
            }
        } catch (RuntimeException e) {
            caught++;
        }
    }

    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);

        if (args.length > 1) {
            System.out.println("ready");
            System.in.read();
        }
        for (int i = 0; i < rounds * 11; i++) attempt(i % 11);
        System.out.println("caught " + caught);
        System.in.read();
    }
}
