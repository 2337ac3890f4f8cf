/* Spins while the frame pointer's register points to a password, as any register may. */

static const char *volatile password;

__attribute__((noinline)) static void spin(void)
{
	unsigned long count = 100000000;

#ifdef __x86_64__
	__asm__ volatile("mov %1, %%rbp; 1: dec %0; jnz 1b"
			 : "+r"(count)
			 : "r"(password)
			 : "rbp", "cc");
#else
	__asm__ volatile("mov x29, %1; 1: subs %0, %0, 1; b.ne 1b"
			 : "+r"(count)
			 : "r"(password)
			 : "x29", "cc");
#endif
}

int main(void)
{
	_Alignas(16) char text[] = "passwordhunter22";

	password = text;
	spin();
	password = 0;
	return 0;
}
