/* Builtins whose result stays a number in the kernel, and becomes a text when it is printed. */
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#include "os/cgroup.h"
#include "script/builtin.h"
#include "script/check.h"
#include "script/constants.h"
#include "script/gen.h"

#define MAC_BYTES 6

/* It reads the file itself, since getpwuid() may ask a server, and cannot be linked statically. */
char *label_user(UNUSED const struct type *type, u64 value)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");

	for (const struct passwd *user; file && (user = fgetpwent(file));) {
		if (user->pw_uid == value)
			return xdup_string(user->pw_name);
	}
	return xformat("%llu", value);
}

static char *label_error(UNUSED const struct type *type, u64 value)
{
	return xdup_string(strerror((int)value));
}

static char *label_signal(UNUSED const struct type *type, u64 value)
{
	return xdup_string(strsignal((int)value));
}

static char *label_syscall(UNUSED const struct type *type, u64 value)
{
	const char *name = constant_syscall_name(value);

	return name ? xdup_string(name) : xformat("%lld", value);
}

static char *label_mac(UNUSED const struct type *type, u64 value)
{
	const u8 *bytes = (const u8 *)&value;

	return xformat("%02X:%02X:%02X:%02X:%02X:%02X", bytes[0], bytes[1], bytes[2], bytes[3],
		       bytes[4], bytes[5]);
}

/* An id is one of the unified hierarchy. The type's name is the script's filter on hierarchies. */
static char *label_cgroup(const struct type *type, u64 value)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	struct cgroup_layout layout = { 0 };

	cgroup_layout_read(root, &layout);

	AUTO_FREE char *path = cgroup_path_of(root, &layout, value);

	vec_free(&layout.hierarchies);
	if (!probe_matches(type->name, "unified"))
		return xdup_string("");
	return path ? xformat("unified:%s", path) : xformat("[cgroup %llu]", value);
}

static struct type check_label(struct checker *c, struct node *node)
{
	check_number(c, node->args);
	return (struct type){ .kind = TYPE_LABEL, .label = node->builtin->label };
}

static struct type check_cgroup_path(struct checker *c, struct node *node)
{
	struct type type = check_label(c, node);

	type.name = node->args->next ? check_literal(c, node->args->next, "a pattern") : "*";
	return type;
}

static void gen_first_argument(struct generator *g, const struct node *node)
{
	gen_number(g, node->args);
}

static struct type check_cgroupid(struct checker *c, struct node *node)
{
	const char *path = check_literal(c, node->args, "the path of a cgroup");
	struct stat status = { 0 };

	/* A cgroup's id is the inode number of its folder. */
	if (!c->script->error && stat(path, &status))
		script_fail(c->script, node->args->position, "cannot find the cgroup %s: %m", path);
	return node_set_constant(node, status.st_ino, TYPE_UINT64);
}

static struct type check_macaddr(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node->args);
	bool has_bytes = (type.kind == TYPE_ARRAY || type.kind == TYPE_STRING) &&
			 type_memory_size(&type) >= MAC_BYTES;

	if (!has_bytes && !type_is_number(&type) && type.kind != TYPE_UNKNOWN)
		check_fail(c, node->args, "six bytes, or their address");
	return (struct type){ .kind = TYPE_LABEL, .label = label_mac };
}

static void gen_macaddr(struct generator *g, const struct node *node)
{
	gen_pointer(g, node->args);
	g->position = node->position;
	gen_read_word(g, MAC_BYTES);
	asm_extend(g->as, R0, MAC_BYTES * 8, false);
}

static struct type check_strftime(struct checker *c, struct node *node)
{
	const char *format = check_literal(c, node->args, "a format");

	check_number(c, node->args->next);
	return (struct type){ .kind = TYPE_TIMESTAMP, .name = format };
}

const struct builtin label_builtins[] = {
	{ "strerror", "ERRNO", 1, 1, check_label, gen_first_argument, .label = label_error },
	{ "signal_name", "SIGNAL", 1, 1, check_label, gen_first_argument, .label = label_signal },
	{ "syscall_name", "NUMBER", 1, 1, check_label, gen_first_argument, .label = label_syscall },
	{ "cgroup_path", "ID[, PATTERN]", 1, 2, check_cgroup_path, gen_first_argument,
	  .label = label_cgroup },
	{ "cgroupid", "PATH", 1, 1, .check = check_cgroupid },
	{ "macaddr", "BYTES", 1, 1, check_macaddr, .gen = gen_macaddr },
	{ "strftime", "FORMAT, NSECS", 2, 2, check_strftime, .gen = gen_last_argument },
	{ 0 },
};
