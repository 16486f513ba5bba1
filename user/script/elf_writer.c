/*
 * Programs of one type share a section. Each has a function symbol, relocations for its calls to
 * the unwinder, and the function and line info without which libbpf would drop everybody's. The
 * bodies of loops are static functions, to which code refers as clang's does: by their section's
 * symbol and an offset.
 */
#include "script/elf_writer.h"

#include <bpf/btf.h>
#include <errno.h>
#include <libelf.h>
#include <sys/mman.h>

#include "os/files.h"
#include "script/asm.h"

/* The null symbol, the loops' section and the loops if there are any, the externals, the programs.
 */
#define LOOP_SECTION_SYMBOL 1
#define SYMBOLS_SECTION 2

typedef VEC(u8) byte_list;

struct writer {
	const int *map_fds;
	Elf *elf;
	struct btf *btf;
	int entry_prototype;
	u32 first_external; /* symbol */
	byte_list strings, symbols, function_info, line_info;
	VEC(void *) section_data; /* libelf borrows it until the file is written */
	bool failed;
};

/* These must match bpf/exports.h in more than size: the linker compares their BTF. */
static const struct {
	const char *name;
	bool is_signed;
	bool takes_word, takes_counts;
} externals[EXTERNAL_COUNT] = {
	[EXTERNAL_IN_TARGET] = { "unspool_in_target", .is_signed = true },
	[EXTERNAL_PID_TID] = { "unspool_pid_tid", .is_signed = false },
	[EXTERNAL_COOKIE] = { "unspool_cookie", .is_signed = false },
	[EXTERNAL_USTACK] = { "unspool_ustack", false, .takes_word = true },
	[EXTERNAL_USYM] = { "unspool_usym", false, .takes_word = true },
	[EXTERNAL_PARENT_PID] = { "unspool_parent_pid", .is_signed = false },
	[EXTERNAL_CALL_ID] = { "unspool_call_id", false, .takes_word = true },
	[EXTERNAL_GUARD_CALL] = { "unspool_guard_call", true, .takes_word = true,
				  .takes_counts = true },
};

static void append(byte_list *list, const void *data, size_t size)
{
	if (size)
		memcpy(vec_extend(list, size), data, size);
}

static u32 add_string(struct writer *w, const char *text)
{
	u32 offset = w->strings.count;

	append(&w->strings, text, strlen(text) + 1);
	return offset;
}

/* Notes the failure of a btf__add_*() call. */
static int checked(struct writer *w, int result)
{
	w->failed |= result < 0;
	return result;
}

static void set_contents(struct writer *w, Elf_Scn *section, const void *bytes, size_t size)
{
	Elf_Data *data = elf_newdata(section);

	w->failed |= !data;
	if (!data)
		return;
	data->d_buf = xdup(bytes, size);
	data->d_size = size;
	data->d_align = 8;
	vec_push(&w->section_data, data->d_buf);
}

static Elf_Scn *add_section(struct writer *w, const char *name, Elf64_Shdr header)
{
	Elf_Scn *section = elf_newscn(w->elf);
	Elf64_Shdr *stored = elf64_getshdr(section);

	w->failed |= !stored;
	header.sh_name = add_string(w, name);
	if (stored)
		*stored = header;
	return section;
}

static void add_symbol(struct writer *w, const char *name, int info, size_t section, size_t at,
		       size_t size)
{
	Elf64_Sym symbol = {
		.st_name = add_string(w, name),
		.st_info = info,
		.st_shndx = section,
		.st_value = at,
		.st_size = size,
	};

	append(&w->symbols, &symbol, sizeof(symbol));
}

static void declare_functions(struct writer *w)
{
	struct btf *btf = w->btf;
	int results[] = {
		checked(w, btf__add_int(btf, "unsigned long long", 8, 0)),
		checked(w, btf__add_int(btf, "long", 8, BTF_INT_SIGNED)),
	};
	int status = checked(w, btf__add_int(btf, "int", 4, BTF_INT_SIGNED));
	int context = checked(w, btf__add_ptr(btf, 0));
	int counts =
		checked(w, btf__add_ptr(btf, btf__add_fwd(btf, "call_counts", BTF_FWD_STRUCT)));

	w->entry_prototype = checked(w, btf__add_func_proto(btf, status));
	checked(w, btf__add_func_param(btf, "context", context));
	for (int i = 0; i < EXTERNAL_COUNT; i++) {
		int prototype =
			checked(w, btf__add_func_proto(btf, results[externals[i].is_signed]));

		if (externals[i].takes_word)
			checked(w, btf__add_func_param(btf, "word", results[0]));
		if (externals[i].takes_counts)
			checked(w, btf__add_func_param(btf, "counts", counts));
		checked(w, btf__add_func(btf, externals[i].name, BTF_FUNC_EXTERN, prototype));
	}
}

static bool is_loop(const struct program *program)
{
	return !strcmp(program->section, LOOP_SECTION);
}

/* Describes a program that starts `at` bytes into its section. */
static void describe_program(struct writer *w, const struct program *program, u32 at)
{
	u32 name = checked(w, btf__add_str(w->btf, program->name));
	u32 type = checked(w, btf__add_func(w->btf, program->name,
					    is_loop(program) ? BTF_FUNC_STATIC : BTF_FUNC_GLOBAL,
					    w->entry_prototype));
	struct bpf_func_info function = { .insn_off = at, .type_id = type };
	struct bpf_line_info line = { .insn_off = at, .file_name_off = name, .line_off = name };

	append(&w->function_info, &function, sizeof(function));
	append(&w->line_info, &line, sizeof(line));
}

static void append_code(const struct writer *w, const struct program *program, byte_list *code,
			byte_list *relocations)
{
	for (u32 i = 0; i < program->insn_count; i++) {
		struct bpf_insn insn = program->insns[i];

		if (insn_loads_map(&insn)) {
			insn.imm = w->map_fds[insn.imm];
		} else if (insn_loads_function(&insn)) {
			Elf64_Rel function = { code->count,
					       ELF64_R_INFO(LOOP_SECTION_SYMBOL, R_BPF_64_64) };

			append(relocations, &function, sizeof(function));
			insn.src_reg = 0;
		} else if (insn_calls_external(&insn)) {
			Elf64_Rel call = { code->count, ELF64_R_INFO(w->first_external + insn.imm,
								     R_BPF_64_32) };

			append(relocations, &call, sizeof(call));
			insn.imm = -1;
		}
		append(code, &insn, sizeof(insn));
	}
}

static void add_relocations(struct writer *w, const char *name, Elf_Scn *code,
			    const byte_list *list)
{
	AUTO_FREE char *own_name = xformat(".rel%s", name);
	Elf64_Shdr header = { .sh_type = SHT_REL,
			      .sh_flags =
				      SHF_INFO_LINK, /* as clang sets it, or they do not merge */
			      .sh_link = SYMBOLS_SECTION,
			      .sh_info = elf_ndxscn(code),
			      .sh_entsize = sizeof(Elf64_Rel) };

	if (list->count)
		set_contents(w, add_section(w, own_name, header), list->items, list->count);
}

/* libbpf takes a program's type from its section's name. Its 1.1 frees an empty section twice. */
static void add_programs(struct writer *w, const struct script *script, const char *name)
{
	const Elf64_Shdr header = { .sh_type = SHT_PROGBITS,
				    .sh_flags = SHF_ALLOC | SHF_EXECINSTR };
	AUTO_VEC byte_list code = { 0 }, relocations = { 0 };
	struct {
		u32 section_name, count;
	} records = { checked(w, btf__add_str(w->btf, name)), 0 };

	for (const struct program *program = script->programs; program; program = program->next)
		records.count += !strcmp(program->section, name);
	if (!records.count)
		return;
	append(&w->function_info, &records, sizeof(records));
	append(&w->line_info, &records, sizeof(records));

	Elf_Scn *section = add_section(w, name, header);
	int binding = strcmp(name, LOOP_SECTION) != 0 ? STB_GLOBAL : STB_LOCAL;

	if (binding == STB_LOCAL)
		add_symbol(w, "", ELF64_ST_INFO(STB_LOCAL, STT_SECTION), elf_ndxscn(section), 0, 0);
	for (const struct program *program = script->programs; program; program = program->next) {
		size_t at = code.count;

		if (strcmp(program->section, name) != 0)
			continue;
		append_code(w, program, &code, &relocations);
		add_symbol(w, program->name, ELF64_ST_INFO(binding, STT_FUNC), elf_ndxscn(section),
			   at, code.count - at);
		describe_program(w, program, at);
	}
	set_contents(w, section, code.items, code.count);
	add_relocations(w, name, section, &relocations);
}

static u32 count_local_symbols(const struct script *script)
{
	u32 loops = 0;

	for (const struct program *program = script->programs; program; program = program->next)
		loops += is_loop(program);
	return loops ? LOOP_SECTION_SYMBOL + 1 + loops : 1;
}

static void add_all_programs(struct writer *w, const struct script *script)
{
	add_programs(w, script, LOOP_SECTION);
	for (int i = 0; i < EXTERNAL_COUNT; i++)
		add_symbol(w, externals[i].name, ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE), SHN_UNDEF,
			   0, 0);
	for (const struct program *program = script->programs; program; program = program->next) {
		const struct program *first = script->programs;

		while (strcmp(first->section, program->section) != 0)
			first = first->next;
		if (first == program && !is_loop(program))
			add_programs(w, script, program->section);
	}
}

static void add_btf(struct writer *w)
{
	const Elf64_Shdr plain = { .sh_type = SHT_PROGBITS };
	struct {
		u16 magic;
		u8 version, flags;
		u32 size, functions_at, functions_size, lines_at, lines_size;
	} header = {
		.magic = BTF_MAGIC,
		.version = BTF_VERSION,
		.size = sizeof(header),
		.functions_size = w->function_info.count,
		.lines_at = w->function_info.count,
		.lines_size = w->line_info.count,
	};
	AUTO_VEC byte_list extension = { 0 };
	u32 size;
	const void *types = btf__raw_data(w->btf, &size);

	w->failed |= !types;
	if (!types)
		return;
	set_contents(w, add_section(w, ".BTF", plain), types, size);
	append(&extension, &header, sizeof(header));
	append(&extension, w->function_info.items, w->function_info.count);
	append(&extension, w->line_info.items, w->line_info.count);
	set_contents(w, add_section(w, ".BTF.ext", plain), extension.items, extension.count);
}

static bool write_object(struct writer *w, const struct script *script)
{
	Elf64_Ehdr *header = elf64_newehdr(w->elf);

	if (!header)
		return false;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_type = ET_REL;
	header->e_machine = EM_BPF;
	header->e_version = EV_CURRENT;
	header->e_shstrndx = 1;

	add_string(w, "");
	vec_extend(&w->symbols, sizeof(Elf64_Sym));
	append(&w->function_info, &(u32){ sizeof(struct bpf_func_info) }, sizeof(u32));
	append(&w->line_info, &(u32){ sizeof(struct bpf_line_info) }, sizeof(u32));

	Elf_Scn *strings = add_section(w, ".strtab", (Elf64_Shdr){ .sh_type = SHT_STRTAB });
	Elf_Scn *symbols = add_section(w, ".symtab",
				       (Elf64_Shdr){ .sh_type = SHT_SYMTAB,
						     .sh_link = header->e_shstrndx,
						     .sh_info = w->first_external,
						     .sh_entsize = sizeof(Elf64_Sym) });

	declare_functions(w);
	add_all_programs(w, script);
	add_btf(w);
	set_contents(w, symbols, w->symbols.items, w->symbols.count);
	set_contents(w, strings, w->strings.items, w->strings.count);
	return !w->failed && elf_update(w->elf, ELF_C_WRITE) >= 0;
}

static void writer_deinit(struct writer *w)
{
	elf_end(w->elf);
	btf__free(w->btf);
	vec_for_each(data, &w->section_data)
		free(*data);
	vec_free(&w->section_data);
	vec_free(&w->strings);
	vec_free(&w->symbols);
	vec_free(&w->function_info);
	vec_free(&w->line_info);
}

int script_write_elf(const struct script *script, const int map_fds[SLOT_COUNT], char **image,
		     size_t *size)
{
	AUTO_CLOSE int fd = memfd_create("script", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	elf_version(EV_CURRENT);

	CLEANUP(writer_deinit)
	struct writer w = {
		.map_fds = map_fds,
		.first_external = count_local_symbols(script),
		.elf = elf_begin(fd, ELF_C_WRITE, NULL),
		.btf = btf__new_empty(),
	};

	if (!w.elf || !w.btf || !write_object(&w, script))
		return -ENOMEM;
	lseek(fd, 0, SEEK_SET);
	return file_read_all(fd, SIZE_MAX / 2, image, size);
}
