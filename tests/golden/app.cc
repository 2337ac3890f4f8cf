// What the golden recordings sample. It uses no library, so that they need only this one small
// file.
#include <sys/syscall.h>

#define FRAME __attribute__((noipa))

static volatile long sink;
static volatile char pages[4 * 4096];

static inline long call(long number, long first = 0, long second = 0, long third = 0)
{
	register long fourth asm("r10") = 0;

	asm volatile("syscall"
		     : "+a"(number)
		     : "D"(first), "S"(second), "d"(third), "r"(fourth)
		     : "rcx", "r11", "memory");
	return number;
}

namespace shop
{
template <typename Price> struct Till {
	FRAME static void add(Price price)
	{
		for (volatile int i = 0; i < 200000; i++)
			sink += price;
	}
};

FRAME void sell(int count)
{
	for (int i = 0; i < count; i++) {
		Till<int>::add(i);
		Till<long>::add(i);
	}
	sink++;
}
} // namespace shop

extern "C" FRAME void touch_pages()
{
	for (unsigned i = 0; i < sizeof(pages); i += 4096)
		pages[i] = 1;
}

extern "C" FRAME void run()
{
	if (call(SYS_fork)) {
		call(SYS_wait4, -1);
		touch_pages();
	} else {
		call(SYS_prctl, 15 /* PR_SET_NAME */, (long)"the child");
	}
	shop::sell(8);
	call(SYS_close, 1000);
	call(SYS_exit);
}

asm(".globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined rip\n"
    "xor %ebp, %ebp; call run; hlt; .cfi_endproc; .size _start, . - _start");
