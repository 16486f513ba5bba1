/*
 * read_cfi ours|libdw .eh_frame|.debug_frame FILE: reads every row of the section with one of the
 * two readers. Prints the number of rows and the CPU seconds.
 */
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "base/clock.h"
#include "object/dwarf_frame.h"
#include "object/internal.h"

typedef VEC(struct frame_fde) fde_list;

static void open_section(struct frame_section *section, const struct object *object, bool is_debug)
{
	if (is_debug)
		frame_section_init_debug(section, object->file);
	else
		frame_section_init_eh(section, object->file);
}

static void count_row(void *rows, u64 address UNUSED, const struct frame_row *row UNUSED)
{
	++*(u64 *)rows;
}

static u64 read_with_ours(const struct object *object, bool is_debug)
{
	CLEANUP(frame_section_deinit) struct frame_section section;
	struct frame_fde fde;
	u64 rows = 0;

	open_section(&section, object, is_debug);
	for (u64 at = 0; frame_section_next(&section, &at, &fde);)
		frame_section_rows(&section, fde.offset, count_row, &rows);
	return rows;
}

/* Asks for what a rule needs, and returns the address at which the row ends. */
static u64 read_libdw_row(Dwarf_Frame *frame)
{
	Dwarf_Op room[3], *ops;
	Dwarf_Addr end;
	size_t count;

	dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, &end, NULL), room, &ops, &count);
	dwarf_frame_cfa(frame, &ops, &count);
	for (int i = 0; i < SAVED_COUNT; i++)
		dwarf_frame_register(frame, SAVED_REGISTER(i), room, &ops, &count);
	return end;
}

/* libdw finds a row only by an address. It is given those of the functions at no cost. */
static u64 read_with_libdw(int fd, bool is_debug, const fde_list *fdes)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Dwarf_CFI *cfi = is_debug ? dwarf_getcfi(dwarf_begin_elf(elf, DWARF_C_READ, NULL))
				  : dwarf_getcfi_elf(elf);
	Dwarf_Frame *frame;
	u64 rows = 0;

	vec_for_each(fde, fdes) {
		for (u64 at = fde->start; at < fde->end && !dwarf_cfi_addrframe(cfi, at, &frame);
		     rows++) {
			at = MAX(read_libdw_row(frame), at + 1);
			free(frame);
		}
	}
	return rows;
}

int main(int argc, char **argv)
{
	AUTO(object) struct object *object = NULL;
	CLEANUP(frame_section_deinit) struct frame_section section = { 0 };
	AUTO_VEC fde_list fdes = { 0 };
	struct frame_fde fde;
	bool is_debug;
	u64 began, rows;

	if (argc != 4 || object_open(open(argv[3], O_RDONLY | O_CLOEXEC), argv[3], -1, &object))
		return 1;
	is_debug = !strcmp(argv[2], ".debug_frame");
	open_section(&section, object, is_debug);
	for (u64 at = 0; frame_section_next(&section, &at, &fde);)
		vec_push(&fdes, fde);
	elf_version(EV_CURRENT);
	began = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	if (!strcmp(argv[1], "libdw"))
		rows = read_with_libdw(open(argv[3], O_RDONLY | O_CLOEXEC), is_debug, &fdes);
	else
		rows = read_with_ours(object, is_debug);
	printf("%llu %f\n", rows, (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - began) / SECOND);
	return 0;
}
