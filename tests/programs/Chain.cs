// The call chain of chain.c. Each method has a loop, without which .NET may give it no frame.
using System.Runtime.CompilerServices;

static class Chain {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long leaf(long seed) {
        for (int i = 0; i < 100000; i++) seed = seed * 31 + (seed >> 7) + i;
        return seed;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long middle(long seed) {
        for (int i = 0; i < 10; i++) seed = leaf(seed) + 1;
        return seed;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long outer(long seed) {
        for (int i = 0; i < 10; i++) seed = middle(seed) + 1;
        return seed;
    }

    static int Main() {
        long seed = 1;
        for (int i = 0; i < 25; i++) seed = outer(seed);
        return seed == 0 ? 1 : 0;
    }
}
