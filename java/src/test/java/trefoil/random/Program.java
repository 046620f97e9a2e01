package trefoil.random;

/**
 * One generated program.
 *
 * @param debug javac's option for debug information, or empty for its default
 * @param source the class with the method {@code run}, in the syntax of its release
 * @param caller a class that draws the arguments from {@link Inputs}, and wraps the call in a lambda
 */
record Program(long seed, int release, String debug, String source, String caller) {
    static final String PACKAGE = "generated";

    static String className(long seed) {
        return "Program" + Long.toUnsignedString(seed);
    }

    static String callerName(long seed) {
        return "Caller" + Long.toUnsignedString(seed);
    }

    /** Both sources, with the line numbers that stack traces mention. */
    String listing() {
        StringBuilder text = new StringBuilder("// seed " + seed + ", javac --release " + release + " " + debug + "\n");
        int number = 0;
        for (String line : source.split("\n")) text.append("/*%4d */ %s\n".formatted(++number, line));
        return text + "\n" + caller;
    }
}
