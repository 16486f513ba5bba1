/* What each architecture's tests of the rules for JIT code share. */
#pragma once

#include "jit_test.h"

#include "runtime/jit/derived.h"

#define BY_POINTER frame_base(REG_FP, 16)

static struct memory self;
static struct code_map map;
static u8 text[64];

#define COMPILE(bytes) compile(bytes, sizeof(bytes) - 1)

static struct code *compile(const char *bytes, size_t size)
{
	memcpy(text, bytes, size);
	code_map_add(&map, NULL, (uintptr_t)text, size, 0, "code", SIZE_MAX);
	return code_map_find(&map, (uintptr_t)text, NOW);
}

static bool refutes(struct code *code, u64 offset, enum native_kind kind, u64 base)
{
	struct frame frame = { code->start + offset, base, .flags = FRAME_EXACT, .kind = kind };

	return derived_refute(&map, &self, code, &frame);
}

static int set_up(void **state UNUSED)
{
	map = (struct code_map){ 0 };
	return memory_init(&self, getpid());
}

static int tear_down(void **state UNUSED)
{
	code_map_deinit(&map);
	memory_deinit(&self);
	return map.memory != 0;
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
