/** Makes the JVM walk a stack while a native method is under way on it. */
public class Walker {
	public static void main(String[] arguments) throws Exception {
		System.out.println("ready");
		System.in.read();
		for (int i = 0; i < 100; i++) {
			if (!new Throwable().getStackTrace()[0].getMethodName().equals("main"))
				System.exit(1);
			if (i % 25 == 0)
				System.gc();
		}
	}
}
