#include "script/constants.h"

#include "script/constant_headers.h"
#include "script/kernel_types.h"

#define SYSCALL_PREFIX "__NR_"

static const struct constant {
	const char *name;
	s64 value;
} constants[] = {
#define X(name) { #name, name },
#include "header_constants.h"
#undef X
	/* From the kernel's own headers. These have had their values since before Linux 5.10. */
	{ "TASK_RUNNING", 0 },
	{ "TASK_INTERRUPTIBLE", 0x1 },
	{ "TASK_UNINTERRUPTIBLE", 0x2 },
	{ "TASK_NORMAL", 0x3 },
	{ "__TASK_STOPPED", 0x4 },
	{ "__TASK_TRACED", 0x8 },
	{ "EXIT_DEAD", 0x10 },
	{ "EXIT_ZOMBIE", 0x20 },
	{ "TASK_PARKED", 0x40 },
	{ "TASK_REPORT", 0x7f },
	{ "TASK_DEAD", 0x80 },
	{ "TASK_REPORT_IDLE", 0x80 },
	{ "TASK_REPORT_MAX", 0x100 },
	{ "TASK_WAKEKILL", 0x100 },
	{ "TASK_KILLABLE", 0x102 },
	{ "TASK_STOPPED", 0x104 },
	{ "TASK_WAKING", 0x200 },
	{ "TASK_NOLOAD", 0x400 },
	{ "TASK_IDLE", 0x402 },
	{ "TASK_NEW", 0x800 },
	{ "TASK_COMM_LEN", 16 },
	{ "PF_EXITING", 0x4 },
	{ "PF_WQ_WORKER", 0x20 },
	{ "PF_KTHREAD", 0x200000 },
	{ "FMODE_READ", 0x1 },
	{ "FMODE_WRITE", 0x2 },
	{ "MAY_EXEC", 0x1 },
	{ "MAY_WRITE", 0x2 },
	{ "MAY_READ", 0x4 },
	{ "VM_READ", 0x1 },
	{ "VM_WRITE", 0x2 },
	{ "VM_EXEC", 0x4 },
	{ "VM_SHARED", 0x8 },
	{ "REQ_OP_MASK", 0xff },
	{ "SECTOR_SHIFT", 9 },
	{ "SECTOR_SIZE", 512 },
	{ "MINORBITS", 20 },
	{ "MINORMASK", 0xfffff },
	{ "IFNAMSIZ", 16 },
	{ "TCPHDR_FIN", 0x1 },
	{ "TCPHDR_SYN", 0x2 },
	{ "TCPHDR_RST", 0x4 },
	{ "TCPHDR_PSH", 0x8 },
	{ "TCPHDR_ACK", 0x10 },
	{ "MAX_ERRNO", 4095 },
	{ "ERESTARTSYS", 512 },
	{ "ERESTARTNOINTR", 513 },
	{ "ERESTARTNOHAND", 514 },
	{ "ERESTART_RESTARTBLOCK", 516 },
	{ "ENOTSUPP", 524 },
	{ "MSEC_PER_SEC", 1000 },
	{ "USEC_PER_SEC", 1000000 },
	{ "NSEC_PER_USEC", 1000 },
	{ "NSEC_PER_MSEC", 1000000 },
	{ "NSEC_PER_SEC", 1000000000 },
	{ "NULL", 0 },
};

bool constant_from_headers(const char *name, u64 *value)
{
	if (!strcmp(name, "PAGE_SIZE") || !strcmp(name, "PAGE_SHIFT")) {
		*value = ends_with(name, "SIZE") ? getpagesize() : __builtin_ctz(getpagesize());
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		if (!strcmp(constants[i].name, name)) {
			*value = constants[i].value;
			return true;
		}
	}
	return false;
}

bool constant_find(struct script *script, const char *name, struct member *constant)
{
	if (type_find_member(script, &script->constants->type, name, constant))
		return true;
	*constant = (struct member){ name, .type = TYPE_INT64 };
	return constant_from_headers(name, &constant->value) ||
	       kernel_find_enumerator(script, name, constant);
}

void constants_list(struct script *script, name_list *names)
{
	for (const struct member *own = script->constants->members; own; own = own->next)
		vec_push(names, own->name);
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		vec_push(names, constants[i].name);
	kernel_list_enumerators(names);
}

const char *constant_syscall_name(u64 number)
{
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		if ((u64)constants[i].value == number &&
		    starts_with(constants[i].name, SYSCALL_PREFIX))
			return constants[i].name + strlen(SYSCALL_PREFIX);
	}
	return NULL;
}
