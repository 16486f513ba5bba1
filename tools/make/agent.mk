# The packages, and the checks against real back ends and Kubernetes.

IMAGE ?= localhost/unspool:$(VERSION)

.PHONY: deb image interop k8stest

deb: $(OUT)/unspool
	$(if $(IS_CROSS),$(error a package must be built on a machine of its own architecture))
	$(Q)rm -rf $(OUT)/deb
	$(Q)$(MAKE) -s install DESTDIR=$(OUT)/deb PREFIX=/usr
	$(Q)tools/deploy/deb.sh $(OUT)/deb $(VERSION) $(OUT)

# `make image IMAGE_ARCHS='x86_64 arm64'` holds both.
IMAGE_ARCHS ?= $(ARCH)
image:
	$(call need,image)
	$(Q)for arch in $(IMAGE_ARCHS); do $(MAKE) ARCH=$$arch static || exit; done
	$(Q)tools/deploy/image.py --name $(IMAGE) --output $(OUT)/unspool-image.tar \
		$(foreach each,$(IMAGE_ARCHS),$(TOP_OUT)/static-$(call arch_named,$(each))/unspool)

$(OUT)/interop/receiver: $(wildcard tests/interop/receiver/*)
	$(call say,GO)cd $(<D) && go build -buildvcs=false -o $(abspath $@) .

interop: testable $(OUT)/interop/receiver
	$(Q)PYTHONPATH=tests/live UNSPOOL_BUILD=$(OUT) $(PYTHON) -m pytest -s -rs \
		$(patsubst %,tests/interop/test_%.py,collector parca pyroscope) $(ARGS)

k8stest: testable $(OUT)/interop/receiver
	$(Q)$(MAKE) image
	$(Q)tools/matrix/install.sh kubernetes-1.34 $(patsubst %,kubernetes-%=1.34,node server client) etcd
	$(Q)PYTHONPATH=tests/live UNSPOOL_BUILD=$(OUT) $(PYTHON) -m pytest -s tests/interop/test_kubernetes.py $(ARGS)

WORKLOADS += $(addprefix $(OUT)/workloads/agent/,Shop.class pause wander errands errands-musl errands-static thrower.so thrower-static.so)

$(OUT)/workloads/agent/Shop.class: tests/workloads/agent/Shop.java
	$(call say,JAVAC)/usr/bin/javac -d $(@D) $<

$(OUT)/workloads/agent/pause: tests/workloads/agent/pause.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) -O2 -static $< -o $@

$(OUT)/workloads/agent/wander: tests/workloads/agent/wander.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) -O2 $< -o $@

$(OUT)/workloads/agent/errands: tests/workloads/agent/errands.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_CC) -O2 $< -o $@

$(OUT)/workloads/agent/errands-musl: tests/workloads/agent/errands.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_MUSL) -O2 $< -o $@

$(OUT)/workloads/agent/errands-static: tests/workloads/agent/errands.c
	@mkdir -p $(@D)
	$(call say,CC)$(WORKLOAD_MUSL) -O2 -static $< -o $@

$(OUT)/workloads/agent/thrower.so: tests/workloads/agent/thrower.cc
	@mkdir -p $(@D)
	$(call say,CXX)$(WORKLOAD_CXX) -O2 -shared -fPIC $< -o $@

$(OUT)/workloads/agent/thrower-static.so: tests/workloads/agent/thrower.cc
	@mkdir -p $(@D)
	$(call say,CXX)$(WORKLOAD_CXX) -O2 -shared -fPIC -static-libstdc++ -static-libgcc $< -o $@
