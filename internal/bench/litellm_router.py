"""Serves a litellm.Router on loopback for a drill: litellm_router.py CONFIG PORT."""

import sys
from pathlib import Path

import litellm
import openai
import yaml
from aiohttp import web


def main(config_path: str, port: str) -> None:
    config = yaml.safe_load(Path(config_path).read_text())
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    router = litellm.Router(model_list=config["model_list"], **config["router_settings"])

    async def complete(request: web.Request) -> web.Response:
        try:
            answer = await router.acompletion(**await request.json())
        except (openai.OpenAIError, ValueError) as error:  # a cooldown is a ValueError
            return web.json_response({"error": {"type": type(error).__name__}}, status=502)
        return web.json_response(text=answer.model_dump_json())

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, host="127.0.0.1", port=int(port), print=None)


if __name__ == "__main__":
    main(*sys.argv[1:])
