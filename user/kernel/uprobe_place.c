#include "kernel/uprobe_place.h"

#include "kernel/uprobe_trial.h"
#include "object/code_walk.h"

/* In instructions. Go's check of the stack takes at most six, and each argument is spilled once. */
#define PROLOGUE_LIMIT 8
#define RESTART_LIMIT 64

static struct instruction decode_at(struct probe_file *file, u64 address)
{
	u8 code[INSTRUCTION_SIZE_LIMIT];

	return instruction_decode(code, file_code_read(&file->code, address, code, sizeof(code)),
				  address);
}

enum probe_fitness uprobe_fitness(struct probe_file *file, u64 address)
{
	u8 code[INSTRUCTION_SIZE_LIMIT];
	size_t size = file_code_read(&file->code, address, code, sizeof(code));
	enum probe_fitness in_old = arch_probe_fitness(code, size, false);
	enum probe_fitness in_new = arch_probe_fitness(code, size, true);

	return in_new != in_old && uprobe_trial_of_vectors() ? in_new : in_old;
}

bool uprobe_is_padding(struct probe_file *file, u64 address)
{
	return decode_at(file, address).operation == OP_PADDING;
}

bool uprobe_starts_instruction(struct probe_file *file, u64 start, u64 address)
{
	CLEANUP(code_walk_deinit) struct code_walk walk = { .code = &file->code };

	code_walk_function(&walk, start);
	return code_walk_proves(&walk, address);
}

static bool only_computes(const struct instruction *in)
{
	switch (in->operation) {
	case OP_OTHER:
	case OP_PADDING:
	case OP_STORE:
	case OP_SUM:
	case OP_LOAD:
		return !(in->writes >> REG_SP & 1) &&
		       (in->operation == OP_STORE || in->to != REG_SP);
	default:
		return false;
	}
}

/* Whether the code at an address makes one call, that of morestack, and goes back to `start`. */
static bool restarts(struct probe_file *file, u64 address, u64 start)
{
	int calls = 0;

	for (int i = 0; i < RESTART_LIMIT; i++) {
		struct instruction in = decode_at(file, address);

		if (in.operation != OP_CALL && !only_computes(&in))
			return in.operation == OP_JUMP && in.target == start && calls == 1;
		calls += in.operation == OP_CALL;
		address += in.size;
	}
	return false;
}

u64 uprobe_entry(struct probe_file *file, u64 start)
{
	u64 entry = start, at = start;

	for (int i = 0; i < PROLOGUE_LIMIT && object_is_go(file->object); i++) {
		struct instruction in = decode_at(file, at);

		at += in.size;
		if (in.operation == OP_BRANCH && restarts(file, in.target, start))
			entry = at;
		else if (!only_computes(&in))
			break;
	}
	return entry;
}

u64 uprobe_entry_for_guard(struct probe_file *file, u64 start)
{
	u64 at = uprobe_entry(file, start);

	for (int i = 0; i < PROLOGUE_LIMIT; i++) {
		struct instruction in = decode_at(file, at);

		if (uprobe_fitness(file, at) == PROBE_FITS)
			return at;
		if (!only_computes(&in))
			break;
		at += in.size;
	}
	return 0;
}

bool uprobe_at(const struct probe_file *file, u64 address, struct uprobe *out)
{
	*out = (struct uprobe){ .path = file->path };
	return object_address_to_offset(file->object, address, &out->offset);
}
