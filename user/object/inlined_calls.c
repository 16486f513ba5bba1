#include "object/inlined_calls.h"

#include <dwarf.h>

#define MEMORY_LIMIT (16 << 20)
#define SPAN_LIMIT (1U << 20) /* of the calls in one scope */
/* A compiler may give a call a range that begins within the range of another. */
#define OVERLAP_LIMIT 4

struct call_span {
	u64 start, end;
	Dwarf_Die call;
};

/* A function, or one inlined call. */
struct scope {
	const char *name, *declaring_file;
	const char *call_file;
	u32 first_line, call_line;
	VEC(struct call_span) calls; /* those that it makes itself, sorted */
};

void inlined_calls_deinit(struct inlined_calls *calls)
{
	hashmap_for_each(entry, &calls->scopes)
		vec_free(&((struct scope *)entry->pointer)->calls);
	hashmap_deinit_and_free(&calls->scopes);
	calls->memory = 0;
}

void unit_read_ranges(const struct unit_parts *unit, Dwarf_Die *die, size_t limit,
		      address_ranges *out)
{
	Dwarf_Addr base, start, end;

	if (unit->split) {
		split_unit_ranges(unit->split, die, limit, out);
		return;
	}
	for (ptrdiff_t at = 0;
	     out->count < limit && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		vec_push(out, { start, end });
}

static const char *string_of(const struct unit_parts *unit, Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute room, *attribute = entry_find_attribute(*die, name, &room);

	return unit->split ? split_unit_string(unit->split, attribute)
			   : dwarf_formstring(attribute);
}

/* A mangled name says the namespace and class. In C it would be an alias such as __GI_memcpy. */
static const char *function_name(const struct unit_parts *unit, Dwarf_Die *die)
{
	const char *linkage = string_of(unit, die, DW_AT_linkage_name)
				      ?: string_of(unit, die, DW_AT_MIPS_linkage_name);

	if (linkage && (starts_with(linkage, "_Z") || starts_with(linkage, "_R")))
		return linkage;
	return string_of(unit, die, DW_AT_name) ?: linkage;
}

static const char *declaring_file(const struct unit_parts *unit, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (dwarf_formudata(entry_find_attribute(*function, DW_AT_decl_file, &attribute), &number))
		return NULL;
	/* After link-time optimisation or dwz, the number is one of another unit's files. */
	return attribute.cu == function->cu ? line_table_file(&unit->lines, number)
					    : dwarf_decl_file(function);
}

static void read_call_site(const struct unit_parts *unit, Dwarf_Die *call, struct scope *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number))
		scope->call_line = number;
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number))
		scope->call_file = line_table_file(&unit->lines, number);
}

static void add_call(const struct unit_parts *unit, Dwarf_Die *call, struct scope *scope)
{
	AUTO_VEC address_ranges ranges = { 0 };

	unit_read_ranges(unit, call, SPAN_LIMIT - scope->calls.count, &ranges);
	vec_for_each(range, &ranges) {
		if (range->start < range->end)
			vec_push(&scope->calls, { range->start, range->end, *call });
	}
}

struct call_search {
	const struct unit_parts *unit;
	struct scope *scope;
};

/* The calls lie directly under the scope's entry, or in its lexical blocks. */
static bool take_call(void *arg, Dwarf_Die *die)
{
	const struct call_search *search = arg;
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_inlined_subroutine)
		add_call(search->unit, die, search->scope);
	return tag == DW_TAG_lexical_block;
}

static const struct scope *scope_of(struct inlined_calls *calls, const struct unit_parts *unit,
				    Dwarf_Die die)
{
	struct hashmap_entry *entry = hashmap_put(&calls->scopes, (u64)die.addr);
	struct scope *scope = entry->pointer;

	if (scope)
		return scope;
	entry->pointer = scope = xcalloc(1, sizeof(*scope));
	scope->name = function_name(unit, &die);
	scope->declaring_file = declaring_file(unit, &die);
	scope->first_line = entry_number(die, DW_AT_decl_line, 0);
	read_call_site(unit, &die, scope);
	entry_walk(die, take_call, &(struct call_search){ unit, scope });
	vec_sort(&scope->calls, compare_leading_u64);
	calls->memory += sizeof(*scope) + 2 * sizeof(*entry) +
			 scope->calls.capacity * sizeof(struct call_span);
	return scope;
}

/* Of several calls that cover the address, the one that comes first in the file; or NULL. */
static const Dwarf_Die *call_at(const struct scope *scope, u64 address)
{
	const struct call_span *spans = scope->calls.items;
	size_t count = count_up_to(spans, scope->calls.count, sizeof(*spans), address);
	const Dwarf_Die *first = NULL;

	for (size_t i = count - MIN(count, OVERLAP_LIMIT); i < count; i++) {
		if (address < spans[i].end && (!first || spans[i].call.addr < first->addr))
			first = &spans[i].call;
	}
	return first;
}

size_t inlined_calls_find(struct inlined_calls *calls, const struct unit_parts *unit,
			  Dwarf_Die function, u64 address,
			  struct source_frame frames[INLINE_DEPTH_LIMIT])
{
	const struct scope *scopes[INLINE_DEPTH_LIMIT];
	size_t count = 0;

	if (calls->memory > MEMORY_LIMIT)
		inlined_calls_deinit(calls);
	for (const Dwarf_Die *die = &function; die && count < INLINE_DEPTH_LIMIT; count++) {
		scopes[count] = scope_of(calls, unit, *die);
		die = call_at(scopes[count], address);
	}
	for (size_t i = 0; i < count; i++) {
		const struct scope *scope = scopes[count - 1 - i];
		struct source_frame *frame = &frames[i];

		if (i)
			*frame = (struct source_frame){ .file = scopes[count - i]->call_file,
							.line = scopes[count - i]->call_line };
		frame->name = scope->name;
		frame->first_line = scope->first_line;
		if (scope->declaring_file && frame->file &&
		    strcmp(basename(scope->declaring_file), basename(frame->file)) != 0)
			frame->first_file = scope->declaring_file;
	}
	return count;
}
