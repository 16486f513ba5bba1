/* Files that are corrupt, cut short, absurdly large or changed while they are read. */
#include <errno.h>

#include "arch/elf_machine.h"
#include "objects.h"

#include "base/log.h"

static int warnings, go_warnings;

static void count_warning(void *arg UNUSED, enum log_level level, const char *text)
{
	warnings += level == LOG_LEVEL_WARNING && strstr(text, "/x/copy.so is a corrupt ELF file");
	go_warnings += level == LOG_LEVEL_WARNING && strstr(text, "Go tables of an unknown layout");
}

static int open_error(const void *bytes, size_t size)
{
	AUTO(object) struct object *object = NULL;

	return object_open(file_of(bytes, size), "/x/copy.so", -1, &object);
}

static int ignore_symbol(void *arg UNUSED, const struct object_symbol *symbol UNUSED)
{
	return 0;
}

/* Asks for everything. Whatever the file holds, each address must get a name and a valid rule. */
static void exercise(struct object *object, const Elf64_Shdr *text)
{
	AUTO_FREE struct cfi_table *table = NULL;
	struct object_symbol symbol;

	object_build_cfi(object, &table);
	object_find_symbol(object, "counter", &symbol);
	object_each_symbol(object, ignore_symbol, NULL);
	for (u64 address = text->sh_addr - 48; address < text->sh_addr + text->sh_size;
	     address += 16) {
		CLEANUP(symbol_list_deinit) struct symbol_list list = { 0 };

		object_symbolize(object, address, &list);
		assert_true(list.symbols.count);
		if (table)
			assert_in_range(cfi_table_find(table, address)->kind, 0,
					CFI_KIND_COUNT - 1);
	}
}

static void each_kind_of_bad_file_has_its_own_error(void **state UNUSED)
{
	AUTO_BLOB struct blob bytes = read_bytes("names.so");
	Elf64_Ehdr *header = (Elf64_Ehdr *)bytes.data;

	assert_int_equal(open_error("", 0), -ENOEXEC);
	assert_int_equal(open_error("#!/bin/sh\n", 10), -ENOEXEC);
	assert_int_equal(open_error(bytes.data, 20), -EBADMSG);
	assert_int_equal(open_error(bytes.data, 100), -EBADMSG);
	header->e_machine = EM_RISCV;
	assert_int_equal(open_error(bytes.data, bytes.size), -EOPNOTSUPP);
	header->e_machine = machine_elf_number();
	header->e_ident[EI_CLASS] = ELFCLASS32;
	assert_int_equal(open_error(bytes.data, bytes.size), -EOPNOTSUPP);
}

static void a_file_that_is_cut_short_gives_what_is_left(void **state UNUSED)
{
	AUTO_BLOB struct blob bytes = read_bytes("names.so");

	for (size_t size = 2048; size < bytes.size; size += 256) {
		AUTO(object) struct object *object = open_bytes(&(struct blob){ bytes.data, size });

		warnings = 0;
		exercise(object, section_in(&bytes, ".text"));
		assert_int_equal(warnings, 1);
		if (size >= section_in(&bytes, ".data")->sh_offset)
			assert_names(object, symbol_of(object, "_ZN4shop7visibleEi").address,
				     "shop::visible");
	}
}

static void a_file_that_shrinks_after_it_is_opened_does_no_harm(void **state UNUSED)
{
	AUTO_BLOB struct blob bytes = read_bytes("names.so");
	const Elf64_Shdr *text = section_in(&bytes, ".text");

	for (size_t size = 0; size < bytes.size; size += 512) {
		AUTO(object) struct object *object = open_bytes(&bytes);

		if (size & 512)
			exercise(object, text);
		assert_int_equal(ftruncate(object_fd(object), (off_t)size), 0);
		exercise(object, text);
	}
}

static void sections_past_the_limit_are_left_unread(void **state UNUSED)
{
	static const char *const names[] = { ".eh_frame", ".strtab", ".debug_info", ".text" };
	AUTO_BLOB struct blob bytes = read_bytes("names.so");
	const Elf64_Shdr text = *section_in(&bytes, ".text");
	AUTO(object) struct object *object = NULL;
	int fd;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		section_in(&bytes, names[i])->sh_size = 1ULL << 39;
	fd = file_of(bytes.data, bytes.size);
	assert_int_equal(ftruncate(fd, 1LL << 40), 0);
	assert_int_equal(object_open(fd, "/x/sparse.so", -1, &object), 0);
	exercise(object, &text);
	assert_in_range(object_memory(object), 0, 1U << 20);
}

static void random_damage_is_survived(void **state UNUSED)
{
	static const char *const names[] = { "names.so", "names-mini.so", "rules.so" };
	unsigned int seed = 1;
	int opened = 0;

	for (int round = 0; round < 300; round++) {
		AUTO_BLOB struct blob bytes = read_bytes(names[round % ARRAY_SIZE(names)]);
		const Elf64_Shdr text = *section_in(&bytes, ".text");
		AUTO(object) struct object *object = NULL;

		for (int i = 0; i < 100; i++)
			bytes.data[rand_r(&seed) % bytes.size] = rand_r(&seed);
		if (object_open(file_of(bytes.data, bytes.size), "/x/copy.so", -1, &object))
			continue;
		exercise(object, &text);
		opened++;
	}
	assert_in_range(opened, 200, 300);
}

static int go_warnings_for(const struct blob *bytes)
{
	AUTO(object) struct object *object = open_bytes(bytes);

	go_warnings = 0;
	free(table_of(object));
	return go_warnings;
}

static void go_tables_of_another_layout_get_a_warning(void **state UNUSED)
{
	AUTO_BLOB struct blob bytes = read_bytes("go-chain-stripped");
	const Elf64_Shdr *data = section_in(&bytes, ".noptrdata");

	assert_int_equal(go_warnings_for(&bytes), 0);
	memset(bytes.data + data->sh_offset, 0, data->sh_size); /* with the module's record */
	assert_int_equal(go_warnings_for(&bytes), 1);
	bytes.data[section_in(&bytes, ".gopclntab")->sh_offset] = 0xfa; /* Go 1.16's magic number */
	assert_int_equal(go_warnings_for(&bytes), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_of_bad_file_has_its_own_error),
		cmocka_unit_test(a_file_that_is_cut_short_gives_what_is_left),
		cmocka_unit_test(a_file_that_shrinks_after_it_is_opened_does_no_harm),
		cmocka_unit_test(sections_past_the_limit_are_left_unread),
		cmocka_unit_test(go_tables_of_another_layout_get_a_warning),
		cmocka_unit_test(random_damage_is_survived),
	};

	log_redirect(count_warning, NULL);
	unsetenv("DEBUGINFOD_URLS");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
