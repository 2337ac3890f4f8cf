/* instructions x86-64|i386|arm64: checks the probes' decoders against `objdump -dw` on stdin. */
#include "base/buffer.h"
#include "check.h"
#include "symtab/instruction.h"

/* Whether the mnemonic is one of the words, each of which has a space on both sides. */
static bool is(const char *mnemonic, const char *words)
{
	char word[64];

	snprintf(word, sizeof(word), " %s ", mnemonic);
	return strstr(words, word);
}

static enum instruction_kind expected_kind(const char *mnemonic)
{
	if (is(mnemonic, " ret retq retaa retab "))
		return INSTRUCTION_RETURN;
	if (is(mnemonic, " bl blr call callq "))
		return INSTRUCTION_CALL;
	if (is(mnemonic, " b br jmp jmpq "))
		return INSTRUCTION_JUMP;
	if (mnemonic[0] == 'j' || starts_with(mnemonic, "b.") ||
	    is(mnemonic, " cbz cbnz tbz tbnz loop xbegin "))
		return INSTRUCTION_BRANCH;
	return is(mnemonic, " ud1 ud2 udf hlt ") ? INSTRUCTION_TRAP : INSTRUCTION_PLAIN;
}

/* A line is "ADDRESS:\tBYTES\tTEXT". Returns whether it held an instruction. */
static bool check_line(char *line, const char *machine)
{
	AUTO(buffer_release) struct buffer code = {};
	bool is_arm64 = !strcmp(machine, "arm64");
	char *address = strsep(&line, "\t"), *bytes = strsep(&line, "\t"), *mnemonic;

	if (!line || strstr(line, "(bad)") || line[0] == '.')
		return false;
	for (char *word; (word = strtok_r(bytes, " ", &bytes));)
		buffer_add(&code, &(uint32_t){ strtoul(word, NULL, 16) }, strlen(word) / 2);
	do
		mnemonic = strtok_r(line, " \t\n", &line);
	while (mnemonic && is(mnemonic, " rep repz bnd notrack data16 addr32 rex.W cs ds "));
	/* objdump joins fwait to the instruction after it. */
	if (!mnemonic || !code.data || (!is_arm64 && (uint8_t)code.data[0] == 0x9b))
		return false;
	size_t size = code.size;
	uint64_t at = strtoull(address, NULL, 16);

	buffer_fill(&code, 0, 16);
	struct instruction got =
		is_arm64 ? decode_arm64(buffer_bytes(&code), at)
			 : decode_x86(buffer_bytes(&code), at, !strcmp(machine, "x86-64"));
	char *label = strstr(line, " <");
	const char *target = label ? memrchr(line, ' ', label - line) : NULL;

	if (got.size != size ||
	    (got.kind == INSTRUCTION_PADDING ? INSTRUCTION_PLAIN : got.kind) !=
		    expected_kind(mnemonic) ||
	    (got.target && got.target != strtoull(target ?: line, NULL, 16))) {
		fprintf(stderr, "%s %s %s: size %u, kind %d, target %lx\n", address, mnemonic, line,
			got.size, got.kind, got.target);
		abort();
	}
	return true;
}

int main(int argc, char **argv)
{
	AUTO_FREE char *line = NULL;
	size_t capacity = 0, count = 0;

	CHECK(argc == 2);
	while (getline(&line, &capacity, stdin) > 0)
		count += check_line(line, argv[1]);
	CHECK(count > 1000);
	return 0;
}
