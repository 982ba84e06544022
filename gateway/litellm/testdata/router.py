"""Builds a real litellm.Router from each config on stdin, and sends it requests.

Each input line is {"config": YAML} or {"ask": MODEL}. Each gets one line: "ok" or the error.
"""

import asyncio
import json
import os
import re
import sys

import litellm
import yaml


def build(text: str) -> litellm.Router:
    for name in re.findall(r"os\.environ/(\w+)", text):
        os.environ[name] = "placeholder"
    config = yaml.safe_load(text)
    settings = config["router_settings"]
    router = litellm.Router(model_list=config["model_list"], **settings)
    if len(router.model_list) != len(config["model_list"]):
        raise ValueError("a deployment was dropped")
    return router


async def main() -> None:
    litellm.suppress_debug_info = True
    router: litellm.Router | None = None
    while line := await asyncio.to_thread(sys.stdin.readline):
        order = json.loads(line)
        try:
            if "config" in order:
                if router is not None:
                    router.discard()
                router = build(order["config"])
            elif router is not None:
                await router.acompletion(model=order["ask"], messages=[{"role": "user", "content": "hi"}])
            print("ok", flush=True)
        except Exception as error:
            print(json.dumps(f"{type(error).__name__}: {error}"), flush=True)


asyncio.run(main())
