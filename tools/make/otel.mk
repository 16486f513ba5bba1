# A program that publishes OpenTelemetry's thread context, with each way to reach the variable.

OTEL := $(OUT)/workloads/otel
OTEL_SOURCE := tests/workloads/otel
OTEL_PROGRAMS := loader loader-musl own own-fixed own-musl linked borrowed
OTEL_LIBRARIES := descriptor descriptor-large descriptor-local module module-local offset \
	descriptor-musl module-musl
WORKLOADS += $(addprefix $(OTEL)/,$(OTEL_PROGRAMS) $(OTEL_LIBRARIES:%=%.so))

$(OTEL)/%-musl $(OTEL)/%-musl.so: NATIVE_CC = $(WORKLOAD_MUSL)
$(OTEL)/descriptor%so: TLS_MODEL := -mtls-dialect=$(if $(filter arm64,$(ARCH)),desc,gnu2)
$(OTEL)/module%so: TLS_MODEL := -mtls-dialect=$(if $(filter arm64,$(ARCH)),trad,gnu)
$(OTEL)/offset.so: TLS_MODEL := -ftls-model=initial-exec
# On arm64, dlopen refuses such a block if it must be aligned to 64 bytes.
$(OTEL)/offset.so: VARIANT := $(if $(filter arm64,$(ARCH)),-DALIGNMENT=16)
$(OTEL)/%-large.so: VARIANT := -DPADDING=65536
$(OTEL)/%-local.so: VARIANT := -DLOCAL
$(OTEL)/variable.so: VARIANT := -DONLY_VARIABLE
$(OTEL)/own-fixed: VARIANT := -no-pie -fno-pie
$(OTEL)/borrowed: private VARIANT := -DSETS_VARIABLE

$(OTEL)/%.so: $(OTEL_SOURCE)/publisher.c
	@mkdir -p $(@D)
	$(call say,CC)$(NATIVE_CC) $(NATIVE_FLAGS) -shared -fPIC $(TLS_MODEL) $(VARIANT) $< \
		-Wl,-soname,$(@F) -o $@

$(OTEL)/own $(OTEL)/own-fixed $(OTEL)/own-musl: $(OTEL_SOURCE)/publisher.c
$(OTEL)/linked: $(OTEL)/module.so
$(OTEL)/borrowed: $(OTEL)/variable.so
$(OTEL_PROGRAMS:%=$(OTEL)/%): $(OTEL_SOURCE)/requests.c
	@mkdir -p $(@D)
	$(call say,CC)$(NATIVE_CC) $(NATIVE_FLAGS) $(VARIANT) -pthread -rdynamic \
		-Wl,--no-as-needed,-rpath,'$$ORIGIN' $^ -o $@
