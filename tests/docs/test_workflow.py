import subprocess

from tests.docs.kit import ROOT


def test_the_projects_workflow_is_valid(needs):
    needs("actionlint")
    checked = subprocess.run(["actionlint", ROOT / ".github/workflows/ci.yml"], capture_output=True, text=True)
    assert checked.returncode == 0
    assert checked.stdout == ""
