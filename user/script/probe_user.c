/* Sites in programs and libraries: functions from symbols, and USDT probes from notes. */
#include <gelf.h>

#include "base/cursor.h"
#include "base/hashmap.h"
#include "object/demangle.h"
#include "script/binary.h"
#include "script/lexer.h"
#include "script/machine.h"

#define NOTE_TYPE_USDT 3
#define LONGEST_FUNCTION (1 << 20)
#define LONGEST_INSTRUCTION 15

struct function_search {
	struct site_search *search;
	const struct binary *binary;
	const char *pattern;
	u64 offset;
	struct hashmap seen; /* addresses: a function with several names gets one probe */
	bool saw_indirect;
};

static struct site *add_site(struct site_search *search, const struct binary *binary,
			     const char *name, u64 address)
{
	u64 offset;

	if (!object_address_to_offset(binary->object, address, &offset))
		return NULL;

	struct site *site =
		site_add(search, script_format(search->script, "%s:%s", binary->name, name));

	site->path = binary->path;
	site->offset = offset;
	return site;
}

/* A breakpoint in the middle of an instruction would corrupt the target. */
static bool check_offset(struct function_search *f, u64 start, u64 size)
{
	size_t length = MIN(size, MIN(f->offset, LONGEST_FUNCTION) + LONGEST_INSTRUCTION);
	AUTO_FREE u8 *code = xcalloc(1, length + 1);

	if (!f->offset ||
	    (f->offset < size && !object_read(f->binary->object, start, code, length) &&
	     machine_starts_instruction(code, length, f->offset)))
		return true;
	return script_fail(f->search->script, f->search->probe->position,
			   "expected an offset at which an instruction of the function starts");
}

static void add_function(struct function_search *f, const char *name, const char *shown, u64 start,
			 u64 size)
{
	struct site_search *search = f->search;
	struct script *script = search->script;

	if (!check_offset(f, start, size))
		return;

	struct site *site = add_site(search, f->binary, name, start + f->offset);

	if (!site)
		return;
	site->function = script_format(script, "%s", shown);
	if (!search->listing)
		machine_add_call_fields(script, site, search->probe->type->kind == PROBE_URETPROBE);
}

static int visit_symbol(void *arg, const struct object_symbol *symbol)
{
	struct function_search *f = arg;
	struct script *script = f->search->script;
	bool mangled = starts_with(symbol->name, "_Z") || starts_with(symbol->name, "_R");

	/* A function's cold part is jumped to, not called, so a return probe would wreck it. */
	if ((symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC) ||
	    strstr(symbol->name, ".cold"))
		return 0;

	AUTO_FREE char *shown = mangled ? demangle(symbol->name) : xdup_string(symbol->name);

	if (!probe_matches(f->pattern, symbol->name) &&
	    !(mangled && probe_matches(f->pattern, shown)))
		return 0;
	f->saw_indirect |= symbol->type == STT_GNU_IFUNC;
	if (symbol->type == STT_FUNC && !hashmap_put(&f->seen, symbol->address)->value++)
		add_function(f,
			     f->offset ? script_format(script, "%s+%llu", symbol->name, f->offset)
				       : symbol->name,
			     shown, symbol->address, symbol->size);
	return script->error != NULL;
}

/* For stripped files, whose unwind info still says where functions start. */
static void add_address(struct function_search *f, u64 address)
{
	u64 start, end;

	if (!object_function_bounds(f->binary->object, address, &start, &end) ||
	    (address != start && f->search->probe->type->kind == PROBE_URETPROBE)) {
		script_fail(f->search->script, f->search->probe->position,
			    "expected the address of a function in %s", f->binary->name);
		return;
	}
	f->offset += address - start;
	add_function(f, f->pattern, f->pattern, start, end - start);
}

static bool is_go(struct object *object)
{
	struct object_symbol unused;

	return object_find_symbol(object, "runtime.morestack.abi0", &unused) ||
	       object_find_symbol(object, "runtime.morestack", &unused);
}

void uprobe_find_sites(struct site_search *search)
{
	const struct probe *probe = search->probe;
	struct script *script = search->script;
	AUTO_VEC binary_list binaries = { 0 };
	u32 before = script->site_count;
	bool saw_indirect = false;

	binary_find(search, &binaries);
	vec_for_each(binary, &binaries) {
		struct function_search f = { search, *binary, probe->parts[1], .offset = 0 };
		u32 before_file = script->site_count;
		u64 address;

		f.offset = probe_take_offset(search, &f.pattern);
		if (lexer_integer(f.pattern, &address))
			add_address(&f, address);
		else
			object_each_symbol(f.binary->object, visit_symbol, &f);
		saw_indirect |= f.saw_indirect;
		hashmap_deinit(&f.seen);
		if (probe->type->kind == PROBE_URETPROBE && !search->listing &&
		    script->site_count > before_file && is_go(f.binary->object))
			script_fail(
				script, probe->position,
				"a uretprobe would crash this Go program, which moves its stacks");
	}
	if (saw_indirect && script->site_count == before && !search->listing)
		script_fail(script, probe->position,
			    "%s is an indirect function, chosen when the program starts; "
			    "probe its variants, such as __%s_*, which need debug symbols",
			    probe->parts[1], probe->parts[1]);
}

static bool find_section(Elf *elf, const char *name, Elf_Scn **section, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	for (*section = elf_nextscn(elf, NULL); *section; *section = elf_nextscn(elf, *section)) {
		if (gelf_getshdr(*section, header) &&
		    !strcmp(elf_strptr(elf, names, header->sh_name) ?: "", name))
			return true;
	}
	return false;
}

/* A note holds three addresses (the probe, .stapsdt.base, a semaphore) and three strings. */
static void add_note(struct site_search *search, const struct binary *binary, struct cursor note,
		     u64 actual_base)
{
	const struct probe *probe = search->probe;
	u64 address = cursor_u64(&note), base = cursor_u64(&note), semaphore = cursor_u64(&note);
	const char *provider = cursor_string(&note), *name = cursor_string(&note);
	const char *operands = cursor_string(&note);
	u64 moved = base && actual_base ? actual_base - base : 0;

	if (note.failed || !probe_matches(probe->parts[probe->part_count - 1], name) ||
	    (probe->part_count == 3 && *probe->parts[1] &&
	     !probe_matches(probe->parts[1], provider)))
		return;

	struct site *site =
		add_site(search, binary, script_format(search->script, "%s:%s", provider, name),
			 address + moved);

	if (!site)
		return;
	if (semaphore)
		object_address_to_offset(binary->object, semaphore + moved,
					 &site->semaphore_offset);
	machine_add_usdt_fields(search->script, site, operands, binary->object, address + moved);
}

static void add_notes(struct site_search *search, const struct binary *binary)
{
	Elf *elf = object_elf(binary->object);
	Elf_Scn *section;
	GElf_Shdr header;
	GElf_Nhdr note;
	u64 base = find_section(elf, ".stapsdt.base", &section, &header) ? header.sh_addr : 0;
	Elf_Data *data = find_section(elf, ".note.stapsdt", &section, &header)
				 ? elf_getdata(section, NULL)
				 : NULL;
	size_t at = 0, name_at, contents_at;

	while (data && data->d_buf && !search->script->error &&
	       (at = gelf_getnote(data, at, &note, &name_at, &contents_at))) {
		if (note.n_type == NOTE_TYPE_USDT)
			add_note(search, binary,
				 cursor_over((const u8 *)data->d_buf + contents_at, note.n_descsz),
				 base);
	}
}

void usdt_find_sites(struct site_search *search)
{
	AUTO_VEC binary_list binaries = { 0 };

	binary_find(search, &binaries);
	vec_for_each(binary, &binaries)
		add_notes(search, *binary);
}
