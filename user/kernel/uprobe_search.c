#include "kernel/uprobe_search.h"

#include <gelf.h>

#include "arch/probe_points.h"
#include "base/cursor.h"
#include "base/hashmap.h"
#include "kernel/probe_text.h"
#include "object/demangle.h"

#define NOTE_TYPE_USDT 3
#define LONGEST_FUNCTION (1 << 20)

/* The state of one search. */
struct finder {
	const struct uprobe_search *search;
	const struct probe_file *file; /* that is being searched */
	const char *pattern, *provider;
	u64 offset; /* into each function */
	bool on_return;

	struct hashmap seen; /* addresses: a function with several names gets one probe */
	size_t matches;
	bool saw_indirect, ended;
	char *error;
};

/* Takes over the message. The first one stands. */
static void fail(struct finder *f, char *message)
{
	if (f->error)
		free(message);
	else
		f->error = message;
	f->ended = true;
}

/* Completes a match that has its address, and hands it over. */
static void report(struct finder *f, const char *name, struct uprobe_match match)
{
	AUTO_FREE char *full_name = xformat("%s:%s", f->file->name, name);

	if (!object_address_to_offset(f->file->object, match.address, &match.uprobe.offset))
		return;
	match.uprobe.path = f->file->path;
	match.uprobe.on_return = f->on_return;
	match.file = f->file;
	match.name = full_name;
	f->matches++;
	f->ended |= !f->search->visit(f->search->arg, &match);
}

/* A breakpoint in the middle of an instruction would corrupt the target. */
static bool starts_instruction(struct object *object, u64 start, u64 size, u64 offset)
{
	size_t length = MIN(size, MIN(offset, LONGEST_FUNCTION) + arch_longest_instruction);
	AUTO_FREE u8 *code = xcalloc(1, length + 1);

	return offset < size && !object_read(object, start, code, length) &&
	       arch_starts_instruction(code, length, offset);
}

static void add_function(struct finder *f, const char *name, const char *shown, u64 start, u64 size,
			 u64 offset)
{
	if (offset && !starts_instruction(f->file->object, start, size, offset))
		fail(f,
		     xdup_string(
			     "expected an offset at which an instruction of the function starts"));
	else
		report(f, name,
		       (struct uprobe_match){ .address = start + offset, .function = shown });
}

static int visit_symbol(void *arg, const struct object_symbol *symbol)
{
	struct finder *f = arg;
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
	if (symbol->type != STT_FUNC || hashmap_put(&f->seen, symbol->address)->value++)
		return 0;

	AUTO_FREE char *name = f->offset ? xformat("%s+%llu", symbol->name, f->offset) : NULL;

	add_function(f, name ?: symbol->name, shown, symbol->address, symbol->size, f->offset);
	return f->ended;
}

/* For stripped files, whose unwind info still says where functions start. */
static void add_address(struct finder *f, u64 address)
{
	u64 start, end;

	if (!object_function_bounds(f->file->object, address, &start, &end) ||
	    (address != start && f->on_return))
		fail(f, xformat("expected the address of a function in %s", f->file->name));
	else
		add_function(f, f->pattern, f->pattern, start, end - start,
			     f->offset + (address - start));
}

static bool is_go(struct object *object)
{
	struct object_symbol unused;

	return object_find_symbol(object, "runtime.morestack.abi0", &unused) ||
	       object_find_symbol(object, "runtime.morestack", &unused);
}

static void search_symbols(struct finder *f)
{
	size_t before = f->matches;
	u64 address;

	if (probe_integer(f->pattern, &address))
		add_address(f, address);
	else
		object_each_symbol(f->file->object, visit_symbol, f);
	hashmap_deinit(&f->seen);
	if (f->on_return && !f->search->listing && f->matches > before && is_go(f->file->object))
		fail(f, xdup_string(
				"a uretprobe would crash this Go program, which moves its stacks"));
}

static void search_files(struct finder *f, const char *wanted, void (*search)(struct finder *f))
{
	AUTO_VEC probe_file_list files = { 0 };

	f->error = probe_files_find(f->search->opened, f->search->scope, wanted, &files);
	for (size_t i = 0; i < files.count && !f->ended; i++) {
		f->file = files.items[i];
		search(f);
	}
}

char *uprobe_search_functions(const struct uprobe_search *search, const char *file,
			      const char *function, bool on_return)
{
	struct finder f = { .search = search, .on_return = on_return };
	size_t length = probe_split_offset(function, &f.offset);
	AUTO_FREE char *pattern = xdup(function, length);

	if (function[length] && on_return)
		return xdup_string(OFFSET_IN_RETURN_PROBE);
	f.pattern = pattern;
	search_files(&f, file, search_symbols);
	if (f.saw_indirect && !f.matches && !search->listing)
		fail(&f, xformat("%s is an indirect function, chosen when the program starts; "
				 "probe its variants, such as __%s_*, which need debug symbols",
				 function, function));
	return f.error;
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
static void add_note(struct finder *f, struct cursor note, u64 actual_base)
{
	u64 address = cursor_u64(&note), base = cursor_u64(&note), semaphore = cursor_u64(&note);
	const char *provider = cursor_string(&note), *name = cursor_string(&note);
	u64 moved = base && actual_base ? actual_base - base : 0;
	struct uprobe_match match = { .address = address + moved,
				      .operands = cursor_string(&note) };

	if (note.failed || !probe_matches(f->pattern, name) ||
	    (*f->provider && !probe_matches(f->provider, provider)))
		return;

	AUTO_FREE char *full_name = xformat("%s:%s", provider, name);

	if (semaphore)
		object_address_to_offset(f->file->object, semaphore + moved,
					 &match.uprobe.semaphore_offset);
	report(f, full_name, match);
}

static void search_notes(struct finder *f)
{
	Elf *elf = object_elf(f->file->object);
	Elf_Scn *section;
	GElf_Shdr header;
	GElf_Nhdr note;
	u64 base = find_section(elf, ".stapsdt.base", &section, &header) ? header.sh_addr : 0;
	Elf_Data *data = find_section(elf, ".note.stapsdt", &section, &header)
				 ? elf_getdata(section, NULL)
				 : NULL;
	size_t at = 0, name_at, contents_at;

	while (data && data->d_buf && !f->ended &&
	       (at = gelf_getnote(data, at, &note, &name_at, &contents_at))) {
		if (note.n_type == NOTE_TYPE_USDT)
			add_note(f,
				 cursor_over((const u8 *)data->d_buf + contents_at, note.n_descsz),
				 base);
	}
}

char *uprobe_search_usdt(const struct uprobe_search *search, const char *file, const char *provider,
			 const char *name)
{
	struct finder f = { .search = search, .pattern = name, .provider = provider };

	search_files(&f, file, search_notes);
	return f.error;
}
