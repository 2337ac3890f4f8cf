#include "resolve/unwind/cfi.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/sort.h"

enum {
	ENCODING_FORMAT = 0x0f,
	HEADER_ROW_SIZE = 8,
	DIRECT_REGISTERS = DW_OP_reg31 - DW_OP_reg0 + 1,
	REMEMBERED_MAX = 8,
};

struct listed_fde {
	uint64_t start, offset;
};

struct cfi {
	struct bytes section;
	uint64_t address; /* of the section */
	bool is_eh_frame, swap;
	uint8_t address_size;

	/* The index is the linker's, in .eh_frame_hdr, or else our own. */
	struct bytes header_rows;
	uint64_t header_address;
	VEC(struct listed_fde) listed;

	uint8_t register_expressions[DIRECT_REGISTERS]; /* each means "in that register" */
};

/* What several FDEs have in common. */
struct cie {
	uint64_t code_factor, return_address;
	int64_t data_factor;
	uint8_t encoding; /* of the addresses in its FDEs */
	bool has_data;	  /* its FDEs have augmentation data */
	bool is_signal;
	struct bytes program;
};

struct fde {
	struct cie cie;
	uint64_t start, end;
	struct bytes program;
};

static inline uint64_t take_unsigned(struct cursor *in)
{
	return cursor_leb128(in, false);
}

static inline int64_t take_signed(struct cursor *in)
{
	return (int64_t)cursor_leb128(in, true);
}

static inline uint64_t take_encoded(const struct cfi *cfi, struct cursor *in, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return cursor_uint(in, cfi->address_size);
	case DW_EH_PE_uleb128:
		return take_unsigned(in);
	case DW_EH_PE_sleb128:
		return take_signed(in);
	case DW_EH_PE_udata2:
		return cursor_u16(in);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(in);
	case DW_EH_PE_udata4:
		return cursor_u32(in);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(in);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(in);
	default:
		cursor_skip(in, UINT64_MAX);
		return 0;
	}
}

/* Compilers give the address of code either as it is, or relative to the field that holds it. */
static uint64_t take_address(const struct cfi *cfi, struct cursor *in, uint8_t encoding)
{
	uint64_t place = cfi->address + (in->at - cfi->section.data);

	if (encoding & ~(ENCODING_FORMAT | DW_EH_PE_pcrel))
		cursor_skip(in, UINT64_MAX);
	return take_encoded(cfi, in, encoding) + (encoding & DW_EH_PE_pcrel ? place : 0);
}

/* An entry of either kind. */
struct entry {
	struct cursor body;
	bool is_cie;
	uint64_t cie_offset; /* for an FDE */
};

static inline struct entry entry_at(const struct cfi *cfi, uint64_t offset)
{
	struct cursor in = cursor_of(cfi->section, cfi->swap);

	cursor_skip(&in, offset);
	uint64_t size = cursor_u32(&in);
	bool is_long = size == DWARF3_LENGTH_64_BIT;

	size = is_long ? cursor_u64(&in) : size;
	uint64_t place = in.at - cfi->section.data;
	struct entry entry = { .body = cursor_of(cursor_bytes(&in, size), cfi->swap) };
	uint64_t id = is_long ? cursor_u64(&entry.body) : cursor_u32(&entry.body);

	entry.is_cie = id == (cfi->is_eh_frame ? 0 : is_long ? UINT64_MAX : UINT32_MAX);
	entry.cie_offset = cfi->is_eh_frame ? place - id : id;
	return entry;
}

/* Each letter after a leading "z" announces some data. Letters without any are of no concern. */
static void read_augmentation(const struct cfi *cfi, const char *letters, struct cursor data,
			      struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_skip(&data, 1);
		else if (*letters == 'P')
			take_encoded(cfi, &data, cursor_u8(&data));
		cie->is_signal |= *letters == 'S';
	}
}

static bool read_cie(const struct cfi *cfi, uint64_t offset, struct cie *cie)
{
	struct entry entry = entry_at(cfi, offset);
	struct cursor *in = &entry.body;
	uint8_t version = cursor_u8(in);
	const char *letters = cursor_string(in);

	*cie = (struct cie){ .encoding = DW_EH_PE_absptr, .has_data = *letters == 'z' };
	cursor_skip(in, version >= 4 ? 2 : 0); /* the sizes of an address and of a segment */
	cie->code_factor = take_unsigned(in);
	cie->data_factor = take_signed(in);
	cie->return_address = version == 1 ? cursor_u8(in) : take_unsigned(in);
	read_augmentation(
		cfi, letters,
		cursor_of(cursor_bytes(in, cie->has_data ? take_unsigned(in) : 0), cfi->swap), cie);
	cie->program = cursor_rest(in);
	return entry.is_cie && !in->overrun && (cie->has_data || !letters[cie->is_signal]);
}

static bool read_fde(const struct cfi *cfi, struct entry entry, struct fde *fde)
{
	struct cursor *in = &entry.body;

	if (entry.is_cie || in->overrun || !read_cie(cfi, entry.cie_offset, &fde->cie))
		return false;
	fde->start = take_address(cfi, in, fde->cie.encoding);
	fde->end = fde->start + take_encoded(cfi, in, fde->cie.encoding);
	cursor_skip(in, fde->cie.has_data ? take_unsigned(in) : 0);
	fde->program = cursor_rest(in);
	return !in->overrun && fde->start < fde->end;
}

static void list_fdes(struct cfi *cfi, uint64_t first_code)
{
	struct entry entry;
	struct fde fde;

	for (uint64_t offset = 0; offset < cfi->section.size;
	     offset = entry.body.end - cfi->section.data) {
		entry = entry_at(cfi, offset);
		if (read_fde(cfi, entry, &fde) && fde.start >= first_code)
			vec_push(&cfi->listed,
				 (struct listed_fde){ .start = fde.start, .offset = offset });
	}
	vec_sort_by_key(&cfi->listed);
}

/* Without a file, it is for 64-bit code in this machine's byte order. */
static struct cfi *create(const struct elf_file *file, bool is_eh_frame)
{
	struct cfi *cfi = xcalloc(1, sizeof(*cfi));

	*cfi = (struct cfi){ .section = bytes_of("", 0),
			     .is_eh_frame = is_eh_frame,
			     .swap = file && elf_file_is_big_endian(file),
			     .address_size = file ? gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT)
						  : sizeof(uint64_t) };
	for (size_t i = 0; i < DIRECT_REGISTERS; i++)
		cfi->register_expressions[i] = DW_OP_reg0 + i;
	return cfi;
}

/* A row of the linker's index has the address of a function, and then that of its FDE. */
static inline uint64_t header_field(const struct cfi *cfi, size_t row, size_t field)
{
	uint32_t value = load_u32(cfi->header_rows.data + row * HEADER_ROW_SIZE + field * 4);

	return cfi->header_address + (int32_t)(cfi->swap ? __builtin_bswap32(value) : value);
}

/* lld does not always sort it. */
static bool is_header_sorted(const struct cfi *cfi)
{
	for (size_t row = 1; row < cfi->header_rows.size / HEADER_ROW_SIZE; row++)
		if (header_field(cfi, row - 1, 0) > header_field(cfi, row, 0))
			return false;
	return true;
}

/* Goes by the segments, since a program runs without section headers. */
static bool use_header(struct cfi *cfi, const struct elf_file *file)
{
	/* The only layout that linkers write. */
	static const uint8_t layout[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					  DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct cursor header = cursor_of(elf_file_bytes(file), cfi->swap), frames = header;
	GElf_Phdr segment = {};
	uint64_t offset;

	for (int i = 0; segment.p_type != PT_GNU_EH_FRAME; i++)
		if (!gelf_getphdr(file->elf, i, &segment))
			return false;
	cursor_skip(&header, segment.p_offset);
	if (!bytes_equal(cursor_bytes(&header, sizeof(layout)), bytes_of(layout, sizeof(layout))))
		return false;
	cfi->header_address = segment.p_vaddr;
	cfi->address = segment.p_vaddr + sizeof(layout) + (int32_t)cursor_u32(&header);
	if (!elf_file_offset(file, cfi->address, &offset))
		return false;
	cfi->header_rows = cursor_array(&header, cursor_u32(&header), HEADER_ROW_SIZE);
	cursor_skip(&frames, offset);
	cfi->section = cursor_rest(&frames);
	if (!is_header_sorted(cfi))
		cfi->header_rows.size = 0;
	return cfi->header_rows.size;
}

struct cfi *cfi_from_eh_frame(const struct elf_file *file)
{
	struct cfi *cfi = create(file, true);
	GElf_Shdr header;

	if (!use_header(cfi, file) && elf_file_section(file, ".eh_frame", &header)) {
		cfi->section = elf_file_section_bytes(file, ".eh_frame");
		cfi->address = header.sh_addr;
		list_fdes(cfi, 0);
	}
	return cfi;
}

struct cfi *cfi_from_memory(struct bytes eh_frame, uint64_t address)
{
	struct cfi *cfi = create(NULL, true);

	cfi->section = eh_frame;
	cfi->address = address;
	list_fdes(cfi, 0);
	return cfi;
}

struct cfi *cfi_from_debug_frame(const struct elf_file *file, struct bytes section,
				 uint64_t first_code)
{
	struct cfi *cfi = create(file, false);

	cfi->section = section;
	list_fdes(cfi, first_code);
	return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
	if (cfi)
		vec_release(&cfi->listed);
	free(cfi);
}

/* The last row of the linker's index that starts at or before the address, or else the first. */
static size_t search_header(const struct cfi *cfi, uint64_t address)
{
	size_t row = 0, count = cfi->header_rows.size / HEADER_ROW_SIZE;

	while (count > 1) {
		size_t half = count / 2;

		/* One of these two is the next to be compared. */
		PREFETCH(cfi->header_rows.data, (row + half / 2) * HEADER_ROW_SIZE);
		PREFETCH(cfi->header_rows.data, (row + half + half / 2) * HEADER_ROW_SIZE);
		row += header_field(cfi, row + half, 0) <= address ? half : 0;
		count -= half;
	}
	return row;
}

/* The offset of the last FDE that starts at or before the address. */
static uint64_t search(const struct cfi *cfi, uint64_t address)
{
	if (cfi->header_rows.size)
		return header_field(cfi, search_header(cfi, address), 1) - cfi->address;
	size_t after = vec_upper_bound(&cfi->listed, start, address);

	return after ? cfi->listed.items[after - 1].offset : UINT64_MAX;
}

static bool find_fde(const struct cfi *cfi, uint64_t address, struct fde *fde)
{
	return cfi->section.size && read_fde(cfi, entry_at(cfi, search(cfi, address)), fde) &&
	       address >= fde->start && address < fde->end;
}

uint64_t cfi_function_start(const struct cfi *cfi, uint64_t address)
{
	struct fde fde;

	return find_fde(cfi, address, &fde) ? fde.start : 0;
}

uint64_t cfi_next_function(const struct cfi *cfi, uint64_t address)
{
	for (size_t row = search_header(cfi, address);
	     row < cfi->header_rows.size / HEADER_ROW_SIZE; row++)
		if (header_field(cfi, row, 0) > address)
			return header_field(cfi, row, 0);
	size_t after = vec_upper_bound(&cfi->listed, start, address);

	return after < cfi->listed.count ? cfi->listed.items[after].start : UINT64_MAX;
}

/* Runs the programs of a CIE and an FDE. A fault is marked as an overrun of `in`. */
struct interpreter {
	const struct cfi *cfi;
	const struct cie *cie;
	struct cursor in;
	struct cfi_frame *frame;
	struct cfi_frame initial; /* as the CIE left it */
	struct cfi_frame remembered[REMEMBERED_MAX];
	size_t remembered_count;
};

static inline void require(struct interpreter *state, bool condition)
{
	if (UNLIKELY(!condition))
		cursor_skip(&state->in, UINT64_MAX);
}

static inline int32_t as_offset(struct interpreter *state, uint64_t number)
{
	require(state, (int64_t)number == (int32_t)number);
	return (int32_t)number;
}

static inline int32_t take_factored(struct interpreter *state, bool is_signed)
{
	return as_offset(state, cursor_leb128(&state->in, is_signed) * state->cie->data_factor);
}

static struct unwind_value take_expression(struct interpreter *state, bool is_loaded)
{
	struct bytes code = cursor_bytes(&state->in, take_unsigned(&state->in));

	require(state, code.size && code.size <= UINT8_MAX);
	return (struct unwind_value){ .is_loaded = is_loaded,
				      .operations_size = code.size,
				      .operations = code.data };
}

/* Vector registers and the like have no bit, and so are ignored. */
static inline uint64_t bit_of(uint64_t number)
{
	return number < UNWIND_REGISTERS ? 1ULL << number : 0;
}

static inline void forget(struct cfi_frame *frame, uint64_t number)
{
	frame->saved &= ~bit_of(number);
	frame->undefined &= ~bit_of(number);
}

static inline void save(struct cfi_frame *frame, uint64_t number, struct unwind_value value)
{
	if (!bit_of(number))
		return;
	frame->saved |= bit_of(number);
	frame->undefined &= ~bit_of(number);
	frame->registers[number] = value;
	frame->registers[number].target = number;
}

static inline void save_at(struct cfi_frame *frame, uint64_t number, int32_t offset)
{
	save(frame, number, (struct unwind_value){ .offset = offset, .is_loaded = true });
}

static void save_in_register(struct interpreter *state, uint64_t number, uint64_t holder)
{
	const uint8_t *expressions = state->cfi->register_expressions;

	/* No expression gives the value of a vector register, and the empty one fails. */
	save(state->frame, number,
	     (struct unwind_value){ .operations_size = holder < DIRECT_REGISTERS,
				    .operations = expressions + holder % DIRECT_REGISTERS });
}

static void restore(struct interpreter *state, uint64_t number)
{
	forget(state->frame, number);
	state->frame->undefined |= state->initial.undefined & bit_of(number);
	if (state->initial.saved & bit_of(number))
		save(state->frame, number, state->initial.registers[number]);
}

static void set_cfa_register(struct interpreter *state, uint64_t number)
{
	require(state, bit_of(number));
	state->frame->cfa =
		(struct unwind_value){ .offset = state->frame->cfa.offset, .target = number };
}

/* For the instructions whose first operand is a register. */
static void run_on_register(struct interpreter *state, uint8_t opcode, uint64_t number)
{
	struct cfi_frame *frame = state->frame;

	switch (opcode) {
	case DW_CFA_def_cfa:
		frame->cfa.offset = as_offset(state, take_unsigned(&state->in));
		return set_cfa_register(state, number);
	case DW_CFA_def_cfa_sf:
		frame->cfa.offset = take_factored(state, true);
		return set_cfa_register(state, number);
	case DW_CFA_def_cfa_register:
		return set_cfa_register(state, number);
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return save_at(frame, number,
			       take_factored(state, opcode == DW_CFA_offset_extended_sf));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return save(
			frame, number,
			(struct unwind_value){
				.offset = take_factored(state, opcode == DW_CFA_val_offset_sf) });
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		return save(frame, number, take_expression(state, opcode == DW_CFA_expression));
	case DW_CFA_register:
		return save_in_register(state, number, take_unsigned(&state->in));
	case DW_CFA_restore_extended:
		return restore(state, number);
	case DW_CFA_same_value:
	case DW_CFA_undefined:
		forget(frame, number);
		frame->undefined |= opcode == DW_CFA_undefined ? bit_of(number) : 0;
		return;
	default:
		return require(state, false);
	}
}

/* Runs one instruction, and returns the address that the next one is about. */
static inline uint64_t run_instruction(struct interpreter *state, uint64_t address)
{
	enum { OPERAND_BITS = 0x3f, NEGATE_RA_STATE_WITH_PC = 0x2c };
	struct cursor *in = &state->in;
	struct cfi_frame *frame = state->frame;
	uint8_t opcode = cursor_u8(in), operand = opcode & OPERAND_BITS;

	switch (opcode > OPERAND_BITS ? opcode - operand : opcode) {
	case DW_CFA_advance_loc:
		return address + operand * state->cie->code_factor;
	case DW_CFA_advance_loc1:
		return address + cursor_u8(in) * state->cie->code_factor;
	case DW_CFA_advance_loc2:
		return address + cursor_u16(in) * state->cie->code_factor;
	case DW_CFA_advance_loc4:
		return address + cursor_u32(in) * state->cie->code_factor;
	case DW_CFA_set_loc:
		return take_address(state->cfi, in, state->cie->encoding);
	case DW_CFA_offset:
		save_at(frame, operand, take_factored(state, false));
		break;
	case DW_CFA_restore:
		restore(state, operand);
		break;
	case DW_CFA_def_cfa_offset:
		frame->cfa.offset = as_offset(state, take_unsigned(in));
		break;
	case DW_CFA_def_cfa_offset_sf:
		frame->cfa.offset = take_factored(state, true);
		break;
	case DW_CFA_def_cfa_expression:
		frame->cfa = take_expression(state, false);
		break;
	case DW_CFA_remember_state:
		require(state, state->remembered_count < REMEMBERED_MAX);
		if (!in->overrun)
			state->remembered[state->remembered_count++] = *frame;
		break;
	case DW_CFA_restore_state:
		require(state, state->remembered_count);
		if (!in->overrun)
			*frame = state->remembered[--state->remembered_count];
		break;
	case DW_CFA_GNU_args_size:
		take_unsigned(in);
		break;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* Signatures are removed from every address. */
	case NEGATE_RA_STATE_WITH_PC:
		break;
	default:
		run_on_register(state, opcode, take_unsigned(in));
	}
	return address;
}

/* Narrows the row down to the address. */
static bool run(struct interpreter *state, struct bytes program, uint64_t address,
		struct cfi_row *row)
{
	for (state->in = cursor_of(program, state->cfi->swap); cursor_left(&state->in);) {
		uint64_t next = run_instruction(state, row->start);

		if (next > address) {
			row->end = next;
			break;
		}
		row->start = next;
	}
	return !state->in.overrun;
}

bool cfi_find_row(const struct cfi *cfi, uint64_t address, struct cfi_row *row)
{
	struct interpreter state; /* which is too large to clear */
	struct fde fde;

	if (!find_fde(cfi, address, &fde))
		return false;
	*row = (struct cfi_row){ .start = fde.start,
				 .end = fde.end,
				 .return_address = fde.cie.return_address,
				 .is_signal = fde.cie.is_signal,
				 .frame.cfa.target = UNWIND_REGISTERS };
	state.cfi = cfi;
	state.cie = &fde.cie;
	state.frame = &row->frame;
	state.remembered_count = state.initial.saved = state.initial.undefined = 0;
	if (!run(&state, fde.cie.program, address, row))
		return false;
	state.initial = row->frame;
	return run(&state, fde.program, address, row) && row->frame.cfa.target < UNWIND_REGISTERS;
}
