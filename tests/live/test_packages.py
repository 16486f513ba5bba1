"""The packages run their main job away from the checkout. They take a build of their own."""

import json
import subprocess
import tarfile
from pathlib import Path

import chains
import harness
import nodes
import pytest
import yaml

DEPLOY = harness.ROOT / "tools/deploy"
CHAIN = [*chains.MAIN, "chain", "middle", "inner", "spin"]


def run(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def make(*arguments, folder=harness.ROOT):
    run("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "-s", "-C", folder, *arguments)


def records_whole_stacks(program, folder):
    harness.require_bpf()
    target = [harness.workload("native/shapes"), "chain", 200]
    run(program, "record", "-F", 999, "--", *target, cwd=folder)
    folded = run(program, "report", "--format", "folded", "--kinds", cwd=folder)
    harness.Profile.parse(folded).containing("spin").score(CHAIN).require(right=1)


def test_the_unit_and_the_manifest_grant_the_capabilities_that_are_tested():
    daemons = yaml.safe_load((DEPLOY / "kubernetes/daemonset.yaml").read_text())
    (container,) = daemons["spec"]["template"]["spec"]["containers"]
    granted = container["securityContext"]["capabilities"]
    assert granted == {"drop": ["ALL"], "add": [name[4:] for name in nodes.CAPABILITIES]}
    unit = (DEPLOY / "systemd/unspool-agent.service").read_text().splitlines()
    assert f"CapabilityBoundingSet={' '.join(nodes.CAPABILITIES)}" in unit
    (shipped,) = yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["images"]
    assert shipped["newTag"] in harness.unspool("--version").stdout.split()


@pytest.mark.matrix
def test_the_deb_records(tmp_path):
    make(f"OUT={harness.BUILD}", "deb")
    (package,) = harness.BUILD.glob("unspool_*.deb")
    assert "libbpf1" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path)
    assert (tmp_path / "lib/systemd/system/unspool-agent.service").exists()
    share = tmp_path / "usr/share"
    assert "--frequency" in run("man", "-M", share / "man", "unspool-record")
    assert (share / "bash-completion/completions/unspool").exists()
    assert (share / "zsh/vendor-completions/_unspool").exists()
    assert (share / "fish/vendor_completions.d/unspool.fish").exists()
    records_whole_stacks(tmp_path / "usr/bin/unspool", tmp_path)


@pytest.mark.matrix
def test_the_unit_samples_another_users_process_under_systemd(tmp_path):
    if not Path("/lib/systemd/systemd").exists():
        pytest.skip("needs systemd")
    make(f"OUT={tmp_path}/out", "deb")
    (package,) = tmp_path.glob("out/unspool_*.deb")
    guest = harness.ROOT / "vmtests/guest.py", "--share", tmp_path, "--"
    script = harness.ROOT / "tests/workloads/agent/under_systemd.sh"
    run(*guest, script, package, tmp_path, harness.workload("native/shapes"), "chain", 10**9)
    first, *rest = (harness.Recording(path).profile for path in sorted(tmp_path.glob("*.data")))
    later = harness.Profile(tuple(stack for profile in rest for stack in profile))
    # The agent reads a process's tables only once it has sampled it.
    harness.Profile((*first, *later)).containing("spin").score(CHAIN).require(right=0, wrong=0)
    later.containing("spin").score(CHAIN).require(right=1)
    interrupt = {"x86_64": "asm_sysvec", "arm64": "el0t_64_irq"}[harness.ARCH]
    assert any(frame.startswith(interrupt) for stack in later for frame in stack.kernel)


@pytest.mark.matrix
def test_make_install_from_a_clone_records_once_the_clone_is_gone(tmp_path):
    run("git", "clone", "--quiet", harness.ROOT.as_uri(), tmp_path / "clone")
    make("install", f"PREFIX={tmp_path}/prefix", folder=tmp_path / "clone")
    run("rm", "-r", tmp_path / "clone")
    records_whole_stacks(tmp_path / "prefix/bin/unspool", tmp_path)


@pytest.mark.matrix
def test_the_image_is_reproducible_and_has_only_the_program_and_certificates(tmp_path):
    archives, root = [tmp_path / "a.tar", tmp_path / "b.tar"], tmp_path / "root"
    for archive in archives:
        run(
            DEPLOY / "image.py", "--name=localhost/a:1", "--output", archive, harness.static_build()
        )
    assert archives[0].read_bytes() == archives[1].read_bytes()
    with tarfile.open(archives[0]) as tar:
        (listed,) = json.load(tar.extractfile("manifest.json"))
        tarfile.open(fileobj=tar.extractfile(listed["Layers"][0])).extractall(root)
    files = {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
    assert files == {"usr/bin/unspool", "etc/ssl/certs/ca-certificates.crt"}
    inside = "/usr/sbin/chroot", root, "/usr/bin/unspool"
    assert "agent" in run(*inside, "--help")
    assert "naïve" in subprocess.run([*inside, "naïve"], capture_output=True, text=True).stderr


def test_an_image_gives_each_architecture_its_own_program(tmp_path):
    programs = {"amd64": tmp_path / "amd64", "arm64": tmp_path / "arm64"}
    for name, program in programs.items():
        target = {"amd64": "x86_64", "arm64": "aarch64"}[name]
        link = [f"--target={target}-linux", "-fuse-ld=lld", "-nostdlib", "-static", "-o", program]
        run(harness.program("clang"), "-xc", "/dev/null", *link)
    archive = tmp_path / "image.tar"
    run(DEPLOY / "image.py", "--name=localhost/a:1", "--output", archive, *programs.values())
    with tarfile.open(archive) as tar:

        def blob(descriptor):
            return tar.extractfile(f"blobs/{descriptor['digest'].replace(':', '/')}")

        (listed,) = json.load(tar.extractfile("index.json"))["manifests"]
        for each in json.load(blob(listed))["manifests"]:
            name, manifest = each["platform"]["architecture"], json.load(blob(each))
            assert json.load(blob(manifest["config"]))["architecture"] == name
            layer = tarfile.open(fileobj=blob(manifest["layers"][0]))
            assert layer.extractfile("usr/bin/unspool").read() == programs.pop(name).read_bytes()
    assert not programs


def test_no_image_is_made_of_a_program_that_needs_libraries(tmp_path):
    command = [DEPLOY / "image.py", "--name=localhost/a:1", "--output", tmp_path / "a", "/bin/sh"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "needs libraries" in result.stderr
    assert not (tmp_path / "a").exists()
