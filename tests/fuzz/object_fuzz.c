/* A whole ELF image, and each kind of section alone in an image that is otherwise sound. */
#include <elf.h>

#include "base/log.h"
#include "object/derive.h"
#include "object/parameters.h"
#include "object/record_index.h"
#include "runtime/go/program.h"

#define BASE 0x1000

struct wrapper {
	Elf64_Ehdr header;
	Elf64_Shdr sections[4];
	char names[16];
	u8 contents[];
};

static int read_name(void *arg, const struct object_symbol *symbol)
{
	*(size_t *)arg += strlen(symbol->name);
	return 0;
}

static void read_parameters(struct object *object)
{
	CLEANUP(record_index_deinit) struct record_index records = { 0 };
	struct lines *dwarf = object_read_dwarf(object);

	for (u64 address = BASE; dwarf && address < BASE + 0x400; address += 0x20) {
		AUTO_VEC parameter_list parameters = { 0 };

		parameters_find(dwarf, &(struct code_point){ address, .is_entry = true },
				&parameters);
		vec_for_each(parameter, &parameters) {
			struct debug_type type = debug_type_target(&parameter->type);
			AUTO_VEC debug_member_list members = { 0 };

			free(debug_type_spell(parameter->die));
			record_index_complete(&records, dwarf, &type);
			if (type.kind == DEBUG_RECORD)
				debug_type_members(&type, &members);
		}
	}
	lines_destroy(dwarf);
}

static void exercise(const void *image, size_t size)
{
	AUTO(object) struct object *object = NULL;
	AUTO_FREE struct cfi_table *table = NULL;
	struct object_symbol symbol;

	if (object_open_memory(image, size, "fuzz", &object))
		return;
	object_build_cfi(object, &table);
	object_find_symbol(object, "counter", &symbol);
	object_each_symbol(object, read_name, &(size_t){ 0 });
	for (u64 address = BASE; address < BASE + 0x180; address += 0x18) {
		CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };

		object_symbolize(object, address, &list);
		if (!list.symbols.count ||
		    (table && cfi_table_find(table, address)->kind >= CFI_KIND_COUNT))
			abort();
	}
	read_parameters(object);
	go_program_destroy(go_program_create(object));
}

/* The bytes are the code, and also the section `name`. */
static void exercise_section(const char *name, const u8 *data, size_t size)
{
	AUTO_FREE struct wrapper *image = xcalloc(sizeof(*image) + size, 1);

	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
		.e_machine = EM_X86_64,
		.e_shoff = offsetof(struct wrapper, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(image->sections),
		.e_shstrndx = 3,
	};
	image->sections[1] = (Elf64_Shdr){ .sh_type = SHT_PROGBITS,
					   .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
					   .sh_addr = BASE,
					   .sh_offset = sizeof(*image),
					   .sh_size = size };
	image->sections[2] = image->sections[1];
	image->sections[2].sh_name = 1;
	image->sections[2].sh_flags = 0;
	image->sections[3].sh_offset = offsetof(struct wrapper, names);
	image->sections[3].sh_size = sizeof(image->names);
	snprintf(image->names + 1, sizeof(image->names) - 1, "%s", name);
	memcpy(image->contents, data, size);
	exercise(image, sizeof(*image) + size);
}

static void ignore_message(void *arg UNUSED, enum log_level level UNUSED, const char *text UNUSED)
{
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE struct cfi_table *table = NULL;

	log_redirect(ignore_message, NULL);
	if (size >= SELFMAG && !memcmp(data, ELFMAG, SELFMAG)) {
		exercise(data, size);
		return 0;
	}
	free(derive_function(data, size, BASE));
	cfi_build_eh_frame(data, size, BASE, &table);
	exercise_section(".eh_frame", data, size);
	exercise_section(".debug_frame", data, size);
	exercise_section(".gopclntab", data, size);
	return 0;
}
