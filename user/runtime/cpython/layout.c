#include "runtime/cpython/layout.h"

#include <errno.h>
#include <gelf.h>

#include "base/cursor.h"
#include "runtime/common/mutex_size.h"

#define VERSION(major, minor) ((major) << 24 | (minor) << 16)
#define MINOR(version) ((version) >> 16 & 0xff)
#define MICRO(version) ((version) >> 8 & 0xff)

/* _Py_DebugOffsets begins with a cookie, the version and this. */
#define TABLE_COOKIE "xdebugpy"
#define TABLE_FREE_THREADED 16

/* The generated `gil_size` leaves them out. */
#define GIL_MUTEXES 2

/* No structure that is read is near this large. */
#define OFFSET_LIMIT (1 << 20)

static bool has_symbol(struct object *object, const char *name)
{
	struct object_symbol symbol;

	return object_find_export(object, name, &symbol) ||
	       object_find_symbol(object, name, &symbol);
}

bool cpython_find_section(struct object *object, const char *name, u64 *address)
{
	Elf *elf = object_elf(object);
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *found = gelf_getshdr(section, &header)
					    ? elf_strptr(elf, names, header.sh_name)
					    : NULL;

		if (found && strcmp(found, name) == 0) {
			*address = header.sh_addr;
			return true;
		}
	}
	return false;
}

static bool has_section(struct object *object, const char *name)
{
	return cpython_find_section(object, name, &(u64){ 0 });
}

bool cpython_is_interpreter(struct object *object)
{
	struct object_symbol symbol;

	if (object_find_export(object, "PyEval_EvalCode", &symbol) ||
	    has_section(object, ".PyRuntime"))
		return true;
	/* A program may embed a release from before that section, and export nothing of it. */
	return has_section(object, ".interp") && has_section(object, ".symtab") &&
	       has_symbol(object, "_PyEval_EvalFrameDefault");
}

/* 0 for a release before 3.9. Py_Version came with 3.11; before it, new functions tell. */
static u32 read_version(struct object *object)
{
	struct object_symbol symbol;
	u32 version;

	if (object_find_symbol(object, "Py_Version", &symbol) &&
	    object_read(object, symbol.address, &version, sizeof(version)) == 0)
		return version;
	if (has_symbol(object, "PyIter_Send"))
		return VERSION(3, 10);
	return has_symbol(object, "PyCMethod_New") ? VERSION(3, 9) : 0;
}

static const struct cpython_release *find_release(u32 version, bool free_threaded)
{
	for (size_t i = 0; i < cpython_release_count; i++) {
		const struct cpython_release *release = &cpython_releases[i];

		if (version >> 24 == 3 && release->minor == MINOR(version) &&
		    release->free_threaded == free_threaded)
			return release;
	}
	return NULL;
}

static bool merge_table(const struct cpython_release *release, const u8 *table,
			struct cpython_offsets *out)
{
	u32 offsets[sizeof(*out) / sizeof(u32)], places[ARRAY_SIZE(offsets)];
	struct cursor cursor = cursor_over(table, CPYTHON_TABLE_SIZE);
	bool plausible = true;

	memcpy(offsets, &release->fixed, sizeof(offsets));
	memcpy(places, &release->in_table, sizeof(places));
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		u64 value;

		if (!places[i])
			continue;
		cursor_seek(&cursor, places[i]);
		value = cursor_u64(&cursor);
		plausible &= value < OFFSET_LIMIT;
		offsets[i] = value % OFFSET_LIMIT;
	}
	memcpy(out, offsets, sizeof(offsets));
	return plausible && !cursor.failed;
}

/* The size of a view that holds these members. */
#define VIEW_OF(...) view_of((const u32[]){ __VA_ARGS__ }, ARRAY_SIZE(((u32[]){ __VA_ARGS__ })))

static u32 view_of(const u32 *offsets, size_t count)
{
	u32 last = 0;

	for (size_t i = 0; i < count; i++)
		last = MAX(last, offsets[i]);
	return last / 8 * 8 + 8;
}

static bool size_views(struct cpython_layout *layout)
{
	const struct cpython_offsets *at = &layout->at;

	layout->thread_size =
		VIEW_OF(at->thread_next, at->thread_interpreter, at->thread_id, at->thread_top);
	layout->frame_size =
		VIEW_OF(at->frame_previous, at->frame_code, at->frame_instruction, at->frame_entry,
			at->frame_copy, at->frame_globals, at->frame_function);
	layout->code_size =
		VIEW_OF(at->code_name, at->code_file, at->code_lines, at->code_first_line,
			at->code_copies, at->code_flags, at->code_constants);
	return MAX(layout->thread_size, MAX(layout->frame_size, layout->code_size)) <=
		       CPYTHON_VIEW_SIZE &&
	       VIEW_OF(at->string_length, at->string_state) <= at->string_ascii_data &&
	       at->string_ascii_data <= at->string_wide_data;
}

static enum cpython_linkage linkage_of(const struct cpython_release *release)
{
	switch (release->minor) {
	case 9:
	case 10:
		return CPYTHON_ONE_EACH;
	case 11:
		return CPYTHON_ENTRY_FLAG;
	case 12:
		return CPYTHON_CFRAME_SHIM;
	default:
		return CPYTHON_SHIM;
	}
}

int cpython_resolve_build(u32 version, const u8 *table, struct cpython_build *out, char **why)
{
	bool has_table = memcmp(table, TABLE_COOKIE, strlen(TABLE_COOKIE)) == 0;
	bool free_threaded = has_table && table[TABLE_FREE_THREADED];
	const struct cpython_release *release = find_release(version, free_threaded);
	char micro[8] = "";

	if (!release) {
		AUTO_FREE char *name =
			version ? xformat("CPython %u.%u", version >> 24, MINOR(version))
				: xdup_string("a CPython this old");

		*why = xformat(
			"%s is not supported (3.%u to 3.%u are), so only its native frames are shown",
			name, cpython_releases[0].minor,
			cpython_releases[cpython_release_count - 1].minor);
		return -EOPNOTSUPP;
	}

	*out = (struct cpython_build){ .release = release, .layout.linkage = linkage_of(release) };
	if (!merge_table(release, table, &out->layout.at) || !size_views(&out->layout))
		out->layout.trust = CPYTHON_REFUTED;
	if (version & 0xffff)
		snprintf(micro, sizeof(micro), ".%u", MICRO(version));
	snprintf(out->version, sizeof(out->version), "3.%u%s%s", release->minor, micro,
		 free_threaded ? " (free-threaded)" : "");
	return 0;
}

int cpython_read_build(struct object *object, struct cpython_build *out, char **why)
{
	struct object_symbol runtime = { 0 };
	u8 table[CPYTHON_TABLE_SIZE];
	bool found = object_find_symbol(object, "_PyRuntime", &runtime);
	int err;

	if (!found && !has_symbol(object, "PyEval_EvalCode")) {
		*why = xdup_string(
			"this CPython is stripped and exports no symbols, so only its native "
			"frames are shown; link it with -rdynamic or install its debug file");
		return -ENOENT;
	}
	/* Before 3.11 it is in .bss, and has no bytes in the file. */
	if (!found || object_read(object, runtime.address, table, sizeof(table)))
		memset(table, 0, sizeof(table));
	err = cpython_resolve_build(found ? read_version(object) : 0, table, out, why);
	if (err)
		return err;
	out->layout.runtime = runtime.address;
	out->layout.at.gil_size += GIL_MUTEXES * mutex_size_in(object);
	return 0;
}
