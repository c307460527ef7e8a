"""Makes the call that each line of stdin describes, and prints a line of JSON for each result."""

import asyncio
import dataclasses
import json
import pickle
import sys

from opentelemetry import context, trace

import model_relay


def show(**result):
    print(json.dumps(result, default=dataclasses.asdict), flush=True)


def snake(options):
    """The tests give times in milliseconds, under TypeScript's names."""
    named = {
        "".join(f"_{c.lower()}" if c.isupper() else c for c in k): v for k, v in options.items()
    }
    return {
        k.removesuffix("_ms"): v / 1000 if k.endswith("_ms") and v != "5" else v
        for k, v in named.items()
    }


async def perform(client, method, args, options):
    if method == "trace":
        span = trace.SpanContext(int(args[0], 16), 1, True, trace.TraceFlags(1))
        context.attach(trace.set_span_in_context(trace.NonRecordingSpan(span)))
        return None
    folder = options.pop("save", None)
    result = getattr(client, method)(*args, **snake(options))
    if method == "tail" and hasattr(result, "__aiter__"):
        async for live in result:
            show(live=live.text)
    elif method == "tail":
        for live in result:
            show(live=live.text)
    else:
        result = await result if asyncio.iscoroutine(result) else result
        return result.save(folder) if folder else result
    return None


async def main():
    client = getattr(model_relay, sys.argv[1])(**snake(json.loads(sys.argv[2])))
    while line := await asyncio.to_thread(sys.stdin.readline):
        try:
            show(ok=await perform(client, *json.loads(line)))
        except model_relay.RelayError as raised:
            error = pickle.loads(pickle.dumps(raised))
            kinds = [
                it for it in model_relay.__all__ if it in [c.__name__ for c in type(error).mro()]
            ]
            show(error=sorted(kinds), reason=error.reason, message=str(error))
        except (TypeError, ValueError, OSError) as error:
            show(misuse=str(error))


asyncio.run(main())
