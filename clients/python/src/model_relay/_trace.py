"""The caller's trace: OpenTelemetry's current span, or else `TRACEPARENT`."""

import os
import re
import sys

_FORM = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


def traceparent() -> str | None:
    # A program that has not imported it has no span.
    if trace := sys.modules.get("opentelemetry.trace"):
        span = trace.get_current_span().get_span_context()
        if span.is_valid:
            return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
    inherited = os.environ.get("TRACEPARENT", "")
    return inherited if _FORM.fullmatch(inherited) else None
