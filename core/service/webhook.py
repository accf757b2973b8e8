"""Tells a home's automations who spoke."""

import asyncio
import logging
from functools import cache
from ssl import SSLContext
from typing import Any

import httpx2

_log = logging.getLogger(__name__)


async def notify(url: str, report: dict[str, Any], seconds: float) -> None:
    """POST the report. A failure is only logged, and without the URL, which is a secret.

    It goes straight to the address given: neither a proxy in the environment nor a redirect is told who is at home.
    """
    try:
        async with (
            asyncio.timeout(seconds),
            httpx2.AsyncClient(verify=_certificates(), trust_env=False, timeout=None) as client,
            client.stream("POST", url, json=report) as reply,
        ):
            fault = None if reply.is_success else f"it answered {reply.status_code} {reply.reason_phrase}"
    except TimeoutError:
        fault = f"it did not answer within {seconds:g} s"
    except Exception as error:  # nothing may cost the transcript
        fault = str(error) or type(error).__name__
    if fault:
        _log.warning("Wyoming: the webhook failed (%s); check --webhook, and that its receiver runs", fault)


@cache
def _certificates() -> SSLContext:
    return httpx2.create_ssl_context()
