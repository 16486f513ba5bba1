/* The attachments of BPF programs, which last until their list is destroyed. */
#pragma once

#include "base/vec.h"

struct bpf_link;
struct bpf_program;

typedef VEC(struct bpf_link *) link_list;

/* Takes what a libbpf function has just returned: a link, or NULL with errno set. */
int links_keep(link_list *links, struct bpf_link *link);
/* Attaches the program to a perf event, and takes over `event`, which may be a negative errno. */
int links_add_event(link_list *links, const struct bpf_program *program, int event, u64 cookie);
void links_destroy(link_list *links);

/* The kernel's own ENOTSUPP, which libc does not know. */
#define KERNEL_NOT_SUPPORTED 524

/* Why an attachment failed, where the errno's own text would not say it. */
const char *links_explain(int error);
/*
 * Logs that the site `name`, which `pattern` matched, could not be attached. If only a wildcard
 * asked for it, that is a warning and the result is 0. Otherwise the result is `error`.
 */
int links_report(const char *pattern, const char *name, int error, const char *why);
