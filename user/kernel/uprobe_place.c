#include "kernel/uprobe_place.h"

#include "kernel/uprobe_trial.h"

/* In instructions. Go's check of the stack takes at most six, and each argument is spilled once. */
#define PROLOGUE_LIMIT 8
#define RESTART_LIMIT 64
#define CHEAP_ENTRY_LIMIT 24

static struct instruction decode_at(struct probe_file *file, u64 address)
{
	u8 code[INSTRUCTION_SIZE_LIMIT];

	return instruction_decode(code, file_code_read(&file->code, address, code, sizeof(code)),
				  address);
}

static bool is_in_atomic_sequence(struct probe_file *file, u64 address)
{
	const struct code_part *part = file_code_part(&file->code, address);
	u64 size = part ? MIN(address - part->start, ATOMIC_SEQUENCE_LIMIT) : 0;

	return size && arch_ends_in_atomic_sequence(code_part_at(part, address - size), size);
}

enum probe_fitness uprobe_fitness(struct probe_file *file, u64 address)
{
	u8 code[INSTRUCTION_SIZE_LIMIT];
	size_t size = file_code_read(&file->code, address, code, sizeof(code));
	enum probe_fitness in_old = arch_probe_fitness(code, size, false);
	enum probe_fitness in_new = arch_probe_fitness(code, size, true);

	if (in_old == PROBE_FITS && is_in_atomic_sequence(file, address))
		return PROBE_DOES_HARM;
	return in_new != in_old && uprobe_trial_of_vectors() ? in_new : in_old;
}

bool uprobe_is_emulated(struct probe_file *file, u64 address)
{
	u8 code[INSTRUCTION_SIZE_LIMIT];

	return arch_probe_is_emulated(code,
				      file_code_read(&file->code, address, code, sizeof(code)));
}

bool uprobe_is_branch(struct probe_file *file, u64 address, u16 *condition)
{
	u8 code[INSTRUCTION_SIZE_LIMIT];

	*condition = arch_branch_condition(
		code, file_code_read(&file->code, address, code, sizeof(code)));
	return decode_at(file, address).operation == OP_BRANCH;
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
	case OP_SUM_SCALED:
	case OP_CONSTANT:
	case OP_INSERT:
	case OP_LOAD:
		return !(instruction_written_registers(in) >> REG_SP & 1);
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

static bool may_be_repeated(struct probe_file *file, const struct instruction *in)
{
	return object_is_go(file->object) && arch_go_may_repeat(in);
}

static u64 pass_repeated(struct probe_file *file, u64 at)
{
	for (int i = 0; i < PROLOGUE_LIMIT; i++) {
		struct instruction in = decode_at(file, at);

		if (!may_be_repeated(file, &in) || !only_computes(&in))
			break;
		at += in.size;
	}
	return at;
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
	return pass_repeated(file, entry);
}

/* The registers that an instruction changes. All of them, if it does more than that. */
static u32 changed_by(struct probe_file *file, const struct instruction *in)
{
	u8 code[INSTRUCTION_SIZE_LIMIT];
	size_t size = file_code_read(&file->code, in->address, code, sizeof(code));
	u32 written = instruction_written_registers(in);

	switch (in->operation) {
	case OP_PADDING:
		return 0;
	case OP_SUM_SCALED:
	case OP_CONSTANT:
	case OP_INSERT:
	case OP_LOAD:
	case OP_MASK:
		return written;
	case OP_STORE: /* Go has no other use for the places to which it saves registers */
		return in->to == REG_SP && object_is_go(file->object) ? written : ~0U;
	case OP_SUM: /* also a store that moves its base */
	case OP_OTHER:
		return arch_may_write_memory(code, size) ? ~0U : written;
	default:
		return ~0U;
	}
}

/* Updates the registers that hold each followed value. False if one of those is lost. */
static bool follow_values(const struct instruction *in, u32 changed, u32 *holders, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		bool is_copied =
			in->operation == OP_SUM && !in->offset && holders[i] >> in->from & 1;

		if (!holders[i])
			continue;
		holders[i] = (holders[i] & ~changed) | (is_copied ? 1U << in->to : 0);
		if (!holders[i])
			return false;
	}
	return true;
}

/* Whether the function may jump to an instruction after `entry`, up to the one at `last`. */
static bool may_come_back(struct probe_file *file, u64 start, u64 entry, u64 last)
{
	CLEANUP(code_walk_deinit) struct code_walk walk = { .code = &file->code };

	code_walk_function(&walk, start);
	hashmap_for_each(reached, &walk.sizes) {
		struct instruction in = decode_at(file, reached->key);

		if ((in.operation == OP_BRANCH || in.operation == OP_JUMP) && in.target > entry &&
		    in.target <= last)
			return true;
	}
	return !code_walk_proves(&walk, last);
}

/* A call is never chosen: the kernel's emulation of it leaves a shadow stack as it was. */
u64 uprobe_cheap_entry(struct probe_file *file, u64 start, u32 kept, u8 *followed, size_t count)
{
	u64 entry = uprobe_entry(file, start), at = entry;
	u32 holders[REGISTER_ARGUMENT_COUNT];

	count = MIN(count, ARRAY_SIZE(holders));
	for (size_t i = 0; i < count; i++)
		holders[i] = followed[i] < REG_COUNT ? 1U << followed[i] : 0;
	for (int steps = 0;; steps++) {
		struct instruction in = decode_at(file, at);
		u32 changed = changed_by(file, &in);

		if (in.operation != OP_CALL && !may_be_repeated(file, &in) &&
		    uprobe_is_emulated(file, at))
			break;
		if (steps == CHEAP_ENTRY_LIMIT || changed & kept ||
		    !follow_values(&in, changed, holders, count))
			return entry;
		at += in.size;
	}
	if (at == entry || may_come_back(file, start, entry, at))
		return entry;
	for (size_t i = 0; i < count; i++)
		followed[i] = holders[i] ? __builtin_ctz(holders[i]) : followed[i];
	return at;
}

/* For the same reason, a call before that one is passed over, like whatever else takes no probe. */
void uprobe_find_places_before(struct probe_file *file, u64 start, u64 call, address_list *out)
{
	CLEANUP(code_walk_deinit) struct code_walk walk = { .code = &file->code };
	AUTO_VEC address_list goals = { 0 };

	code_walk_function(&walk, start);
	vec_push(&goals, call);
	for (size_t i = 0; i < goals.count && i < PROLOGUE_LIMIT; i++) {
		hashmap_for_each(reached, &walk.sizes) {
			struct instruction in = decode_at(file, reached->key);
			bool jumps = in.operation == OP_BRANCH || in.operation == OP_JUMP;

			if (!(jumps && in.target == goals.items[i]) &&
			    !(instruction_falls_through(&in) &&
			      in.address + in.size == goals.items[i]))
				continue;
			if (in.operation == OP_CALL || in.operation == OP_PADDING ||
			    uprobe_fitness(file, in.address) != PROBE_FITS)
				vec_push(&goals, in.address);
			else if (code_walk_proves(&walk, in.address))
				vec_push(out, in.address);
		}
	}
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
