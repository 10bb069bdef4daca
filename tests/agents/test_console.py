from tests.support.evals import an_eval
from tests.support.mock_model import MockModel, Raw

PAGE = b"""<script>console.log('total', 3, true); console.error('key made-up-QWERTY'); console.warn('x'.repeat(3000))
</script><script>throw new TypeError('broken')</script>"""


def test_the_console_of_the_page_is_kept_with_secrets_masked(api, needs):
    needs("chromium")
    api.put("/secrets/TOKEN", {"value": "made-up-QWERTY"})
    with MockModel(Raw(200, PAGE, {"content-type": "text/html"})) as site:
        case = {"task": "t", "env": {"kind": "browser", "startUrl": site.origin}}
        result = api.only_result(an_eval("true", [case], harness={"env": {"KEY": {"secretRef": "TOKEN"}}}, graders=[]))
    *logged, thrown = result["snapshot"]["console"]
    assert logged == ["log: total 3 true", "error: key ***", "warning: [3,000 characters]"]
    assert thrown.startswith("uncaught: TypeError: broken")
