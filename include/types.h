/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Fixed-width integers and small macros, alike for BPF and the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef unsigned long long u64;
typedef __INT8_TYPE__ s8;
typedef __INT16_TYPE__ s16;
typedef __INT32_TYPE__ s32;
typedef long long s64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define FIELD_SIZE(type, field) sizeof(((type *)0)->field)
#define IS_POWER_OF_TWO(number) (__builtin_popcountll(number) == 1)
#define UNUSED __attribute__((unused))
#define INLINE static inline __attribute__((always_inline))
