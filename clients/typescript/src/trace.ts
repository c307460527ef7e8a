/** The caller's trace: OpenTelemetry's active span, or else `TRACEPARENT`. */

const FORM = /^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/;

const installed = import("@opentelemetry/api").catch(() => undefined);

export async function traceparent(): Promise<string | undefined> {
  const api = await installed;
  const span = api?.trace.getSpanContext(api.context.active());
  if (span && api?.isSpanContextValid(span)) {
    return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`;
  }
  return FORM.exec(process.env.TRACEPARENT ?? "")?.[0];
}
