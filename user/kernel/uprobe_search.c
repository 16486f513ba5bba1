#include "kernel/uprobe_search.h"

#include <gelf.h>

#include "base/cursor.h"
#include "base/hashmap.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/probe_text.h"
#include "kernel/uprobe_advice.h"
#include "kernel/uprobe_place.h"
#include "object/demangle.h"

#define NOTE_TYPE_USDT 3
/* Of the names that are kept to be offered in the place of one that matches nothing. */
#define CANDIDATE_LIMIT (1 << 18)
#define CANDIDATE_SIZE_LIMIT 160

/* The state of one search. */
struct finder {
	struct uprobe_search *search;
	struct probe_file *file; /* that is being searched */
	struct probe_peers peers;
	const char *pattern, *provider;
	u64 offset; /* into each function */
	bool on_return;
	bool has_wildcard;

	struct hashmap seen; /* addresses: a function with several names gets one probe */
	size_t matches, refusals;
	VEC(char *) candidates;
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
	match.uprobe.on_return = f->on_return && !match.returns;
	match.file = f->file;
	match.name = full_name;
	f->matches++;
	f->ended |= !f->search->visit(f->search->arg, &match);
}

/* Takes over the reason. A place that only a wildcard asked for is left out, with a warning. */
static void refuse(struct finder *f, const char *name, char *reason, const char *with_unsafe)
{
	bool offers = with_unsafe && f->search->offers_unsafe;
	char *message =
		text_sanitize(xformat("%s: %s%s%s", name, reason, offers ? "; --unsafe " : "",
				      offers ? with_unsafe : ""));

	f->refusals++;
	f->search->is_refused |= !f->has_wildcard && !f->error && !f->matches;
	if (f->has_wildcard)
		log_warning("skipping %s", message);
	else
		fail(f, xformat("will not probe %s", message));
	free(message);
	free(reason);
}

/* The kernel says nothing about a place that it declines in a file that is not mapped yet. */
static void add_place(struct finder *f, const char *name, struct uprobe_match match)
{
	enum probe_fitness fitness =
		f->search->unsafe ? PROBE_FITS : uprobe_fitness(f->file, match.address);

	if (fitness == PROBE_IS_DECLINED)
		refuse(f, name, xdup_string("the kernel cannot probe this instruction"), NULL);
	else if (fitness == PROBE_DOES_HARM)
		refuse(f, name,
		       xdup_string(
			       "this is not an instruction that the kernel runs rightly under a probe"),
		       "probes it all the same, which can corrupt the target");
	else
		report(f, name, match);
}

static void add_return(struct finder *f, const char *name, struct uprobe_match match)
{
	CLEANUP(return_plan_deinit) struct return_plan plan = { 0 };
	AUTO_FREE char *why = return_plan_make(&plan, &f->peers, f->file, match.address);

	if (!why) {
		match.returns = &plan;
		report(f, name, match);
	} else if (f->search->unsafe) {
		add_place(f, name, match);
	} else {
		refuse(f, name, xformat("its returns cannot all be found, since it %s", why),
		       "replaces its return address instead, which kills a target that throws through the call, "
		       "or moves or switches its stack");
	}
}

static void add_function(struct finder *f, const char *name, const char *shown,
			 const struct object_symbol *symbol, u64 offset)
{
	u64 start = symbol->address;
	struct uprobe_match match = { .address = start + offset,
				      .function = shown,
				      .symbol = symbol->name,
				      .is_entry = !offset && *symbol->name };

	/* A breakpoint in data or in the middle of an instruction would corrupt the target. */
	if (offset && (offset >= symbol->size ||
		       !uprobe_starts_instruction(f->file, start, start + offset))) {
		fail(f,
		     xdup_string(
			     "expected an offset at which an instruction of the function starts"));
	} else if (f->search->listing) {
		report(f, name, match);
	} else if (f->on_return) {
		add_return(f, name, match);
	} else {
		match.address = offset ? match.address : uprobe_entry(f->file, start);
		add_place(f, name, match);
	}
}

static void add_candidate(struct finder *f, const char *name)
{
	if (!f->matches && !f->search->listing && !probe_has_wildcard(f->pattern) &&
	    f->candidates.count < CANDIDATE_LIMIT && strlen(name) <= CANDIDATE_SIZE_LIMIT)
		vec_push(&f->candidates, xdup_string(name));
}

/* A pattern with a list of parameters chooses among overloaded functions. */
static bool matches_demangled(const char *pattern, const char *mangled, const char *shown)
{
	AUTO_FREE char *signature = strchr(pattern, '(') ? demangle_signature(mangled) : NULL;

	return probe_matches(pattern, shown) || (signature && !strcmp(pattern, signature));
}

static int visit_symbol(void *arg, const struct object_symbol *symbol)
{
	struct finder *f = arg;
	bool mangled = starts_with(symbol->name, "_Z") || starts_with(symbol->name, "_R");

	/* A function's cold part is jumped to, not called. */
	if ((symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC) ||
	    strstr(symbol->name, ".cold"))
		return 0;

	AUTO_FREE char *shown = mangled ? demangle(symbol->name) : xdup_string(symbol->name);

	if (!probe_matches(f->pattern, symbol->name) &&
	    !(mangled && matches_demangled(f->pattern, symbol->name, shown))) {
		add_candidate(f, shown);
		return 0;
	}
	f->saw_indirect |= symbol->type == STT_GNU_IFUNC;
	if (symbol->type != STT_FUNC || hashmap_put(&f->seen, symbol->address)->value++)
		return 0;

	AUTO_FREE char *name = f->offset ? xformat("%s+%llu", symbol->name, f->offset) : NULL;

	add_function(f, name ?: symbol->name, shown, symbol, f->offset);
	return f->ended;
}

/* For stripped files, whose unwind info still says where functions start. */
static void add_address(struct finder *f, u64 address)
{
	const struct code_part *part = file_code_part(&f->file->code, address);

	if (!part || part->is_guessed || (address != part->start && f->on_return))
		fail(f, xformat("expected the address of a function in %s", f->file->name));
	else
		add_function(f, f->pattern, f->pattern,
			     &(struct object_symbol){ "", part->start, part->end - part->start,
						      STT_FUNC },
			     f->offset + (address - part->start));
}

static void search_symbols(struct finder *f)
{
	struct object *object = f->file->object;
	struct object_symbol unused;
	u64 address;

	if (probe_integer(f->pattern, &address))
		add_address(f, address);
	else if (!object_each_symbol(object, visit_symbol, f) && object_is_go(object) &&
		 !object_find_symbol(object, "runtime.main", &unused))
		object_each_go_function(object, visit_symbol, f);
	hashmap_deinit(&f->seen);
}

static bool found_nothing(const struct finder *f)
{
	return !f->matches && !f->refusals && !f->saw_indirect && !f->error;
}

/* Since glibc 2.34, libpthread, libdl, librt, libutil and libanl are empty: libc has their code. */
static bool is_glibc_stub(struct probe_file *file)
{
	vec_for_each(symbol, probe_file_exports(file)) {
		if (probe_matches("__lib*_version_placeholder", symbol->name))
			return true;
	}
	return false;
}

/* The name of the libc that goes with a library, which the caller frees. */
static char *libc_beside(const char *library)
{
	const char *slash = strrchr(library, '/');

	return slash ? xformat("%.*s/libc.so.6", (int)(slash - library), library)
		     : xdup_string("libc");
}

/* Replaces `files` by those that `wanted` names, and searches them. */
static void search_named(struct finder *f, const char *wanted, probe_file_list *files,
			 void (*search)(struct finder *f))
{
	files->count = 0;
	f->error = probe_files_find(f->search->opened, f->search->scope, wanted, files,
				    &f->search->is_missing);
	for (size_t i = 0; i < files->count && !f->ended; i++) {
		f->file = files->items[i];
		search(f);
	}
}

static void fail_unmatched(struct finder *f, const probe_file_list *files)
{
	AUTO_FREE char *nearest = text_nearest(f->pattern, (const char *const *)f->candidates.items,
					       f->candidates.count);
	AUTO_FREE char *advice = NULL;

	for (size_t i = 0; i < files->count && !advice && !f->provider; i++)
		advice = uprobe_advice_for_vm(files->items[i]->name);
	fail(f, text_sanitize(xformat(
			"no probe matches %s in %s%s; %s%s%s%s", f->pattern, files->items[0]->name,
			files->count > 1 ? " or the other files" : "",
			*nearest ? "the nearest: " : "`unspool trace -l` lists those that exist",
			nearest, advice ? ". " : "", advice ?: "")));
	f->search->is_missing = true;
}

static void search_files(struct finder *f, const char *wanted, void (*search)(struct finder *f))
{
	AUTO_VEC probe_file_list files = { 0 };

	f->peers = (struct probe_peers){ .scope = f->search->scope, .opened = f->search->opened };
	search_named(f, wanted, &files, search);
	if (found_nothing(f) && *wanted && !probe_has_wildcard(wanted) &&
	    is_glibc_stub(files.items[0])) {
		AUTO_FREE char *libc = libc_beside(wanted);

		search_named(f, libc, &files, search);
	}
	if (found_nothing(f) && !f->search->listing)
		fail_unmatched(f, &files);
	else if (f->refusals && !f->matches)
		fail(f, xdup_string("every place that matches was skipped"));
	probe_peers_deinit(&f->peers);
	vec_for_each(name, &f->candidates)
		free(*name);
	vec_free(&f->candidates);
}

char *uprobe_search_functions(struct uprobe_search *search, const char *file, const char *function,
			      bool on_return)
{
	struct finder f = { .search = search, .on_return = on_return };
	size_t length = probe_split_offset(function, &f.offset);
	AUTO_FREE char *pattern = xdup(function, length);
	AUTO_FREE char *advice = uprobe_advice_for_source(file);

	if (function[length] && on_return)
		return xdup_string(OFFSET_IN_RETURN_PROBE);
	f.pattern = pattern;
	f.has_wildcard = probe_has_wildcard(file) || probe_has_wildcard(pattern);
	search_files(&f, file, search_symbols);
	if (!f.file && advice) {
		AUTO_FREE char *error = f.error;

		search->is_missing = false;
		return xformat("%s. %s", error, advice);
	}
	if (f.saw_indirect && !f.matches && !search->listing)
		fail(&f, xformat("%s is an indirect function, chosen when the program starts; "
				 "probe its variants, such as __%s_*, which need debug symbols",
				 function, function));
	else if (f.saw_indirect && !f.has_wildcard && !search->listing)
		log_warning("only the old version of %s is probed, which programs seldom call; the "
			    "present one is an indirect function, with variants such as __%s_*",
			    function, function);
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

	if (note.failed)
		return;

	AUTO_FREE char *full_name = xformat("%s:%s", provider, name);

	if (!probe_matches(f->pattern, name) ||
	    (*f->provider && !probe_matches(f->provider, provider))) {
		add_candidate(f, full_name);
		return;
	}
	if (semaphore)
		object_address_to_offset(f->file->object, semaphore + moved,
					 &match.uprobe.semaphore_offset);
	/* A tool that has moved the code may have left the notes as they were. */
	if (f->search->listing || f->search->unsafe || uprobe_is_padding(f->file, match.address))
		report(f, full_name, match);
	else
		refuse(f, full_name,
		       xdup_string(
			       "its note does not point at a nop, as that of a static probe must"),
		       "probes it all the same, which can corrupt the target");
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

char *uprobe_search_usdt(struct uprobe_search *search, const char *file, const char *provider,
			 const char *name)
{
	struct finder f = { .search = search, .pattern = name, .provider = provider };

	f.has_wildcard = probe_has_wildcard(file) || probe_has_wildcard(provider) ||
			 probe_has_wildcard(name);
	search_files(&f, file, search_notes);
	return f.error;
}
