public class Hot {
    static long hotFunction(long seed) {
        for (int i = 0; i < 1000000; i++) seed = seed * 31 + (seed >> 7) + i;
        return seed;
    }

    public static void main(String[] args) {
        long seed = 1;
        for (int i = 0; i < 400; i++) seed = hotFunction(seed);
        System.exit(seed == 0 ? 1 : 0);
    }
}
