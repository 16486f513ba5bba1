/* Any JIT that describes its code: by a perf map, a jitdump or a debug descriptor. */
#include <errno.h>
#include <gelf.h>
#include <stdint.h>

#include "base/clock.h"
#include "runtime/jit/claims.h"
#include "runtime/jit/derived.h"
#include "runtime/jit/descriptor.h"
#include "runtime/jit/dumps.h"
#include "runtime/jit/symfile.h"
#include "runtime/runtime.h"

#define DESCRIPTOR_SYMBOL "__jit_debug_descriptor"
#define DESCRIPTOR_COUNT_LIMIT 8
/* How long code is kept after it is gone, for samples that are still on their way. */
#define HISTORY (30 * SECOND)
/* How often code without a name may cause another look at the sources. */
#define RETRY_PAUSE (5 * MILLISECOND)
/* Claims take longer the more code there is, so between refreshes they get one part in this many.
 */
#define CLAIM_SHARE 10

struct registry {
	struct descriptor descriptor;
	struct code_map *codes;
	u64 foreign; /* entries in a format that needs a plug-in of GDB's, as Erlang's do */
};

struct jit {
	struct process *process;
	struct code_map codes;
	struct dumps dumps;
	struct registry registries[DESCRIPTOR_COUNT_LIMIT];
	size_t registry_count;

	u32 mappings_seen;
	struct hashmap searched; /* the inode of each mapping that was, by its start */
	bool has_jit_memory;	 /* until it has, nothing is looked for */
	u32 codes_seen;
	u64 polled_at, expired_at;
	u64 next_claim_at;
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
	return unit;
}

static void remove_symfile(void *arg, void *unit, u64 time)
{
	struct registry *registry = arg;

	if (unit)
		code_unit_retire(registry->codes, unit, time);
	code_unit_release(registry->codes, unit);
}

static bool has_own_symtab(struct object *object)
{
	Elf *elf = object_elf(object);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
			return true;
	}
	return false;
}

static void seek_descriptor(struct jit *jit, const struct mapping *mapping)
{
	static const struct descriptor_watcher watcher = { true, add_symfile, remove_symfile };
	struct hashmap_entry *searched = hashmap_put(&jit->searched, mapping->start);
	struct object_symbol symbol;
	struct registry *registry;

	if (searched->value == mapping->inode || jit->registry_count == DESCRIPTOR_COUNT_LIMIT)
		return;
	searched->value = mapping->inode;
	/* A program need not export it, but that is no reason to fetch every debug file. */
	if (!object_find_export(mapping->object, DESCRIPTOR_SYMBOL, &symbol) &&
	    !(has_own_symtab(mapping->object) &&
	      object_find_symbol(mapping->object, DESCRIPTOR_SYMBOL, &symbol)))
		return;
	for (size_t i = 0; i < jit->registry_count; i++) {
		if (jit->registries[i].descriptor.address == symbol.address + mapping->bias)
			return;
	}
	registry = &jit->registries[jit->registry_count++];
	registry->codes = &jit->codes;
	descriptor_init(&registry->descriptor, &jit->process->memory,
			symbol.address + mapping->bias, &watcher, registry);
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
			if (mapping->object)
				seek_descriptor(jit, mapping);
		}
	}
	if (all_open)
		jit->mappings_seen = process->mapping_changes;
}

static void poll_sources(struct jit *jit)
{
	jit->polled_at = clock_now();
	if (jit->mappings_seen != jit->process->mapping_changes)
		search_mappings(jit);
	if (!jit->has_jit_memory)
		return;
	dumps_poll(&jit->dumps);
	for (size_t i = 0; i < jit->registry_count; i++) {
		struct descriptor *descriptor = &jit->registries[i].descriptor;

		descriptor_poll(descriptor);
		descriptor_warn(descriptor, jit->process->pid, DESCRIPTOR_SYMBOL);
	}
}

static bool claim(struct jit *jit)
{
	u64 start = clock_now();
	bool any;

	if (jit->codes_seen != jit->codes.serial)
		derived_retire_replaced(&jit->codes);
	jit->codes_seen = jit->codes.serial;
	any = claims_update(&jit->codes, jit->process);
	jit->next_claim_at = start + (clock_now() - start) * CLAIM_SHARE;
	return any;
}

static void jit_refresh(void *state, u64 pc)
{
	struct jit *jit = state;
	const struct code *code;

	poll_sources(jit);
	/* A perf map may be huge, so of its code only what walks have met is claimed. */
	if (claim(jit) && pc && !claims_find(jit->process, pc)) {
		code = code_map_find(&jit->codes, pc, UINT64_MAX);
		if (code && !code->unit) {
			code_map_add_extent(&jit->codes, NULL, code->start, code->size, code->born);
			claim(jit);
		}
	}
	if (jit->polled_at - jit->expired_at > HISTORY) {
		code_map_expire(&jit->codes, jit->expired_at);
		jit->expired_at = jit->polled_at;
	}
}

static int jit_attach(struct process *process, const struct mapping *mapping UNUSED,
		      const void *analysis UNUSED, void **state, char **why UNUSED)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));

	jit->process = process;
	jit->mappings_seen = process->mapping_changes - 1;
	jit->expired_at = clock_now();
	jit_refresh(jit, 0);
	*state = jit;
	return 0;
}

static enum naming jit_symbolize(void *state, const struct frame_query *query,
				 struct symbol_list *out)
{
	u64 address = frame_instruction(&query->frame);
	struct jit *jit = state;
	struct code *code;

	if (query->time > jit->polled_at)
		poll_sources(jit);
	code = code_map_find(&jit->codes, address, query->time);
	if (!code && clock_now() - jit->polled_at > RETRY_PAUSE) {
		poll_sources(jit);
		code = code_map_find(&jit->codes, address, query->time);
	}
	if (code) {
		code_symbolize(code, address, out);
		out->left_wrongly =
			derived_refute(&jit->codes, &jit->process->memory, code, &query->frame);
		if (out->left_wrongly && clock_now() > jit->next_claim_at)
			claim(jit);
		return NAMING_FOR_NOW;
	}
	return dumps_active(&jit->dumps) && !query->last_try ? NAMING_LATER : NAMING_NOT_MINE;
}

static void jit_describe(void *state, FILE *out)
{
	struct jit *jit = state;

	if (jit->has_jit_memory)
		dumps_describe(&jit->dumps, out);
	for (size_t i = 0; i < jit->registry_count; i++) {
		const struct registry *registry = &jit->registries[i];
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

	for (size_t i = 0; i < jit->registry_count; i++)
		descriptor_deinit(&jit->registries[i].descriptor);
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
	.symbolize = jit_symbolize,
	.describe = jit_describe,
	.each_code = jit_each_code,
	.destroy = jit_destroy,
};
