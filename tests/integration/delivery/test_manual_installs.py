"""The manual's `helm install` commands render, and make what the tutorial goes on to use."""

import os
import re
import shlex

import pytest
import yaml

from kubereduce_operator.blanks import PASSWORD
from tests.e2e.harness.shell import ROOT, find_tool, run
from tests.integration.delivery.test_chart_render import CHART, of_kind, operator_config, template


def installed_by(page):
    template({})  # Skips without Helm.
    [command] = re.findall(r"^helm install (.*)", (ROOT / page).read_text().replace("\\\n", ""), re.MULTILINE)
    release, chart, *flags = shlex.split(command)
    rendered = run(find_tool("helm"), "template", release, ROOT / chart, *flags, "--kubeconfig", os.devnull).stdout
    return [each for each in yaml.load_all(rendered, yaml.CSafeLoader) if each]


@pytest.mark.parametrize("page", ["README.md", "docs/operating.md", "docs/tutorial.md"])
def test_jobs_get_the_image_that_the_page_builds(page, tmp_path):
    [built] = re.findall(r"^docker build --platform linux/amd64 .*?-t (\S+)", (ROOT / page).read_text(), re.MULTILINE)
    assert operator_config(installed_by(page), tmp_path).defaults.image == built


def test_the_tutorial_names_the_demo_stores_service_keys_and_text(tmp_path):
    page, resources = (ROOT / "docs/tutorial.md").read_text(), installed_by("docs/tutorial.md")
    named = {
        (each["kind"], each["metadata"]["namespace"], each["metadata"]["name"]): each
        for each in of_kind(resources, "Service", "Secret")
    }
    [(namespace, service, port)] = re.findall(r"kubectl -n (\S+) port-forward service/(\S+) (\d+)", page)
    assert [each["port"] for each in named["Service", namespace, service]["spec"]["ports"]] == [int(port)]

    [(namespace, secret)] = re.findall(r"kubectl -n (\S+) get secret (\S+)", page)
    keys = [*named["Secret", namespace, secret]["data"], PASSWORD]  # The operator fills that one in.
    assert f"for key in {' '.join(keys)};" in page
    assert operator_config(resources, tmp_path).defaults.storage.secret_name == secret
    assert set(re.findall(r"^kubereduce submit .* -n (\S+)", page, re.MULTILINE)) == {namespace}

    [(bucket, folder)] = set(re.findall(r"kubereduce submit .*--input s3://(\w+)/(\S+)", page))
    assert f'Bucket="{bucket}", Key=f"{folder}' in (CHART / "files/demo_samples.py").read_text()
