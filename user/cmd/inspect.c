/* `unspool inspect`: the code that a file or a running process describes. */
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/pids.h"
#include "engine/subject.h"
#include "os/files.h"
#include "profile/jit_log.h"
#include "runtime/art/dex.h"
#include "runtime/jit/descriptor.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map.h"
#include "runtime/jit/symfile.h"

#define SNIFF_SIZE (16 << 20)
#define ROW_FORMAT "%16llx %8llx  %-9s %-6s  %s\n"

enum {
	OPTION_LINES = FLAG_NO_LETTER,
};

static const struct flag own_rows[] = {
	PIDS_FLAGS("List the mappings of running processes, and the code that is in them."),
	{ OPTION_LINES, "lines",
	  .help = "Also list the source lines of each piece in FILE, and the calls that HotSpot did not inline." },
	{ 0 },
};

static const struct flag_group own_flags = { "Options", .flags = own_rows };

static const struct example examples[] = {
	{ "List the code in a JIT's perf map", "unspool inspect /tmp/perf-1234.map" },
	{ "List the code of a running process", "sudo unspool inspect -p 1234" },
	{ 0 },
};

struct listing {
	const char *path;
	bool lines;
	bool names_processes; /* there may be several */
	u64 rows;
};

static void print_row(void *arg, u64 start, u64 size, const char *name, const char *source,
		      bool has_layout)
{
	AUTO_FREE char *text = text_sanitize(xdup_string(name));
	struct listing *listing = arg;

	if (!listing->rows++)
		printf("%16s %8s  %-9s %-6s  %s\n", "START", "SIZE", "SOURCE", "LAYOUT", "NAME");
	printf(ROW_FORMAT, start, size, source, has_layout ? "yes" : "no", text);
}

static void print_line(u64 address, const char *file, u32 line)
{
	AUTO_FREE char *text = text_sanitize(xdup_string(file));

	printf("%16llx %8s  %s:%u\n", address, "", text, line);
}

/* Asks about every byte, so it shows just what a sample there would get. */
static void print_code_lines(const struct code *code)
{
	struct symbol_list names = { 0 };
	u32 line = 0;

	for (u64 at = 0; code->unit && at < MIN(code->size, 1U << 20); at++) {
		symbol_list_clear(&names);
		code_symbolize(code, code->start + at, &names);
		if (names.symbols.items[0].line && names.symbols.items[0].line != line)
			print_line(code->start + at, names.symbols.items[0].file,
				   names.symbols.items[0].line);
		line = names.symbols.items[0].line;
	}
	symbol_list_deinit(&names);
}

static void print_codes(struct listing *listing, const struct code_map *codes)
{
	AUTO_FREE const struct code **list = code_map_list(codes);

	for (size_t i = 0; list[i]; i++) {
		const struct code *code = list[i];

		print_row(listing, code->start, code->size, code->name,
			  code_source_name(code_source_of(code)), code->unit && code->unit->layout);
		if (listing->lines)
			print_code_lines(code);
	}
}

static int cannot_read(const struct listing *listing, int err, const char *limit)
{
	if (err == -EFBIG)
		return log_failure(err, "%s is over the limit of %s", listing->path, limit);
	return log_failure(err, "cannot read %s: %s", listing->path, strerror(-err));
}

static int list_perf_map(struct listing *listing, int fd)
{
	struct code_map codes = { 0 };
	struct perf_map map;
	int err;

	perf_map_init(&map, &codes, dup(fd), 0);
	err = perf_map_poll(&map);
	perf_map_finish(&map);
	if (err) {
		cannot_read(listing, err, "4 GiB");
	} else if (!map.accepted && map.skipped.count) {
		err = log_failure(
			-EBADMSG,
			"%s is of no kind that inspect reads; as a perf map, line %llu: %s",
			listing->path, map.skipped.position, map.skipped.reason);
	} else {
		print_codes(listing, &codes);
		perf_map_warn(&map, listing->path);
	}
	perf_map_deinit(&map);
	code_map_deinit(&codes);
	return err;
}

static int list_jitdump(struct listing *listing, int fd)
{
	struct code_map codes = { 0 };
	struct jitdump dump;
	int err;

	jitdump_init(&dump, &codes, dup(fd), 0);
	err = jitdump_poll(&dump);
	jitdump_finish(&dump);
	if (err) {
		cannot_read(listing, err, "4 GiB");
	} else if (!dump.has_header) {
		err = log_failure(-EBADMSG, "%s: %s", listing->path, dump.failure);
	} else {
		print_codes(listing, &codes);
		jitdump_warn(&dump, listing->path);
	}
	jitdump_deinit(&dump);
	code_map_deinit(&codes);
	return err;
}

static bool is_elf(const void *start, size_t size)
{
	return size >= SELFMAG && !memcmp(start, ELFMAG, SELFMAG);
}

static int list_symfile(struct listing *listing, int fd)
{
	struct code_map codes = { 0 };
	AUTO_FREE char *image = NULL;
	struct code_unit *unit;
	size_t size;
	int err = file_read_all(fd, DESCRIPTOR_FILE_LIMIT, &image, &size);

	if (err)
		return cannot_read(listing, err, "256 MiB");
	err = symfile_add(&codes, image, size, SOURCE_GDB, 0, &unit);
	if (err)
		return log_failure(err, "%s: %s", listing->path, symfile_error(err));
	print_codes(listing, &codes);
	code_unit_release(&codes, unit);
	code_map_deinit(&codes);
	return 0;
}

static bool is_dex(const void *start, size_t size)
{
	return dex_size(start, size);
}

static int list_dex(struct listing *listing, int fd)
{
	AUTO_VEC dex_position_list positions = { 0 };
	AUTO(dex) struct dex *dex = NULL;
	const struct dex_method *methods;
	size_t size, count;
	char *bytes;
	int err = file_read_all(fd, DEX_SIZE_LIMIT, &bytes, &size);

	if (err)
		return cannot_read(listing, err, "256 MiB");
	err = dex_open(bytes, size, &dex);
	if (err)
		return log_failure(err, "%s: the dex file is corrupt or cut short", listing->path);
	methods = dex_methods(dex, &count);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *name = dex_method_name(dex, methods[i].index);

		print_row(listing, methods[i].start, methods[i].size, name, "dex", false);
		positions.count = 0;
		if (listing->lines)
			dex_positions(dex, &methods[i], &positions);
		vec_for_each(position, &positions)
			print_line(methods[i].start + position->offset, position->file,
				   position->line);
	}
	return 0;
}

static void print_compilation(struct listing *listing, const struct compilation *compilation)
{
	AUTO_FREE char *summary = compilation_summary(compilation);
	AUTO_FREE char *name = xformat("%s (%s)", compilation->method, summary);
	u32 last = 0;

	print_row(listing, compilation->start, compilation->size, name, "hotspot",
		  compilation->frame_size);
	if (!listing->lines)
		return;
	vec_for_each(place, &compilation->lines) {
		if (place->line && place->line != last)
			print_line(place->address, compilation->method, place->line);
		last = place->line ?: last;
	}
}

static int list_jit_log(struct listing *listing, int fd UNUSED)
{
	AUTO(jit_log) struct jit_log *log = NULL;
	int err = jit_log_read(listing->path, &log);

	if (err)
		return err;
	vec_for_each(compilation, &log->compilations) {
		if (!(*compilation)->method || !(*compilation)->size)
			continue;
		print_compilation(listing, *compilation);
		compilation_print_traps(stdout, "        ", *compilation);
		vec_for_each(call, &(*compilation)->refused) {
			if (listing->lines)
				refused_call_print(stdout, "        ", call, "");
		}
	}
	return 0;
}

/* A file is of the first kind that knows its first bytes. A perf map has no mark of its own. */
static const struct file_kind {
	bool (*matches)(const void *start, size_t size);
	/* `fd` is borrowed, and at the start of the file. Logs why it fails. */
	int (*list)(struct listing *listing, int fd);
} file_kinds[] = {
	{ jitdump_has_magic, list_jitdump }, { is_elf, list_symfile }, { is_dex, list_dex },
	{ jit_log_matches, list_jit_log },   { NULL, list_perf_map },
};

static int list_file(struct listing *listing)
{
	AUTO_CLOSE int fd = file_open_regular(listing->path);
	const struct file_kind *kind = file_kinds;
	AUTO_FREE u8 *start = xcalloc(1, SNIFF_SIZE);
	ssize_t size;

	if (fd == -EINVAL)
		return log_failure(fd, "%s is not a regular file", listing->path);
	if (fd < 0)
		return cannot_read(listing, fd, "");
	size = pread(fd, start, SNIFF_SIZE, 0);
	if (size < 0)
		return cannot_read(listing, -errno, "");
	while (kind->matches && !kind->matches(start, size))
		kind++;
	return kind->list(listing, fd);
}

static void print_mapping(struct listing *listing, const struct process *process,
			  const struct mapping *mapping)
{
	table_ref table = mapping->object ? mapping->file->table : 0;
	bool has_layout =
		table &&
		((const struct cfi_table *)store_at(process->store, table))->rule_count > 1;

	print_row(listing, mapping->start, mapping->end - mapping->start,
		  mapping->path[0] ? mapping->path : "[anonymous]",
		  mapping->object ? "elf" : "memory", has_layout);
}

static int list_process(void *arg, pid_t pid)
{
	struct listing *listing = arg;
	AUTO(subject) struct subject *subject = NULL;
	int err = subject_open(pid, &subject);

	if (err)
		return err;
	if (listing->names_processes) {
		printf("%sProcess %d\n", listing->rows ? "\n" : "", pid);
		listing->rows = 0;
	}
	vec_for_each(mapping, &subject->process->mappings)
		print_mapping(listing, subject->process, mapping);
	for (enum owner owner = 0; owner < OWNER_COUNT; owner++) {
		void *state = subject->runtimes[owner].state;

		if (state && runtime_of(owner)->each_code)
			runtime_of(owner)->each_code(state, print_row, listing);
	}
	return 0;
}

static int run(const struct command *self, int argc, char **argv)
{
	struct listing listing = { 0 };
	CLEANUP(scope_deinit) struct scope scope = { 0 };

	for (int option; (option = pids_next_option(self, argc, argv, &scope)) != -1;)
		listing.lines |= option == OPTION_LINES;
	pids_check_children(self, &scope);
	listing.names_processes = scope.children || scope.pids.count > 1;
	if (argc - optind != !scope.kind)
		command_misuse(self, "give one FILE, or -p PID");
	if (scope.kind && listing.lines)
		command_misuse(self, "--lines goes with a FILE");
	listing.path = argv[optind];
	if (scope.kind ? scope_each_process(&scope, list_process, &listing) : list_file(&listing))
		return EXIT_FAILURE;
	if (!listing.rows)
		log_info("it describes no code");
	return 0;
}

COMMAND(inspect, .summary = "List the code that a JIT's file or a process describes",
	.usage = STRINGS("[--lines] FILE", "-p PID"),
	.description =
		"Lists pieces of code. Each row has the start and size in hexadecimal, the source "
		"of the description, whether the frame layout is known, and the name.\n"
		"FILE is a perf map, a jitdump, a JIT's ELF symbol file, a dex file, or a log of "
		"HotSpot's compilations. All of its code is listed, also code that was replaced.",
	.groups = GROUPS(&own_flags), .operands.kind = VALUE_FILE, .examples = examples,
	.order = 80, .run = run);
