// The call chain of chain.c, run as many times as the argument says.
public class Chain {
    static long leaf(long seed) {
        for (int i = 0; i < 2000; i++) seed = seed * 31 + (seed >> 7) + i;
        return seed;
    }

    static long middle(long seed) { return leaf(seed) + 1; }

    static long outer(long seed) { return middle(seed) + 1; }

    public static void main(String[] args) {
        long seed = 1;
        // The JVM's interpreter has no names to give, so the calls are many, and soon compiled.
        for (int i = 0; i < 10000; i++) seed = outer(seed);
        System.out.println("compiled");
        for (int left = Integer.parseInt(args[0]); left > 0; left--) seed = outer(seed);
        System.exit(seed == 0 ? 1 : 0);
    }
}
