"""The commands of docs/tutorial.md run, and give what its text says."""

import re

import browser
import harness
import pytest
import tutorial

SLOW = "count_customers"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def outputs(scratch):
    """What each command printed, in the document's order."""
    harness.require_bpf()
    harness.program("gunicorn")
    harness.program("curl")
    pytest.importorskip("flask")
    printed = []
    with tutorial.Reader(scratch) as reader:
        for command, _ in tutorial.commands():
            # The fixed service is nearly idle.
            reader.cpu_to_record = 0.04 if "after.data" in command else 2
            printed.append("" if " apt install " in command else reader.run(command))
        # The last command ends gunicorn, and with it the visitors.
        assert [process.wait() for process in reader.background] == [0, 0]
    return printed


def output_of(outputs, part):
    """Of the first command that holds `part`."""
    pairs = zip(tutorial.commands(), outputs, strict=True)
    return next(output for (command, _), output in pairs if part in command)


def share(pattern, text):
    found = re.search(rf"^ *([\d.]+)% +{pattern}", text, re.MULTILINE)
    assert found, text
    return float(found[1])


def test_the_packages_that_it_installs_are_those_that_the_tests_run():
    (install,) = [command for command, _ in tutorial.commands() if " apt install " in command]
    listed = (harness.ROOT / "tools/packages/manual.txt").read_text().splitlines()
    assert set(install.split()[3:]) <= set(listed)


def test_one_command_that_names_the_master_shows_the_slow_function_in_five_lines(outputs):
    summary = output_of(outputs, "unspool record -p $(cat gunicorn.pid) --children")
    assert share(rf"{SLOW} \(shop.py\)", "\n".join(summary.splitlines()[:5])) > 60
    assert "warning" not in summary


def test_the_report_leads_with_the_slow_function_and_its_table_with_native_code(outputs):
    leading, _, table = output_of(outputs, "unspool report |").partition("FUNCTION\n")
    assert share(SLOW, leading) > 60
    assert " native " in table.splitlines()[0]


def test_the_tree_without_native_frames_gives_the_time_to_the_slow_function(outputs):
    tree = output_of(outputs, "--tree")
    assert share(rf".* {SLOW}$", tree) > 60
    assert re.search(rf"Flask.dispatch_request\n.* dashboard\n.*% .*% .* {SLOW}\n", tree)
    assert "PyUnicode" not in tree


def test_the_flame_graph_has_the_slow_function_and_no_native_one(outputs, scratch):
    with browser.chromium() as tab:
        tab.open(scratch / "shop/flame.html", "#table=1")
        assert SLOW in tab.text("#rows tr")
        assert "PyUnicode" not in tab.text("#rows")


def test_annotate_points_at_the_search_of_the_list(outputs):
    lines = output_of(outputs, "unspool annotate")
    assert share(r".* if customer not in seen:", lines) > 80
    assert "warning" not in lines


def test_the_fix_keeps_the_answer_and_the_diff_ranks_the_fixed_function_first(outputs, scratch):
    fixed = {"__name__": "shop"}
    exec((scratch / "shop/shop.py").read_text(), fixed)
    assert fixed["count_customers"](fixed["ORDERS"]) == 3000
    diff = output_of(outputs, "unspool diff")
    assert re.search(rf"COLDER .*\n +-[\d.]+ .* {SLOW}\n", diff), diff
    assert float(re.search(r"total went from .* \((\S+)%\)", diff)[1]) < -50


def test_the_headings_in_its_outputs_are_those_that_unspool_prints(outputs):
    checked = 0
    for (_, shown), printed in zip(tutorial.commands(), outputs, strict=True):
        for heading in re.findall(r"^(?:\w.*:| +[A-Z]{4,} +[A-Z]{2,} .*)$", shown, re.MULTILINE):
            assert heading in printed.splitlines()
            checked += 1
    assert checked >= 6
