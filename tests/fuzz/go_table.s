# A seed: a Go binary of one function with one inlined call, as real ones are too large to mutate.
	.text
	.globl main
main:	.skip 1024

	.section .gopclntab, "a"
	.balign 8
header:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 1, 1, 0, names - header, units - header, paths - header, values - header, index - header
names:	.asciz "main.main"
callee:	.asciz "main.inlined"
units:	.long 0
paths:	.asciz "main.go"
# Each table has pairs of a change of its value and a size of code.
values:	.byte 0
sizes:	.byte 2, 4, 16, 0xfc, 7, 0
files:	.byte 2, 0x80, 8, 0
lines:	.byte 8, 4, 6, 0xfc, 7, 0
calls:	.byte 0, 4, 2, 0xfc, 7, 0
	.balign 4
index:	.long 0, function - index, 1024
function:
	.long 0, 0, 0, 0, sizes - values, files - values, lines - values, 3, 0, 3
	.byte 0, 0, 0, 4
	.long 0, 0, calls - values, -1, -1, -1, 0
tree:	.long 0, callee - names, 0, 5

	.section .go.module, "aw"
	.quad header, names
	.skip 8 * 18
	.quad main, main + 1024, main
	.skip 8 * 17
	.quad tree
	.skip 8 * 7
