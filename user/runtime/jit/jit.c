/* Any JIT that describes its code: by a perf map, a jitdump or a debug descriptor. */
#include <errno.h>
#include <stdint.h>

#include "base/clock.h"
#include "runtime/jit/allowance.h"
#include "runtime/jit/claims.h"
#include "runtime/jit/derived.h"
#include "runtime/jit/descriptor.h"
#include "runtime/jit/descriptor_symbol.h"
#include "runtime/jit/dumps.h"
#include "runtime/jit/sweep.h"
#include "runtime/jit/symfile.h"
#include "runtime/runtime.h"

#define DESCRIPTOR_COUNT_LIMIT 8
/* How long code is kept after it is gone, for samples that are still on their way. */
#define HISTORY (30 * SECOND)
/* How often code without a name may cause another look at the sources. */
#define RETRY_PAUSE (5 * MILLISECOND)
/* Between refreshes, claims get one part in this many of the time. */
#define CLAIM_SHARE 10
/* The store holds replaced ranges for about this long, so only so many are published in it. */
#define CLAIM_PERIOD (500 * MILLISECOND)
/* However little is allowed, the map gets this much, so that the newest code has names. */
#define MAP_MINIMUM (512UL << 10)
/* The bytes of allowance for each entry of a descriptor, which leaves most of it for their code. */
#define ALLOWANCE_PER_ENTRY 1024
/* A symbol file is copied twice, and its tables take about as much again. */
#define SYMFILE_COPIES 3

_Static_assert(MAP_MINIMUM <= CODE_MEMORY_LIMIT, "a map's least memory must not exceed its most");
_Static_assert(CODE_MEMORY_LIMIT / ALLOWANCE_PER_ENTRY <= DESCRIPTOR_ENTRY_LIMIT,
	       "an allowance must never raise a descriptor's limit");

struct registry {
	struct descriptor descriptor;
	struct code_map *codes;
	u64 foreign; /* entries in a format that needs a plug-in of GDB's, as Erlang's do */
};

struct jit {
	struct process *process;
	struct code_map codes;
	struct dumps dumps;
	struct registry *registries[DESCRIPTOR_COUNT_LIMIT];
	size_t registry_count;

	u32 mappings_seen;
	struct hashmap searched; /* the inode of each mapping that was, by its start */
	bool has_jit_memory;	 /* until it has, nothing is looked for */
	bool searching;		 /* the turn ended before all mappings were */
	u64 polled_at, poll_ended_at, expired_at;

	u32 codes_seen;
	u64 next_claim_at;
	u64 claim_period_at;  /* when the current CLAIM_PERIOD began */
	size_t claimed_bytes; /* of ranges, in that period */

	struct allowance allowance;
};

static void *add_symfile(void *arg, const struct listed_file *file)
{
	struct registry *registry = arg;
	bool android = registry->descriptor.kind != DESCRIPTOR_GDB;
	struct code_unit *unit = NULL;
	int err = symfile_add(registry->codes, file->copy, file->size,
			      android ? SOURCE_ART : SOURCE_GDB, file->born, &unit);

	if (err == -ENOEXEC)
		registry->foreign++;
	else if (err)
		skipped_add(&registry->descriptor.skipped, file->entry, symfile_error(err));
	if (unit)
		unit->listed = true;
	return unit;
}

static void remove_symfile(void *arg, void *handle, u64 time)
{
	struct registry *registry = arg;
	struct code_unit *unit = handle;

	if (!unit)
		return;
	code_unit_retire(registry->codes, unit, time);
	unit->listed = false;
	code_unit_release(registry->codes, unit);
}

/* The reservation stays while the answer is no, so that the sweep makes that much room. */
static bool has_room_for_symfile(void *arg, u64 size)
{
	struct code_map *codes = ((struct registry *)arg)->codes;

	codes->reserved = SYMFILE_COPIES * size;
	if (code_map_needs_room(codes))
		return false;
	codes->reserved = 0;
	return true;
}

static void seek_descriptor(struct jit *jit, const struct mapping *mapping)
{
	static const struct descriptor_watcher watcher = { true, add_symfile, remove_symfile,
							   has_room_for_symfile };
	struct hashmap_entry *searched = hashmap_put(&jit->searched, mapping->start);
	struct registry *registry;
	u64 address;

	if (searched->value == mapping->inode || jit->registry_count == DESCRIPTOR_COUNT_LIMIT)
		return;
	searched->value = mapping->inode;
	address = descriptor_symbol_find(mapping->file);
	jit->searching = turn_is_over(&jit->codes.turn);
	if (!address)
		return;
	address += mapping->bias;
	for (size_t i = 0; i < jit->registry_count; i++) {
		if (jit->registries[i]->descriptor.address == address)
			return;
	}
	registry = jit->registries[jit->registry_count++] = xcalloc(1, sizeof(*registry));
	registry->codes = &jit->codes;
	descriptor_init(&registry->descriptor, &jit->process->memory, address, &watcher, registry);
}

static bool is_jit_memory(const struct mapping *mapping)
{
	return mapping->opened && !mapping->object && strcmp(mapping->path, "[vdso]") != 0 &&
	       strcmp(mapping->path, "[vsyscall]") != 0 && strcmp(mapping->path, "[uprobes]") != 0;
}

static void search_mappings(struct jit *jit)
{
	struct process *process = jit->process;
	bool all_open = true;

	jit->searching = false;
	vec_for_each(mapping, &process->mappings) {
		all_open &= mapping->opened;
		if (!is_jit_memory(mapping))
			continue;
		if (!jit->has_jit_memory)
			dumps_init(&jit->dumps, process, &jit->codes);
		jit->has_jit_memory = true;
		dumps_examine(&jit->dumps, mapping);
	}
	if (jit->has_jit_memory) {
		/* Other code soon takes the place of a jitdump that is mapped only for a moment. */
		vec_for_each(mapping, &process->replaced) {
			if (!mapping->object && ends_with(mapping->path, ".dump"))
				dumps_examine(&jit->dumps, mapping);
		}
		vec_for_each(mapping, &process->mappings) {
			if (mapping->object && !jit->searching)
				seek_descriptor(jit, mapping);
		}
	}
	if (all_open && !jit->searching)
		jit->mappings_seen = process->mapping_changes;
}

static size_t memory_beside_map(const struct jit *jit)
{
	size_t size = sizeof(*jit) + dumps_memory(&jit->dumps) +
		      jit->searched.capacity * sizeof(struct hashmap_entry) +
		      jit->process->claims[OWNER_JIT].capacity * sizeof(struct code_range);

	for (size_t i = 0; i < jit->registry_count; i++)
		size += sizeof(struct registry) +
			descriptor_memory(&jit->registries[i]->descriptor);
	return size;
}

static size_t jit_memory(void *state)
{
	const struct jit *jit = state;

	return memory_beside_map(jit) + code_map_memory(&jit->codes);
}

/* An eighth is left for ranges in the store, and for what one step adds to a map that had room. */
static void set_limits(struct jit *jit)
{
	size_t allowed = MIN(allowance_bytes(&jit->allowance), CODE_MEMORY_LIMIT);
	size_t taken = allowed / 8 + memory_beside_map(jit) + jit->codes.published;
	size_t entries = allowed / ALLOWANCE_PER_ENTRY / MAX(jit->registry_count, 1);

	jit->codes.limit = MAX(allowed - MIN(taken, allowed), MAP_MINIMUM);
	for (size_t i = 0; i < jit->registry_count; i++) {
		struct descriptor *descriptor = &jit->registries[i]->descriptor;

		descriptor->entry_limit = MAX(entries, MAP_MINIMUM / ALLOWANCE_PER_ENTRY);
		descriptor->file_limit = jit->codes.limit / 2 / SYMFILE_COPIES;
	}
}

static void count_dropped(struct jit *jit)
{
	u64 dropped = jit->codes.names_dropped;

	for (size_t i = 0; i < jit->registry_count; i++)
		dropped += jit->registries[i]->descriptor.dropped;
	allowance_count_dropped(&jit->allowance, OWNER_JIT, dropped);
}

/* Works for one turn. */
static void poll_sources(struct jit *jit)
{
	bool mappings_changed = jit->mappings_seen != jit->process->mapping_changes;

	jit->polled_at = jit->poll_ended_at = clock_now();
	if (!mappings_changed && !jit->has_jit_memory)
		return;
	jit->codes.turn = turn_begin(TURN_LENGTH);
	if (mappings_changed)
		search_mappings(jit);
	if (!jit->has_jit_memory)
		return;
	set_limits(jit);
	if (jit->codes.sweep.makes_room || code_map_full(&jit->codes))
		sweep_continue(&jit->codes);
	jit->codes.reserved = 0;
	dumps_poll(&jit->dumps);
	for (size_t i = 0; i < jit->registry_count; i++) {
		struct descriptor *descriptor = &jit->registries[i]->descriptor;

		descriptor_poll(descriptor, &jit->codes.turn);
		if (!descriptor_is_behind(descriptor))
			descriptor_warn(descriptor, jit->process->pid, JIT_DESCRIPTOR_SYMBOL);
	}
	sweep_continue(&jit->codes);
	count_dropped(jit);
	jit->poll_ended_at = clock_now();
}

static bool is_reading(const struct jit *jit)
{
	bool reading = jit->searching || dumps_are_behind(&jit->dumps);

	for (size_t i = 0; i < jit->registry_count; i++)
		reading |= descriptor_is_behind(&jit->registries[i]->descriptor);
	return reading;
}

static bool jit_is_behind(void *state)
{
	const struct jit *jit = state;

	return is_reading(jit) || sweep_is_due(&jit->codes);
}

/* Whether `source`, and all that win over it, have been read as far as a sample at `time` needs. */
static bool is_read_until(const struct jit *jit, enum code_source source, u64 time)
{
	u64 until = dumps_read_until(&jit->dumps, SOURCE_JITDUMP);

	if (source == SOURCE_PERF_MAP)
		until = MIN(until, dumps_read_until(&jit->dumps, SOURCE_PERF_MAP));
	for (size_t i = 0; source != SOURCE_JITDUMP && i < jit->registry_count; i++)
		until = MIN(until, jit->registries[i]->descriptor.read_until);
	return MIN(time, jit->polled_at) <= until && (source == SOURCE_JITDUMP || !jit->searching);
}

/* True if any code is claimed. */
static bool claim(struct jit *jit)
{
	const range_list *claims = &jit->process->claims[OWNER_JIT];
	bool is_urgent = code_map_has_too_many_extents(&jit->codes);
	u64 start = clock_now();

	if (start - jit->claim_period_at > CLAIM_PERIOD) {
		jit->claim_period_at = start;
		jit->claimed_bytes = 0;
	}
	if (!is_urgent && jit->claimed_bytes > code_map_limit(&jit->codes) / 16)
		return claims->count;
	if (jit->codes_seen != jit->codes.serial)
		derived_retire_replaced(&jit->codes);
	jit->codes_seen = jit->codes.serial;
	if (!is_urgent && !jit->codes.extents_changed)
		return claims->count;
	claims_update(&jit->codes, jit->process);
	jit->codes.flooded &= is_reading(jit);
	/* The process's ranges have one more for each gap between two claims. */
	jit->claimed_bytes += 2 * claims->count * sizeof(struct code_range);
	jit->next_claim_at = start + (clock_now() - start) * CLAIM_SHARE;
	return claims->count;
}

static void jit_refresh(void *state, u64 pc)
{
	struct jit *jit = state;
	const struct code *code;

	poll_sources(jit);
	if (!jit->has_jit_memory)
		return;
	/* While code keeps coming, most claims would be outdated by the next turn. */
	if (!pc && is_reading(jit) && clock_now() < jit->claim_period_at + CLAIM_PERIOD &&
	    !code_map_has_too_many_extents(&jit->codes))
		return;
	/* A perf map may be huge, so of its code only what walks have met is claimed. */
	if (claim(jit) && pc && !claims_find(jit->process, pc)) {
		code = code_map_find(&jit->codes, pc, UINT64_MAX);
		if (code) {
			claims_note_walk(&jit->codes, code);
			claim(jit);
		}
	}
	if (jit->polled_at - jit->expired_at > HISTORY) {
		sweep_begin_expiry(&jit->codes, jit->expired_at);
		jit->expired_at = jit->polled_at;
	}
}

static void jit_shrink(void *state)
{
	struct jit *jit = state;

	if (!jit->has_jit_memory)
		return;
	if (!sweep_is_due(&jit->codes))
		allowance_give_way(&jit->allowance, jit_memory(jit));
	set_limits(jit);
	jit->codes.turn = turn_begin(TURN_LENGTH);
	sweep_continue(&jit->codes);
	count_dropped(jit);
}

static int jit_attach(struct process *process, const struct mapping *mapping UNUSED,
		      const void *analysis UNUSED, void **state, char **why UNUSED)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));

	jit->process = jit->allowance.process = process;
	jit->mappings_seen = process->mapping_changes - 1;
	jit->expired_at = clock_now();
	jit_refresh(jit, 0);
	*state = jit;
	return 0;
}

static void name_code(struct jit *jit, struct code *code, const struct frame *frame,
		      struct symbol_list *out)
{
	struct code_unit *unit = code->unit;
	bool wants_claim = unit && unit->layout && !unit->extent_count && !unit->died;

	if (wants_claim || (unit && unit->extent_count && code->use == CODE_UNUSED))
		claims_note_walk(&jit->codes, code);
	code_map_note_sample(&jit->codes, code);
	code_symbolize(code, frame_instruction(frame), out);
	if (unit)
		code_unit_charge(&jit->codes, unit, 0);
	out->left_wrongly = derived_refute(&jit->codes, &jit->process->memory, code, frame);
	if ((out->left_wrongly || wants_claim) && clock_now() > jit->next_claim_at)
		claim(jit);
}

static enum naming jit_symbolize(void *state, const struct frame_query *query,
				 struct symbol_list *out)
{
	u64 address = frame_instruction(&query->frame), time = query->time;
	struct jit *jit = state;
	struct code *code;
	bool is_final;

	/* A source that is behind is left to the refreshes, which take turns with other work. */
	if (!is_reading(jit) &&
	    (time > jit->polled_at || !is_read_until(jit, SOURCE_PERF_MAP, time)))
		poll_sources(jit);
	code = code_map_find(&jit->codes, address, time);
	if ((!code || is_reading(jit)) && clock_now() - jit->poll_ended_at > RETRY_PAUSE) {
		poll_sources(jit);
		code = code_map_find(&jit->codes, address, time);
	}
	is_final = (time <= jit->polled_at || !is_reading(jit)) &&
		   is_read_until(
			   jit, code && code->born <= time ? code_source_of(code) : SOURCE_PERF_MAP,
			   time);
	if (code && is_final) {
		name_code(jit, code, &query->frame, out);
		return NAMING_FOR_NOW;
	}
	if (query->last_try)
		return NAMING_NOT_MINE;
	return !is_final || dumps_active(&jit->dumps) ? NAMING_LATER : NAMING_NOT_MINE;
}

static void jit_describe(void *state, FILE *out)
{
	struct jit *jit = state;

	if (jit->has_jit_memory)
		dumps_describe(&jit->dumps, out);
	for (size_t i = 0; i < jit->registry_count; i++) {
		const struct registry *registry = jit->registries[i];
		const struct descriptor *descriptor = &registry->descriptor;

		fprintf(out, "JIT descriptor (%s) at %#llx: %zu listed, %llu skipped",
			descriptor_kind_name(descriptor->kind), descriptor->address,
			descriptor->entries.count, descriptor->skipped.count);
		if (registry->foreign)
			fprintf(out, ", %llu not in ELF", registry->foreign);
		fputc('\n', out);
	}
}

static void jit_each_code(void *state, code_visitor *visit, void *arg)
{
	struct jit *jit = state;
	AUTO_FREE const struct code **list = code_map_list(&jit->codes);

	for (size_t i = 0; list[i]; i++) {
		const struct code *code = list[i];
		/* One source may have the name and another the layout, as with lli's MCJIT. */
		const struct code_range *range = claims_find(jit->process, code->start);

		if (code_map_find(&jit->codes, code->start, UINT64_MAX) == code)
			visit(arg, code->start, code->size, code->name,
			      code_source_name(code_source_of(code)), range && range->table);
	}
}

static void jit_destroy(void *state)
{
	struct jit *jit = state;

	for (size_t i = 0; i < jit->registry_count; i++) {
		descriptor_deinit(&jit->registries[i]->descriptor);
		free(jit->registries[i]);
	}
	claims_release(&jit->codes, jit->process);
	code_map_deinit(&jit->codes);
	dumps_deinit(&jit->dumps);
	hashmap_deinit(&jit->searched);
	free(jit);
}

const struct runtime_ops jit_runtime = {
	.name = "JIT",
	.traits = { .rank = RANK_DESCRIBED, .describes_new_code = true },
	.attach = jit_attach,
	.refresh = jit_refresh,
	.is_behind = jit_is_behind,
	.memory = jit_memory,
	.shrink = jit_shrink,
	.symbolize = jit_symbolize,
	.describe = jit_describe,
	.each_code = jit_each_code,
	.destroy = jit_destroy,
};
