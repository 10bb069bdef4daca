"""Where an agent calls back. The token in the URL is all that it needs, so this is no operation of the API."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from everdict.api.views import error_response
from everdict.core import limits
from everdict.core.text import decode_output
from everdict.errors import EverdictError, TooLarge
from runners.harnesses.service.callbacks import receive


@csrf_exempt
@require_POST
def front_door_callback(request: HttpRequest, run_id: str) -> HttpResponse:
    chunked = "Transfer-Encoding" in request.headers and not request.headers.get("Content-Length")
    body = (request.META["wsgi.input"] if chunked else request).read(limits.REPLY_BYTES + 1)
    try:
        if len(body) > limits.REPLY_BYTES:
            raise TooLarge(f"The callback is over the limit of {limits.in_mib(limits.REPLY_BYTES)}.")
        receive(run_id, request.GET.get("token", ""), decode_output(body))
    except EverdictError as error:
        return error_response(error)
    return JsonResponse({"ok": True})
