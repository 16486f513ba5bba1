import javax.tools.ToolProvider;

/** Runs javac with these arguments again and again, as a build server does. */
public class Again {
    public static void main(String[] args) {
        while (ToolProvider.getSystemJavaCompiler().run(null, null, null, args) == 0)
            System.out.println("round");
        System.exit(1);
    }
}
