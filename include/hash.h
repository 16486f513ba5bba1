/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The odd multipliers of the hashes that BPF and the host must compute alike. The upper bits of a
 * product depend on all bits of the other factor, so a hash is taken from those.
 */
#pragma once

#define HASH_GOLDEN_RATIO 0x9e3779b97f4a7c15ULL /* 2^64 divided by the golden ratio */
#define HASH_MURMUR_FIRST 0xff51afd7ed558ccdULL /* the two in MurmurHash3's last round */
#define HASH_MURMUR_SECOND 0xc4ceb9fe1a85ec53ULL
#define HASH_SPLITMIX 0xbf58476d1ce4e5b9ULL /* the first in SplitMix64 */
