/* Arguments and results of several types. It needs no C library, so it also builds with -m32. */
#define FUNCTION __attribute__((noinline))

static volatile long sink;

FUNCTION int mixed(int a, double ratio, unsigned char b, long long c, const char *text, short d)
{
	sink = a + (int)ratio + b + (long)c + *text;
	return d;
}

FUNCTION void nothing(void)
{
	sink++;
}

FUNCTION long many(long a, long b, long c, long d, long e, long f, long g, long h, int i)
{
	return a + b + c + d + e + f + g + h + i;
}

/* With optimization, a 32-bit compiler passes these in registers. */
static FUNCTION int local(int a, int b)
{
	return a * b + (int)sink;
}

int main(void)
{
	sink = mixed(-1, 0.5, 200, -5000000000, "select 1", -4);
	nothing();
	sink = many(1, 2, 3, 4, 5, 6, 7, 8, -9);
	sink = -3;
	sink = local((int)sink, (int)sink + 14);
#ifdef __i386__
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
#endif
	return 0;
}
