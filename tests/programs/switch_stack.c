/*
 * Runs spin() where the CFI leads to a caller that cannot be right. For x86-64.
 *
 *	stale	on another stack, which is full of old return addresses into innocent()
 *	inside	with a return address that is in innocent(), but after no call
 *	data	with a return address that is not in code
 *
 * With "operand" the CFI is right, though a constant has the bytes of a load of the stack pointer.
 */
#include <string.h>

void call_on_stack(void *top), call_with_return(void *address), innocent(void);
void call_after_operand(void);
extern char after_call[];

static void *other_stack[1024];

__attribute__((used)) static void spin(void)
{
	for (volatile int i = 0; i < 50000000; i++)
		;
}

#define FUNCTION(name, body)                                                                       \
	__asm__(".text; .type " #name ", @function; " #name ": .cfi_startproc; " body              \
		"; .cfi_endproc; .size " #name ", . - " #name)

FUNCTION(innocent, "nop; nop; nop; call spin; after_call: ret");
FUNCTION(call_on_stack, "push %rbx; .cfi_adjust_cfa_offset 8; mov %rsp, %rbx; mov %rdi, %rsp;"
			"call spin; mov %rbx, %rsp; pop %rbx; .cfi_adjust_cfa_offset -8; ret");
FUNCTION(call_with_return, "push %rdi; call spin; pop %rdi; ret");
FUNCTION(call_after_operand, "cmp $0xc48948, %eax; cmp $0xe48348, %edi; call spin; ret");

int main(int argc, char **argv)
{
	for (int i = 0; i < 1024; i++)
		other_stack[i] = after_call;
	if (!strcmp(argv[1], "stale"))
		call_on_stack(other_stack + 512);
	else if (!strcmp(argv[1], "operand"))
		call_after_operand();
	else
		call_with_return(!strcmp(argv[1], "inside") ? after_call - 6 : (void *)argv);
	return 0;
}
