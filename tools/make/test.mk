# The tests, in all their forms. docs/testing.md says what each target runs.

PYTHON ?= /usr/bin/python3
# Half of the verifier's limit. The rest is for a user's script, and for other kernels.
VERIFIER_BUDGET ?= 500000
FUZZ_SECONDS ?= 10
# 0 lets libFuzzer choose.
FUZZ_SEED ?= 0

# ARGS goes to pytest: `make test ARGS='-k signal'`.
RUN_TESTS = UNSPOOL_BUILD=$(OUT) $(PYTHON) tools/run_tests.py --arch $(ARCH) $(ARGS)
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(call ported,$(wildcard tests/fuzz/*_fuzz.c)))

.PHONY: testable test vmtest vmverify matrix stress sanitize fuzz fuzzers bench lint

TEST_LISTS := $(filter-out bench checks guest image static,$(PACKAGE_LISTS))
vmtest: TEST_LISTS += guest
matrix bench k8stest: TEST_LISTS := $(PACKAGE_LISTS)

# Two steps, since nothing can be compiled before the packages are there.
testable:
	$(call need,$(TEST_LISTS))
	$(Q)$(MAKE) all workloads

test: testable
	$(Q)$(MAKE) unit-tests
	$(Q)$(RUN_TESTS) --unit $(UNIT_TESTS)

vmtest: KERNELS ?= 6.1 6.12
vmtest: testable
	$(Q)$(RUN_TESTS) $(KERNELS:%=--kernel %)

vmverify: KERNELS ?= $(if $(IS_CROSS),6.1 6.12,5.10 6.1 6.12 newest)
vmverify:
	$(call need,build guest)
	$(Q)$(MAKE) $(KERNELS:%=vmverify-%)

vmverify-%: $(OUT)/unspool
	$(Q)vmtests/guest.py --arch $(ARCH) --kernel $* -- $< doctor --verifier >$(OUT)/$@.log 2>&1; status=$$?; \
		awk -v kernel=$* -v budget=$(VERIFIER_BUDGET) -f vmtests/verifier_budget.awk \
			$(OUT)/$@.log && exit $$status

ifeq ($(IS_CROSS),)
# Every script in tools/matrix/ installs the versions of one runtime, by calling install.sh.
matrix: testable
	$(Q)$(MAKE) static
	$(Q)for script in $(filter-out %/install.sh,$(wildcard tools/matrix/*.sh)); do \
		$$script || echo "$$script failed: its tests will be skipped" >&2; done
	$(Q)$(RUN_TESTS) --markers matrix
	$(Q)UNSPOOL_BASIC_BPF=1 $(MAKE) vmverify
	$(Q)$(RUN_TESTS) --kernel 6.1 --kernel 6.12
	$(Q)$(RUN_TESTS) --kernel 5.10 --markers 'not stress'
	$(Q)$(RUN_TESTS) --kernel 6.1 --kernel newest --markers matrix tests/live/test_trace_tools.py
	$(if $(filter x86_64,$(ARCH)),$(Q)$(MAKE) ARCH=arm64 OUT=$(OUT)/arm64 matrix)
else
matrix: testable
	$(Q)$(MAKE) static
	$(Q)$(MAKE) unit-tests
	$(Q)UNSPOOL_BASIC_BPF=1 $(MAKE) vmverify
	$(Q)$(RUN_TESTS) --markers 'not stress' --kernel 6.1 --kernel 6.12-16k \
		$(if $(UNSPOOL_KERNEL_DEBS),--kernel custom) --unit $(UNIT_TESTS)
	$(Q)$(RUN_TESTS) --markers 'not stress' --kernel 6.12 --debian 13
endif

stress: testable
	$(Q)$(RUN_TESTS) --markers stress --jobs 1

ifneq ($(findstring -fsanitize=address,$(CFLAGS)),)
$(OUT)/unspool: $(OUT)/obj/tests/sanitize/roomy_realloc.o
endif

# The workloads stay those of the plain build: they are the subject, not the code under test.
sanitize: testable
	$(Q)$(MAKE) OUT=$(OUT)/sanitize CFLAGS='$(SANITIZE)' all unit-tests
	$(Q)UNSPOOL=$(OUT)/sanitize/unspool UNSPOOL_SANITIZED=1 UBSAN_OPTIONS=print_stacktrace=1 \
		$(RUN_TESTS) --unit $(UNIT_TESTS:$(OUT)/%=$(OUT)/sanitize/%)

fuzz: deps
	$(Q)$(MAKE) OUT=$(OUT)/fuzz CC=$(CLANG) CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' fuzzers

fuzzers: $(FUZZERS:%=run-fuzzer-%)

$(OUT)/%_fuzz: $(OUT)/obj/tests/fuzz/%_fuzz.o $(OUT)/libunspool.a
	$(call say,LD)$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBS) -o $@

run-fuzzer-%: $(OUT)/%_fuzz
	$(Q)mkdir -p $(OUT)/corpus/$*
	$(Q)$< -max_total_time=$(FUZZ_SECONDS) -seed=$(FUZZ_SEED) -timeout=25 \
		-artifact_prefix=$(OUT)/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(OUT)/corpus/$* $(wildcard tests/fuzz/seeds/$*) >$(OUT)/$*.log 2>&1 || \
		{ tail -n 60 $(OUT)/$*.log; exit 1; }
	$(Q)echo "$*: $$(grep '^Done' $(OUT)/$*.log)"

bench: testable
	$(Q)$(MAKE) $(BENCH_WORKLOADS)
	$(Q)UNSPOOL_BUILD=$(OUT) $(PYTHON) tools/bench/run.py $(ARGS)

lint: deps
	+$(Q)tools/lint.sh

# For tools/lint.sh: clang-tidy reads a source the way that the compiler does. The toy runtime has
# no line in the registry until its test adds one, so here it borrows a number.
TIDY_FLAGS_host = $(HOST_FLAGS) $(if $(IS_CROSS),--target=$(TRIPLET) --sysroot=$(SYSROOT))
TIDY_FLAGS_bpf = $(BPF_FLAGS)
TIDY_FLAGS_toy = $(TIDY_FLAGS_host) -DOWNER_TOY=OWNER_JIT
tidy-flags-%: $(GENERATED)
	$(Q)printf '%s\n' $(TIDY_FLAGS_$*)
