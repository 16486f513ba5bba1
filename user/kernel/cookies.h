/* Gives programs their cookies where the kernel cannot: see bpf/dispatch/cookie.c. */
#pragma once

#include "base/vec.h"

struct bpf_object;
struct bpf_program;
struct kernel;

/* When it is all zero, the kernel gives the cookies. */
struct cookies {
	bool are_ours;
	int map_fd; /* borrowed: the map "cookies" */
	VEC(struct bpf_object *) givers;
};

/* For attachments of our own programs. Where all cookies are 0, none `are_needed`. */
struct cookies cookies_of(const struct kernel *kernel, bool are_needed);
/*
 * Call it before `*program` is attached with `*cookie`. It may replace them with a program that
 * gives the cookie and with 0. That program works until cookies_deinit().
 */
int cookies_prepare(struct cookies *cookies, const struct bpf_program **program, u64 *cookie);
void cookies_deinit(struct cookies *cookies);
