#include "runtime/hotspot/stubs.h"

#define MAX_PARTS 2048

static void add_part(const struct vm *vm, u64 start, u64 end, u64 name, part_list *out)
{
	struct stub_part *part = vec_extend(out, 1);

	part->start = start;
	part->end = end;
	reader_string(vm->reader, name, part->name, sizeof(part->name));
}

void stubs_read_codelets(const struct vm *vm, part_list *out)
{
	u64 queue = vm_static(vm, "AbstractInterpreter::_code", 8);
	u64 at = vm_pointer(vm, queue, "StubQueue::_stub_buffer");
	u64 end = at + vm_field(vm, queue, "StubQueue::_queue_end", 4);
	u64 alignment = vmstructs_flag(&vm->structs, vm->reader, "CodeEntryAlignment", 4, 0) ?: 32;

	for (int i = 0; i < MAX_PARTS && at < end; i++) {
		u64 size = vm_field(vm, at, "InterpreterCodelet::_size", 4);
		u64 code = roundup(at + vm_constant(vm, "sizeof InterpreterCodelet"), alignment);

		if (!size || size > end - at)
			return;
		add_part(vm, code, at + size,
			 vm_pointer(vm, at, "InterpreterCodelet::_description"), out);
		at += size;
	}
}

/* A StubCodeDesc: next, group, name, in JDK 8 an index, begin, end (stubCodeGenerator.hpp). */
static void read_descriptions(const struct vm *vm, u64 next, part_list *out)
{
	u64 words[6];

	for (int i = 0; i < MAX_PARTS && !reader_read(vm->reader, next, words, sizeof(words));
	     i++) {
		const u64 *bounds =
			words + (words[3] >= vm->tables.code_start && words[3] < vm->tables.code_end
					 ? 3
					 : 4);

		if (bounds[0] < bounds[1])
			add_part(vm, bounds[0], bounds[1], words[2], out);
		next = words[0];
	}
}

void stubs_read_routines(const struct vm *vm, part_list *out)
{
	u64 list = vm->library->routine_list;

	READER_CACHE_PAGES(vm->reader);
	if (list)
		read_descriptions(vm, reader_u64(vm->reader, list + vm->bias), out);
	vec_sort(out, compare_leading_u64);
}
